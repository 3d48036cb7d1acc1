"""The one form into which the tree ensembles of every library are read."""

from tdaxai.models.trees.ensemble import Ensemble


def read_trees(model):  # type: ignore  # SHIM
    from tdaxai.models.read import Reader

    found = Reader(model.__class__([model.estimator], model.output), 1)._structure
    return found if isinstance(found, Ensemble) else None
