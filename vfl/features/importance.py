"""What the host's own columns are worth by five methods, from training rows only. Nothing here crosses."""

import numpy as np
import pandas as pd

from vfl import workers
from vfl.data.encoding import Column
from vfl.data.labels import LabelKind
from vfl.federation.cohort import Cohort
from vfl.progress import checkpoint
from vfl.records import Record

METHODS = ("anova", "chi2", "mutual_info", "impurity", "permutation")
LABEL_BANDS = 5  # Chi-square and mutual information need classes, so a number is cut into this many equal groups.

_FOREST_ROWS = 20_000
_ROWS_A_TREE = 3000
_TREES = 48
_SHUFFLED_ROWS = 5000  # In all: a small set of held-out rows is shuffled several times.
_ROWS_A_SLICE, _MOST_SLICES = 15, 256


class HostFeature(Record, frozen=True):
    """Each method's score is scaled so that its best column has 1 and its worst 0."""

    name: str
    anova: float
    chi2: float
    mutual_info: float
    impurity: float
    permutation: float
    average: float
    leak: bool  # Alone, it all but gives the label.

    @property
    def scores(self) -> list[float]:
        return [getattr(self, method) for method in METHODS]


def rate_host(cohort: Cohort, kind: LabelKind, labels: np.ndarray) -> list[HostFeature]:
    """Best first. `labels` has one entry for each aligned row.

    A leak would flatten every other score, so it gets 1 throughout and the rest are rated without it.
    """
    leaks = leaking(cohort, kind, labels)
    columns = [column for column in cohort.saved.columns if column.name not in leaks]
    scores = _raw_scores(cohort, columns, kind, labels[cohort.survey_rows]) if columns else np.empty((len(METHODS), 0))
    scaled = [_from_zero_to_one(method.clip(min=0)) for method in scores if len(method)]
    by_name = {name: np.ones(len(METHODS)) for name in leaks}
    by_name |= {column.name: row for column, row in zip(columns, np.transpose(scaled), strict=True)}
    rated = [
        HostFeature(
            name, **dict(zip(METHODS, row.tolist(), strict=True)), average=float(row.mean()), leak=name in leaks
        )
        for name, row in by_name.items()
    ]
    return sorted(rated, key=lambda feature: -feature.average)


def leaking(cohort: Cohort, kind: LabelKind, labels: np.ndarray) -> list[str]:
    """The columns that all but give the label, each by itself."""
    rows = cohort.survey_rows
    truth = _ranks(labels[rows])[:, None] if kind == "regression" else _members(labels[rows])
    return [
        column.name
        for column in cohort.saved.columns
        if looks_like_leak(explained_share(truth, _slices(column, cohort.values(column, rows))), kind)
    ]


def _raw_scores(cohort: Cohort, columns: list[Column], kind: LabelKind, labels: np.ndarray) -> np.ndarray:
    """Methods × columns."""
    rows = cohort.survey_rows
    members = _members(np.ceil(_ranks(labels) * LABEL_BANDS) if kind == "regression" else labels)
    classes = members.argmax(axis=1)
    targets = labels[:, None] if kind == "regression" else members[:, int(kind == "binary") :]
    scores = np.zeros((len(columns), len(METHODS)))
    features = np.empty((min(len(rows), _FOREST_ROWS), len(columns)), np.float32)
    for place, column in enumerate(columns):
        checkpoint()
        values = cohort.values(column, rows)
        codes = column.bins.assign(values)
        table = _contingency(codes, classes)
        if column.line:
            numbers = column.line.apply(values)
            scores[place, :2] = (
                _anova(numbers, classes, targets, kind),
                _chi2(_from_zero_to_one(numbers) @ members, table),
            )
            features[:, place] = np.where(values.isna(), numbers.min() - 1, numbers)[: len(features)]
        else:
            scores[place, :2] = _f_ratio(targets, codes), sum(_chi2(observed, table) for observed in table)
            features[:, place] = codes[: len(features)]
        scores[place, 2] = _mutual_information(table)
    scores[:, 3:] = _forest_scores(features, targets[: len(features)])
    return scores.T


def _ranks(labels: np.ndarray) -> np.ndarray:
    return pd.Series(labels).rank(pct=True).to_numpy()


def _members(classes: np.ndarray) -> np.ndarray:
    return np.asarray(classes[:, None] == np.unique(classes), np.float64)


def looks_like_leak(explained: float, kind: LabelKind) -> bool:
    """Honest columns often follow a number closely, and seldom decide a class."""
    return explained >= (0.95 if kind == "regression" else 0.8)


def explained_share(values: np.ndarray, groups: np.ndarray) -> float:
    """The share of the variance of `values` that lies between the groups, less what chance would put there."""
    share, n_groups = _between_groups(values, groups)
    return 1 - (1 - share) * (len(values) - 1) / max(len(values) - n_groups, 1)


def _between_groups(values: np.ndarray, groups: np.ndarray) -> tuple[float, int]:
    centred, counts = values - values.mean(axis=0), np.bincount(groups)
    between = sum((np.bincount(groups, column) ** 2 / counts.clip(min=1)).sum() for column in centred.T)
    return float(between / ((centred**2).sum() or 1.0)), int(np.count_nonzero(counts))


def _f_ratio(values: np.ndarray, groups: np.ndarray) -> float:
    share, n_groups = _between_groups(values, groups)
    return _f_of(share, n_groups, len(values))


def _f_of(share: float, n_groups: int, n_rows: int) -> float:
    return share / max(1 - share, 1e-9) * (n_rows - n_groups) / max(n_groups - 1, 1)


def _anova(numbers: np.ndarray, classes: np.ndarray, targets: np.ndarray, kind: LabelKind) -> float:
    if kind == "regression":
        return _f_of(float(np.corrcoef(numbers, targets[:, 0])[0, 1] ** 2), 2, len(numbers))
    return _f_ratio(numbers[:, None], classes)


def _contingency(codes: np.ndarray, classes: np.ndarray) -> np.ndarray:
    shape = int(codes.max()) + 1, int(classes.max()) + 1
    return np.bincount(codes.astype(np.intp) * shape[1] + classes, minlength=shape[0] * shape[1]).reshape(shape)


def _chi2(observed: np.ndarray, table: np.ndarray) -> float:
    """`observed` is a non-negative column's sum in each class."""
    expected = observed.sum() * table.sum(axis=0) / table.sum()
    return float(((observed - expected) ** 2 / expected.clip(min=1e-12)).sum())


def _mutual_information(table: np.ndarray) -> float:
    """Less its mean under chance (Miller and Madow), which would otherwise favour columns with many bins."""
    joint = table / table.sum()
    independent, seen = np.outer(joint.sum(axis=1), joint.sum(axis=0)), table > 0
    by_chance = (table.shape[0] - 1) * (table.shape[1] - 1) / (2 * table.sum())
    return float(joint[seen] @ np.log(joint[seen] / independent[seen]) - by_chance)


def _slices(column: Column, values: pd.Series) -> np.ndarray:
    """Finer groups than a number's bins, in which even a rare class can fill a group of its own."""
    if not column.line:
        return column.bins.assign(values)
    count = min(len(values) // _ROWS_A_SLICE, _MOST_SLICES)
    return np.ceil(values.rank(pct=True).fillna(0).to_numpy() * count).astype(np.intp)


def _from_zero_to_one(values: np.ndarray) -> np.ndarray:
    span = np.ptp(values)
    return np.asarray((values - values.min()) / span if span else values > 0, np.float64)


def _forest_scores(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Impurity importance from a forest grown on three quarters of the rows, and permutation importance on the rest.

    On class indicators, squared error is Gini impurity and the Brier score, so one forest serves every kind of label.
    """
    from sklearn.tree import DecisionTreeRegressor

    random, grown = np.random.default_rng(0), len(features) * 3 // 4
    share = max(0.3, features.shape[1] ** -0.5) if features.shape[1] < 100 else 3 * features.shape[1] ** -0.5

    def grow(seed: int, rows: np.ndarray) -> DecisionTreeRegressor:
        tree = DecisionTreeRegressor(max_depth=8, min_samples_leaf=max(3, len(rows) // 200), max_features=share)
        return tree.set_params(random_state=seed).fit(features[rows], targets[rows])

    samples = [(seed, random.integers(0, grown, min(grown, _ROWS_A_TREE))) for seed in range(_TREES)]
    trees = [tree.tree_ for tree in workers.in_threads(grow, samples)]
    impurity = np.mean([tree.compute_feature_importances() for tree in trees], axis=0)

    held_out = np.resize(np.arange(grown, len(features)), _SHUFFLED_ROWS)
    rows, truth = features[held_out], targets[held_out]
    answers = [tree.predict(rows).reshape(truth.shape) for tree in trees]
    errors = np.mean(answers, axis=0) - truth
    permutation = np.zeros(len(impurity))
    for place in np.flatnonzero(impurity):
        checkpoint()
        original = rows[:, place].copy()
        rows[:, place] = random.permutation(original)
        # Only the trees that use the column can change their answer.
        change = sum(
            tree.predict(rows).reshape(truth.shape) - answer
            for tree, answer in zip(trees, answers, strict=True)
            if place in tree.feature
        )
        permutation[place] = ((errors + change / len(trees)) ** 2).mean() - (errors**2).mean()
        rows[:, place] = original
    return np.column_stack([impurity, permutation])
