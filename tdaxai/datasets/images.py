"""Real images that ship with scikit-learn and scikit-image."""

from collections.abc import Sequence

import numpy as np
import sklearn.datasets
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tdaxai.compiled import Floats, Ints

TEXTURES = ("brick", "grass", "gravel")


def load_digits(digits: Sequence[int] = range(10)) -> tuple[Floats, Ints]:
    """Load scikit-learn's handwritten digits (Alpaydin and Kaynak, UCI).

    Parameters
    ----------
    digits : sequence of int
        The classes to keep.

    Returns
    -------
    images : ndarray of shape (samples, 8, 8)
        Ink is 0 and paper 16, so that a cubical filtration adds the strokes first.
    labels : ndarray of int

    Examples
    --------
    >>> images, labels = load_digits([0, 8])
    >>> images.shape, labels[:2].tolist()
    ((352, 8, 8), [0, 8])
    """
    bunch = sklearn.datasets.load_digits()
    is_chosen = np.isin(bunch.target, digits)
    return 16.0 - bunch.images[is_chosen], bunch.target[is_chosen]


def load_textures(size: int = 64) -> tuple[Floats, NDArray[np.str_]]:
    """Load square tiles of scikit-image's brick, grass and gravel photographs.

    This needs scikit-image.

    Parameters
    ----------
    size : int
        The side of a tile, in pixels. The photographs have a side of 512.

    Returns
    -------
    tiles : ndarray of shape (samples, size, size)
        Each has mean 0 and variance 1, so that brightness gives nothing away.
    labels : ndarray of str
        Each tile's texture. The classes take turns.

    Examples
    --------
    >>> tiles, labels = load_textures(256)
    >>> tiles.shape, labels[:3].tolist()
    ((12, 256, 256), ['brick', 'grass', 'gravel'])
    """
    import skimage.data

    photos = np.array([getattr(skimage.data, name)() for name in TEXTURES], dtype=float)
    windows = sliding_window_view(photos, (size, size), axis=(1, 2))
    tiles_by_photo = windows[:, ::size, ::size]
    tiles = np.moveaxis(tiles_by_photo, 0, 2).reshape(-1, size, size)
    centred = tiles - tiles.mean(axis=(1, 2), keepdims=True)
    labels = np.resize(TEXTURES, len(tiles))
    return centred / centred.std(axis=(1, 2), keepdims=True), labels
