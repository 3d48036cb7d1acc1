"""The cubical filtration of an image, in which pixels enter from low values to high."""

import itertools
import math

import numpy as np

from tdaxai.compiled import Floats
from tdaxai.topology.cells import Cells
from tdaxai.topology.costs import Cost
from tdaxai.topology.gudhi_calls import cubical_bars
from tdaxai.topology.reduction import Classes, find_classes

MAX_PIXELS = 2**25

# Measured by benchmarks/diagram_limits.py on noise, which has the most bars.
BYTES_PER_CELL = 56
BYTES_PER_PIXEL = 100
CYCLE_BYTES_PER_CELL = 200
SECONDS_PER_CELL_AND_AXIS = 6e-7
VOLUME_CYCLE_SLOWDOWN = 4

WAY_OUT = "Downscale it, or crop it."


def bars(image: Floats, degrees: list[int]) -> list[Floats]:
    """The (birth, death) pairs of each degree."""
    n_bytes = BYTES_PER_CELL * _count_cells(image.shape) + BYTES_PER_PIXEL * image.size
    return _cost("The persistence", image.shape, n_bytes).run(cubical_bars, image, degrees)


def classes(image: Floats, degrees: list[int]) -> dict[int, Classes]:
    """The classes of each degree."""
    n_bytes = CYCLE_BYTES_PER_CELL * _count_cells(image.shape)
    cost = _cost("The cycles", image.shape, n_bytes)
    if image.ndim > 2:
        cost = cost._replace(seconds=VOLUME_CYCLE_SLOWDOWN * cost.seconds)
    return cost.run(_classes, image, degrees)


def seconds(shape: tuple[int, ...]) -> float:
    """A generous guess at the time for an image's persistence."""
    return SECONDS_PER_CELL_AND_AXIS * max(len(shape), 2) * _count_cells(shape)


def _count_cells(shape: tuple[int, ...]) -> int:
    """The number of pixels and of all their faces."""
    return math.prod(2 * side + 1 for side in shape)


def _cost(what: str, shape: tuple[int, ...], n_bytes: float) -> Cost:
    if math.prod(shape) > MAX_PIXELS:
        raise ValueError(
            f"An image may have {MAX_PIXELS:,} pixels, and this has {math.prod(shape):,}. {WAY_OUT}"
        )
    subject = f"{what} of an image of {' × '.join(map(str, shape))} pixels"
    return Cost(subject, WAY_OUT, n_bytes, seconds(shape))


def _classes(image: Floats, degrees: list[int]) -> dict[int, Classes]:
    found = {0: find_classes(_pixel_graph(image), 0)} if 0 in degrees else {}
    if max(degrees) > 0:
        cubes = _cubes(image, max(degrees) + 1)
        found |= {degree: find_classes(cubes, degree) for degree in degrees if degree}
    return found


def _cubes(image: Floats, top: int) -> list[Cells]:
    """The cubes of dimensions 0 to `top`.

    They lie on a grid of twice the resolution, with the pixels at odd coordinates. A cube extends
    along the axes on which its coordinate is odd, and enters with the lowest pixel around it.
    """
    order = image.argsort(axis=None, kind="stable")
    shape = tuple(2 * side + 1 for side in image.shape)
    ranks = np.full(shape, image.size)
    ranks[(slice(1, None, 2),) * image.ndim] = order.argsort().reshape(image.shape)
    for axis in range(image.ndim):
        lanes = np.moveaxis(ranks, axis, 0)
        lanes[:-1:2] = lanes[1::2]
        lanes[2::2] = np.minimum(lanes[2::2], lanes[1::2])
    index = np.arange(ranks.size).reshape(shape)
    strides = np.array(index.strides) // index.itemsize
    position = np.empty(ranks.size, dtype=np.int64)
    cells = []
    for dim in range(top + 1):
        places = [np.empty(0, dtype=np.int64)]
        faces = [np.empty((0, 2 * dim), dtype=np.int64)]
        for axes in itertools.combinations(range(image.ndim), dim):
            odd_on_axes = tuple(slice(int(axis in axes), None, 2) for axis in range(image.ndim))
            centres = index[odd_on_axes].ravel()
            steps = strides[list(axes)]
            places.append(centres)
            faces.append(position[centres[:, None] + np.concatenate([-steps, steps])])
        place = np.concatenate(places)
        entry = ranks.ravel()[place].argsort(kind="stable")
        position[place[entry]] = np.arange(len(place))
        pixels = order[ranks.ravel()[place[entry]]]
        cells.append(Cells(image.ravel()[pixels], np.concatenate(faces)[entry], pixels[:, None]))
    return cells


def _pixel_graph(image: Floats) -> list[Cells]:
    """Pixels as vertices, joined where they touch: the same clusters, made of whole pixels."""
    order = image.argsort(axis=None, kind="stable")
    ranks = order.argsort().reshape(image.shape)
    values = image.ravel()[order]
    padded = np.pad(ranks, 1, constant_values=image.size)
    pairs = []
    for shift in itertools.product(range(3), repeat=image.ndim):
        window = zip(shift, image.shape, strict=True)
        neighbours = padded[tuple(slice(start, start + side) for start, side in window)]
        is_earlier = neighbours < ranks
        pairs.append(np.column_stack([neighbours[is_earlier], ranks[is_earlier]]))
    edges = np.concatenate(pairs)
    edges = edges[edges[:, 1].argsort(kind="stable")]
    vertices = Cells(values, order[:, None][:, :0], order[:, None])
    return [vertices, Cells(values[edges[:, 1]], edges, edges[:, :0])]
