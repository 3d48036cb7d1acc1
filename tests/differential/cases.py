"""One seeded case: a user's model and input, a call of an explainer, and the true answer."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from gudhi.representations import DiagramSelector
from sklearn.pipeline import make_pipeline

import tdaxai as tx
from differential import diagrams as topology
from differential import oracle
from differential.models import LIBRARIES, TASKS, TWO_OUTPUTS, draw_model
from differential.tables import SPARSE, draw_cells, draw_form, draw_relative, pick
from differential.truths import DOUBLE, SINGLE, TableGame, Truth

EXPLAINERS = ["topshap", "interventional", "straight", "diagram"]
N_TRAINING = 72
N_SAMPLES = 2
SAMPLING = {"method": "sampling", "n_samples": 512}
METHODS = {"margin": "decision_function", "probability": "predict_proba", "prediction": "predict"}


@dataclass(frozen=True)
class Case:
    """`explain()` gives a result for each sample, and `truth(at, result)` the answer for one."""

    explainer: str
    library: str
    words: list
    precision: float
    keywords: dict
    explain: Callable
    truth: Callable
    labels: list | None = None


class Subject(NamedTuple):
    """What the user hands over, the keywords with it, and its `scores(output, rows)`."""

    model: object
    word: str
    keywords: dict
    classes: list | None
    scores: Callable

    def scorer(self, result):
        """The user's own number for the output and the class that a result says it explains."""
        column = self.classes.index(result.target) if self.classes else result.target or 0
        return lambda rows: self.scores(result.output, rows)[:, column]


def draw_case(seed):
    """The case with this seed. A model that its own library refuses is drawn again."""
    explainer = EXPLAINERS[seed % len(EXPLAINERS)]
    library = pick(np.random.default_rng(seed), LIBRARIES)
    draw = _diagram_case if explainer == "diagram" else _table_case
    for attempt in itertools.count():
        try:
            return draw(np.random.default_rng([seed, attempt, 1]), explainer, library)
        except Unusable:
            if attempt == 99:
                raise


class Unusable(Exception):
    """The user's own code fails on this combination, so that there is nothing to explain."""


def _as_user(function, *arguments, **keywords):
    try:
        return function(*arguments, **keywords)
    except Exception as error:
        raise Unusable(function) from error


def _require_numbers(subject, rows):
    """The model must answer on these rows, and not with one number or absurd ones."""
    scores = _as_user(subject.scores, subject.keywords.get("output", "prediction"), rows)
    if not (np.abs(scores) < 1e6).all() or not np.ptp(scores, axis=0).any():
        raise Unusable(scores)


def _draw_subject(rng, model, task, words):
    """The model itself, one of its bound methods, or a function that hides it."""
    classes = oracle.classes_of(model, task)
    output = pick(rng, oracle.outputs_of(model, task))
    word = pick(rng, ["itself"] * 4 + ["bound method", "lambda"])
    if word == "itself":
        keywords = {"output": output} if rng.random() < 0.6 else {}
        if classes and rng.random() < 0.5:
            keywords["target"] = pick(rng, classes)
        if TWO_OUTPUTS in words:
            keywords["target"] = pick(rng, [0, 1])
        return Subject(
            model, word, keywords, classes, lambda *asked: oracle.own_scores(model, classes, *asked)
        )
    if isinstance(model, oracle.NATIVE):
        word = "lambda"
        method = lambda rows: oracle.native_predict(model, rows)  # noqa: E731
    else:
        word = f"{word} {METHODS[output]}"
        method = getattr(model, METHODS[output])
    given = (lambda rows: method(rows)) if word.startswith("lambda") else method

    def scores(_, rows):
        answer = np.reshape(method(rows), (rows.shape[0], -1))
        return answer.astype(float, casting="same_kind")

    return Subject(given, word, {}, None, scores)


def _precision(library, words, *dtypes):
    """XGBoost adds up in float32, and so does the linear model from which a booster starts."""
    is_single = library.startswith("xgboost") or any("init=Ridge" in word for word in words)
    is_single |= any("float32" in str(each) for each in dtypes)
    return SINGLE if is_single else DOUBLE


def _explain(explainer, many, samples):
    """Through `explain_many` if there is a collection, else one by one."""
    if many is not None:
        return list(explainer.explain_many(many))
    return [explainer.explain(sample) for sample in samples]


def _table_case(rng, explainer, library):
    form = draw_form(rng, pick(rng, [None, "float64"]) if explainer == "straight" else None)
    if library == "lightgbm native" and form.is_arrow and form.coded:
        raise Unusable(form)
    task = pick(rng, TASKS)
    n_references = pick(rng, [1, 1, 2] if explainer == "straight" else [1, 3, 5])
    cells, signal = draw_cells(rng, form, N_TRAINING + n_references + N_SAMPLES)
    X = form.build(cells[:N_TRAINING])
    about = {"coded": form.coded, "missing": form.missing}
    # LightGBM can abort the process on Arrow's text or categories, so they must be encoded.
    about["must_encode"] = library == "lightgbm" and form.is_arrow
    model, words = _as_user(draw_model, rng, library, task, X, signal[:N_TRAINING], **about)
    subject = _draw_subject(rng, model, task, words)

    # Training rows tie with thresholds. Those corners are beyond a walk in small steps.
    is_unseen = rng.random() < (0.8 if explainer == "straight" else 0.4)
    ends = cells[N_TRAINING:] if is_unseen else cells[: n_references + N_SAMPLES]
    references, samples = np.split(ends, [n_references])
    first = second = form
    if rng.random() < 0.3:
        first, second = rng.permutation([form, draw_relative(rng, form)])
    for each in {first, second}:
        _require_numbers(subject, each.build(cells))
    order = None
    if form.container in ("pandas", "polars", "pyarrow") and rng.random() < 0.3:
        order = rng.permutation(len(form.types))
        words.append("shuffled columns")
    # A model that knows its columns' names takes a background in any order too.
    knows_names = hasattr(model, "feature_names_in_") and not subject.word.startswith("lambda")
    background = first.build(references, order if knows_names else None)
    rows = [second.build(sample[None], order) for sample in samples]
    if second.container == "array":
        rows = [row[0] for row in rows]
    elif first == second and form.container == "pandas" and rng.random() < 0.5:
        rows = [pick(rng, [row.iloc[0], row.to_dict("records")[0]]) for row in rows]
    many = second.build(samples, order) if rng.random() < 0.5 else None

    if explainer == "topshap":
        make = tx.TopShapExplainer
        keywords = pick(rng, [{}, {"k": None}, {"method": "exact"}, SAMPLING | {"k": None}])
    else:
        make = tx.PathExplainer
        keywords = {"path": explainer}
    keywords = subject.keywords | keywords
    game = TableGame(first, references, second, samples)
    # An SVC's votes and probabilities jump at slanted borders, which a walk along the axes
    # shares out in another way.
    machines = [word for word in words if word.startswith(("SVC(", "NuSVC("))]
    has_votes = any(task == "multiclass" or "probability" in word for word in machines)
    # A booster can read a sparse zero as missing, which makes its feature discrete.
    has_blanks = form.container in SPARSE and library != "scikit-learn"

    def truth(at, result):
        own = subject.scorer(result)
        if explainer != "straight":
            return game.interventional(own, at)
        can_walk = is_unseen and not has_votes and not has_blanks
        return game.straight(own, at) if can_walk else game.ends(own, at)

    forms = [str(form)] if first == second else [f"{form}, given as {first} and {second}"]
    return Case(
        explainer,
        library,
        [*forms, task, *words, subject.word, "explain" if many is None else "explain_many"],
        _precision(library, words, *first.types, *second.types),
        keywords,
        lambda: _explain(make(subject.model, background, **keywords), many, rows),
        truth,
        form.labels if form.is_frame else None,
    )


def _diagram_case(rng, explainer, library):
    task = pick(rng, TASKS)
    name = pick(rng, topology.FEATURIZERS)
    with_degrees = name == "tx.EulerCurve" or (name.startswith("tx.") and rng.random() < 0.4)
    diagrams, values = topology.draw_diagrams(rng, 40, with_degrees)
    samples = diagrams
    head = []
    if name in topology.TRANSFORMERS and rng.random() < 0.25:
        source = pick(rng, topology.PERSISTENCE)
        make_step, shape = topology.PERSISTENCE[source]
        samples = list(rng.random((40, *shape)).astype(pick(rng, ["float64", "float32"])))
        values = f"{source} on {samples[0].dtype}"
        head = [make_step().fit(samples)]
        diagrams = head[0].transform(samples)
    if name in topology.FUNCTIONS:
        featurizer = topology.FUNCTIONS[name]
    else:
        featurizer = topology.TRANSFORMERS[name]()
        if head and not name.startswith("tx."):
            featurizer = make_pipeline(DiagramSelector(use=True), featurizer)
        _as_user(featurizer.fit, diagrams)
    features = _as_user(topology.features_of, featurizer, diagrams)
    signal = np.array([np.diff(each[:, :2]).clip(0, 1).sum() + each[0, 0] for each in diagrams])
    about = {"missing": np.isnan(features).any()}
    model, words = _as_user(draw_model, rng, library, task, features, signal, **about)
    subject = _draw_subject(rng, model, task, words)
    _require_numbers(subject, features)

    subsets = [
        [diagram[mask] for mask in oracle.coalitions(len(diagram))]
        for diagram in diagrams[:N_SAMPLES]
    ]
    tables = [_as_user(topology.features_of, featurizer, each[1:]) for each in subsets]
    empty = _empty_features(featurizer, subsets[0][0], subject, features)
    for table in tables:
        _require_numbers(subject, np.vstack([features, table]))

    arguments = subject.model, featurizer
    can_join = name in topology.TRANSFORMERS and not isinstance(model, oracle.NATIVE)
    if can_join and subject.word == "itself" and rng.random() < 0.7:
        arguments = (make_pipeline(*head, featurizer, model),)
        words.append("one pipeline")
    elif head:
        arguments = subject.model, make_pipeline(*head, featurizer)
    keywords = subject.keywords | (SAMPLING if rng.random() < 0.25 else {})
    many = samples[:N_SAMPLES] if rng.random() < 0.5 else None

    def truth(at, result):
        own = subject.scorer(result)
        worths = np.append(own(empty), own(tables[at]))
        return Truth(worths[0], worths[-1], oracle.credit_from(worths), np.abs(worths).max())

    return Case(
        explainer,
        library,
        [values, name, task, *words, subject.word, "explain" if many is None else "explain_many"],
        _precision(library, words, features.dtype, samples[0].dtype),
        keywords,
        lambda: _explain(tx.DiagramExplainer(*arguments, **keywords), many, samples[:N_SAMPLES]),
        truth,
    )


def _empty_features(featurizer, diagram, subject, features):
    """An empty diagram's features. Those that are undefined, and that the model refuses, are 0."""
    try:
        empty = _as_user(topology.features_of, featurizer, [diagram])
    except Unusable:
        empty = np.zeros_like(features[:1])
    try:
        _require_numbers(subject, np.vstack([features, empty]))
    except Unusable:
        empty = np.nan_to_num(empty)
        _require_numbers(subject, np.vstack([features, empty]))
    return empty
