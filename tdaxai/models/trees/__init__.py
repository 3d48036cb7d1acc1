"""Tree ensembles of every library, read into one form."""

from tdaxai.models.model import Model
from tdaxai.models.steps import library_of
from tdaxai.models.trees.ensemble import Ensemble
from tdaxai.models.trees.lightgbm import read_lightgbm
from tdaxai.models.trees.scikit_learn import read_scikit_learn
from tdaxai.models.trees.xgboost import read_xgboost

__all__ = ["Ensemble", "read_trees"]


def read_trees(model: Model) -> Ensemble | None:
    """The model's estimator as a sum of trees, or None if it is not known to be one.

    The steps before the estimator are ignored. Check the copy with `Model.agrees`.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> tree = DecisionTreeRegressor().fit([[1], [2]], [0, 10])
    >>> read_trees(Model([tree])).scores([[1.2], [1.7]]).tolist()
    [[0.0], [10.0]]
    """
    # A subclass from another package may predict in any way it likes.
    match library_of(model.estimator):
        case "sklearn":
            return read_scikit_learn(model, read_trees)
        case "xgboost":
            return read_xgboost(model)
        case "lightgbm":
            return read_lightgbm(model)
    return None
