"""Seeded generators, and real data that ships with the dependencies."""

from tdaxai.datasets.clouds import curved_disc, make_curved_discs, make_orbits
from tdaxai.datasets.images import load_digits, load_textures
from tdaxai.datasets.tables import centre_line, make_ridge, ridge_probability

__all__ = [
    "centre_line",
    "curved_disc",
    "load_digits",
    "load_textures",
    "make_curved_discs",
    "make_orbits",
    "make_ridge",
    "ridge_probability",
]
