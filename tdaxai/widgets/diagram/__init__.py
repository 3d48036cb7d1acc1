"""The explorer for LandscapeSHAP."""

from tdaxai.widgets.diagram.explorer import DiagramExplorer

__all__ = ["DiagramExplorer"]
