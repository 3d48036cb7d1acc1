"""Live views of the engine. Each explorer shows a demo when it is built with no arguments."""

from tdaxai.widgets.diagram import DiagramExplorer
from tdaxai.widgets.game import LandscapeGame
from tdaxai.widgets.paths import PathExplorer
from tdaxai.widgets.shared.explorer import Explorer
from tdaxai.widgets.shared.panel import Panel
from tdaxai.widgets.shared.player import Player
from tdaxai.widgets.shared.view import View
from tdaxai.widgets.topshap import TopShapExplorer

__all__ = [
    "DiagramExplorer",
    "Explorer",
    "LandscapeGame",
    "Panel",
    "PathExplorer",
    "Player",
    "TopShapExplorer",
    "View",
]
