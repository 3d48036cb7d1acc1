"""Credit along paths from a model's own output alone, sharing no code with the package."""

import itertools

import numpy as np
from brute_force import shapley


def interventional(f, sample, references, weights=None):
    """Shapley values, where absent features come from each reference in turn."""
    masks = np.array(list(itertools.product((False, True), repeat=len(sample))))
    rows = np.where(masks[:, None], sample, np.atleast_2d(references))
    outputs = np.reshape(f(rows.reshape(-1, len(sample))), rows.shape[:2])
    worth = dict(zip(map(tuple, masks), np.average(outputs, 1, weights), strict=True))
    return shapley(lambda mask: worth[tuple(mask)], len(sample))


def fine_walk(f, start, end, n_steps=3000, n_zooms=3):
    """Short steps along a line, each shared out by moving one feature at a time.

    A step on which the order of the features matters is walked again in shorter steps.
    """
    n = len(start)
    points = np.linspace(start, end, n_steps + 1)
    spans, total = np.stack([points[:-1], points[1:]], axis=1), np.zeros(n)
    stairs = np.tri(n + 1, n, -1, dtype=bool)[:, None]
    for zoom in range(n_zooms + 1):
        both = []
        for flip in (slice(None), slice(None, None, -1)):
            rows = np.where(stairs[..., flip], spans[:, 1], spans[:, 0])
            values = np.reshape(f(rows.reshape(-1, n)), rows.shape[:2]).astype(float)
            both.append(np.diff(values, axis=0)[flip])
        is_open = (np.abs(both[0] - both[1]).max(axis=0) > 1e-5) & (zoom < n_zooms)
        total += (both[0] + both[1])[:, ~is_open].sum(axis=1) / 2
        if not is_open.any():
            return total
        points = np.linspace(spans[is_open, 0], spans[is_open, 1], 17)
        spans = np.stack([points[:-1], points[1:]], axis=2).reshape(-1, 2, n)
    return total


def smoothed_walk(f, start, end, blur=2e-5):
    """The integrated gradient of f blurred along each feature, which holds at slanted jumps too.

    That is the difference between the means of f on two lines, one on each side of the path.
    """

    def mean(shift):
        def at(times):
            return f(start + shift + np.outer(times, end - start))

        left, width, total = np.arange(1000) / 1000, 1 / 1000, 0.0
        while len(left):
            low, middle, high = at(np.add.outer([0, width / 2, width], left).ravel()).reshape(3, -1)
            is_done = (np.abs(low + high - 2 * middle) < 1e-7) | (width < 1e-12)
            total += width * (low + 4 * middle + high)[is_done].sum() / 6
            left, width = np.append(left[~is_done], left[~is_done] + width / 2), width / 2
        return total

    return np.array([mean(step) - mean(-step) for step in np.diag(blur * (end - start))]) / blur / 2


def walk_with_switch(f, start, end, discrete, walk=fine_walk):
    """Half way, then Shapley among the discrete features, then the other half."""
    middle = (start + end) / 2
    before, after = np.where(discrete, start, middle), np.where(discrete, end, middle)
    return walk(f, start, before) + interventional(f, after, before) + walk(f, after, end)


def on_a_grid(f, start, end, n_steps=120):
    """For whole-numbered ends and splits at halves: Shapley on each step around a crossing."""
    times = np.concatenate([[0], (np.arange(n_steps) + 0.5) / n_steps, [1]])
    rounded = np.round(start + np.outer(times, end - start))
    kept = rounded[np.append(True, (np.diff(rounded, axis=0) != 0).any(axis=1))]
    return sum(interventional(f, b, a) for a, b in itertools.pairwise(kept))


def own_output(model, output):
    """The last column of one of a model's outputs."""
    library = type(model).__module__.partition(".")[0]
    if output == "margin" and library in ("xgboost", "lightgbm"):
        raw = {"output_margin" if library == "xgboost" else "raw_score": True}
        return lambda rows: model.predict(rows, **raw).reshape(len(rows), -1)[:, -1].astype(float)
    name = {"margin": "decision_function", "probability": "predict_proba"}.get(output, "predict")
    if name == "predict" and hasattr(model, "classes_"):
        return lambda rows: (model.predict(rows) == model.classes_[-1]).astype(float)
    return lambda rows: getattr(model, name)(rows).reshape(len(rows), -1)[:, -1].astype(float)
