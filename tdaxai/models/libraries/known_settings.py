"""The rule that a step is parsed only if all its settings are known.

A library's next release may add a setting that changes what a fitted step computes. The names in
known_settings.toml are those whose effect the readers follow, or that only steer the fitting.
"""

import tomllib
from collections.abc import Collection, Iterable
from functools import cache
from importlib import resources
from typing import Any

from tdaxai.models.structure import UnreadableError


def library_of(model: Any) -> str:
    """The package that defines a model's class, found without importing any."""
    return type(model).__module__.partition(".")[0]


@cache
def _table() -> dict[str, dict[str, frozenset[str]]]:
    text = resources.files("tdaxai.models.libraries").joinpath("known_settings.toml").read_text()
    return {
        library: {name: frozenset(names.split()) for name, names in entries.items()}
        for library, entries in tomllib.loads(text).items()
    }


def known_names(library: str, entry: str) -> frozenset[str]:
    """One entry of the table."""
    return _table()[library][entry]


def is_known_kind(model: Any) -> bool:
    """Whether the table lists a model's very class. A subclass may predict in any way it likes."""
    return type(model).__name__ in _table().get(library_of(model), ())


def unknown_settings(model: Any) -> list[str]:
    """The settings of a model of a known kind that the table does not list."""
    known = known_names(library_of(model), type(model).__name__)
    return sorted(set(model.get_params(deep=False)) - known)


def check_settings(model: Any) -> None:
    """Refuse to read a model of a known kind that has an unknown setting."""
    check_names(unknown_settings(model), (), "setting")


def check_names(found: Iterable[str], known: Collection[str], kind: str) -> None:
    """Refuse to read something that has a name that is not known."""
    if unknown := sorted(set(found).difference(known)):
        raise UnreadableError(f"tdaxai does not know its {kind} {unknown[0]!r}")
