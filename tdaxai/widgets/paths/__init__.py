"""The explorer for path methods."""

from tdaxai.widgets.paths.explorer import PathExplorer

__all__ = ["PathExplorer"]
