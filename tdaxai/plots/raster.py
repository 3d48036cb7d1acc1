"""Still pictures of more dots and edges than a browser can keep live."""

from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from tdaxai.compiled import Floats
from tdaxai.plots.chart import Axis, Picture

SIDE = 600
GREY = (140, 140, 148, 255)


def stipple(
    x: Axis, y: Axis, points: Floats, pixels: Any = GREY, edges: Any = (), radius: float = 2.5
) -> Picture:
    """Discs in RGBA colours, the last on top, over faint edges between pairs of them."""
    places = (points - [x.low, y.high]) / [x.high - x.low, y.low - y.high] * SIDE
    canvas = Image.new("RGBA", (SIDE, SIDE), (*GREY[:3], 0))
    pen = ImageDraw.Draw(canvas)
    for ends in places[np.asarray(edges, dtype=int)].reshape(-1, 4).tolist():
        pen.line(ends, fill=(*GREY[:3], 130), width=1 if radius < 4 else 3)
    corners = np.hstack([places - radius, places + radius])
    colors = np.broadcast_to(pixels, (len(points), 4)).tolist()
    for box, color in zip(corners.tolist(), colors, strict=True):
        pen.ellipse(box, fill=tuple(color))
    return Picture(np.asarray(canvas))
