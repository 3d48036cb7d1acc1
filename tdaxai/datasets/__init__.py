"""Seeded generators, and real data that ships with the dependencies."""

from tdaxai.datasets.clouds import curved_disc, make_curved_discs, make_orbits
from tdaxai.datasets.images import load_digits, load_textures

__all__ = ["curved_disc", "load_digits", "load_textures", "make_curved_discs", "make_orbits"]
