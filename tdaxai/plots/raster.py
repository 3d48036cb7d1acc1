"""Still pictures of more dots and edges than a browser can keep live."""

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from tdaxai.compiled import Floats
from tdaxai.plots.chart import Axis, Picture

SIDE = 600
GREY = (140, 140, 148, 255)
FAINT_GREY = (140, 140, 148, 130)
# Clear pixels are grey too, so that a smoothed edge gets no dark fringe.
CLEAR = (140, 140, 148, 0)


def stipple(
    x: Axis,
    y: Axis,
    points: Floats,
    pixels: ArrayLike = GREY,
    edges: ArrayLike = (),
    radius: float = 2.5,
) -> Picture:
    """Discs in RGBA colours, the last on top, over faint edges between pairs of them."""
    places = (points - [x.low, y.high]) / [x.span, -y.span] * SIDE
    canvas = Image.new("RGBA", (SIDE, SIDE), CLEAR)
    pen = ImageDraw.Draw(canvas)
    segments = places[np.asarray(edges, dtype=int)].reshape(-1, 4)
    for segment in segments.tolist():
        pen.line(segment, fill=FAINT_GREY, width=1 if radius < 4 else 3)
    corners = np.hstack([places - radius, places + radius])
    colors = np.broadcast_to(pixels, (len(points), 4)).tolist()
    for box, color in zip(corners.tolist(), colors, strict=True):
        pen.ellipse(box, fill=tuple(color))
    return Picture(np.asarray(canvas))
