"""The explorer for TopShap."""

from tdaxai.widgets.topshap.explorer import TopShapExplorer

__all__ = ["TopShapExplorer"]
