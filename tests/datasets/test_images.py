import numpy as np
from diagram_cases import close

from tdaxai import Persistence
from tdaxai.datasets import load_digits, load_textures


def test_a_zero_has_a_deep_hole_and_a_one_has_none():
    images, labels = load_digits([0, 1])
    diagrams = Persistence("cubical", min_persistence=5).fit_transform(images)
    assert np.mean([len(diagram) for diagram in diagrams] == 1 - labels) > 0.9


def test_tiles_are_standardised_pieces_of_their_photographs():
    import skimage.data

    tiles, names = load_textures(128)
    assert tiles.shape == (48, 128, 128)
    piece = getattr(skimage.data, names[4])()[:128, 128:256]
    close(tiles[4], (piece - piece.mean()) / piece.std())
