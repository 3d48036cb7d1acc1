"""Real images that ship with scikit-learn and scikit-image."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sklearn.datasets

from tdaxai.compiled import Floats


def load_digits(digits: Sequence[int] = range(10)) -> tuple[Floats, Any]:
    """scikit-learn's 8 × 8 handwritten digits and their labels (Alpaydin and Kaynak, UCI).

    Ink is 0 and paper 16, so that a cubical filtration adds the strokes first.
    """
    bunch = sklearn.datasets.load_digits()
    chosen = np.isin(bunch.target, digits)
    return 16.0 - bunch.images[chosen], bunch.target[chosen]


def load_textures(size: int = 64) -> tuple[Floats, Any]:
    """Square tiles of scikit-image's brick, grass and gravel photographs, and their names.

    Each tile has mean 0 and variance 1, so that brightness gives nothing away.
    Needs scikit-image.
    """
    import skimage.data

    names = ["brick", "grass", "gravel"]
    photos = np.array([getattr(skimage.data, name)() for name in names], dtype=float)
    windows = np.lib.stride_tricks.sliding_window_view(photos, (size, size), axis=(1, 2))
    tiles = np.moveaxis(windows[:, ::size, ::size], 0, 2).reshape(-1, size, size)
    tiles = tiles - tiles.mean(axis=(1, 2), keepdims=True)
    return tiles / tiles.std(axis=(1, 2), keepdims=True), np.resize(names, len(tiles))
