"""A small landscape game to play with."""

from tdaxai.widgets.game.explorer import LandscapeGame

__all__ = ["LandscapeGame"]
