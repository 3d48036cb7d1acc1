"""Live views of the engine. Each shows a demo when it is built with no arguments."""

from tdaxai.widgets.diagram import DiagramExplorer
from tdaxai.widgets.game import LandscapeGame
from tdaxai.widgets.panel import Panel
from tdaxai.widgets.paths import PathExplorer
from tdaxai.widgets.player import Player
from tdaxai.widgets.topshap import TopShapExplorer

__all__ = ["DiagramExplorer", "LandscapeGame", "Panel", "PathExplorer", "Player", "TopShapExplorer"]
