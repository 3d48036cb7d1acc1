"""The `tdaxai` command."""

import argparse
import shutil
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

QUICK_START = "01_quick_start.ipynb"


def main(arguments: Sequence[str] | None = None) -> None:
    """Run `tdaxai lab`, which opens the tutorials, or `tdaxai warm`, which compiles ahead."""
    parser = make_parser()
    options, lab_options = parser.parse_known_args(arguments)
    if options.command == "warm":
        if lab_options:
            parser.error(f"unrecognized arguments: {' '.join(lab_options)}")
        warm()
        return
    try:
        copy_tutorials(options.folder)
    except OSError as error:
        parser.exit(1, f"Cannot copy the tutorials: {error}. Choose another --folder.\n")
    open_lab(options.folder, lab_options)


def make_parser() -> argparse.ArgumentParser:
    """Build the parser of the two commands."""
    parser = argparse.ArgumentParser(prog="tdaxai", description="See why a model predicted it.")
    commands = parser.add_subparsers(dest="command", required=True)
    lab = commands.add_parser(
        "lab",
        help="copy the tutorials here and open them",
        epilog="Other options, such as --no-browser or --port=8890, go to JupyterLab.",
        allow_abbrev=False,
    )
    lab.add_argument("--folder", type=Path, default="tdaxai-tutorials", help="default: %(default)s")
    commands.add_parser("warm", help="compile the fast loops now instead of on first use")
    return parser


def copy_tutorials(folder: Path) -> None:
    """Add the tutorials that the folder lacks. A file that is there is never touched."""
    folder.mkdir(parents=True, exist_ok=True)
    for source in resources.files("tdaxai_tutorials").iterdir():
        destination = folder / source.name
        if destination.suffix == ".ipynb" and not destination.exists():
            with source.open("rb") as original, destination.open("xb") as copy:
                shutil.copyfileobj(original, copy)


def open_lab(folder: Path, options: list[str]) -> None:
    """Start JupyterLab in a folder, on the quick start.

    It listens on loopback and asks for a token, unless the options say otherwise.
    """
    from jupyterlab.labapp import main as jupyterlab

    defaults = [
        "--allow-root",
        f"--ServerApp.root_dir={folder}",
        f"--LabApp.default_url=/lab/tree/{QUICK_START}",
    ]
    jupyterlab([*defaults, *options])


def warm() -> None:
    """Run every demo under each of its models, which leaves the compiled loops on disk."""
    from tdaxai import widgets

    widgets.LandscapeGame().close()
    for explorer in (widgets.DiagramExplorer, widgets.TopShapExplorer, widgets.PathExplorer):
        view = explorer()
        for name in view.explainers:
            view.model = name
            view.wait()
        view.close()
