import numpy as np
import pytest
from scipy.stats import ks_2samp
from sklearn import metrics as reference
from sklearn.linear_model import LogisticRegression

from vfl.data.split import training_mask
from vfl.models.calibration import calibrate
from vfl.models.metrics import lift, measure


def two_classes(p):
    return np.column_stack([1 - p, p])


@pytest.mark.parametrize("seed", range(5))
def test_binary_metrics_equal_scikit_learn_even_with_ties(seed):
    rng = np.random.default_rng(seed)
    p = rng.uniform(0.05, 0.95, 300).round(seed + 1).clip(0.05, 0.95)
    y = (rng.random(300) < p).astype(float)
    assert measure("binary", y, two_classes(p)) == pytest.approx(
        {
            "accuracy": reference.accuracy_score(y, p > 0.5),
            "loss": reference.log_loss(y, p),
            "auc": reference.roc_auc_score(y, p),
            "ks": ks_2samp(p[y == 1], p[y == 0]).statistic,
            "average_precision": reference.average_precision_score(y, p),
        }
    )


def test_other_labels_metrics_equal_scikit_learn():
    rng = np.random.default_rng(0)
    y, p = rng.integers(0, 4, 200), rng.dirichlet(np.ones(4), 200)
    assert measure("multiclass", y.astype(float), p) == pytest.approx(
        {
            "accuracy": reference.accuracy_score(y, p.argmax(axis=1)),
            "balanced_accuracy": reference.balanced_accuracy_score(y, p.argmax(axis=1)),
            "loss": reference.log_loss(y, p),
            "auc": reference.roc_auc_score(y, p, multi_class="ovr"),
        }
    )
    assert measure("regression", y.astype(float), p[:, :1]) == pytest.approx(
        {
            "r2": reference.r2_score(y, p[:, 0]),
            "rmse": reference.root_mean_squared_error(y, p[:, 0]),
            "mae": reference.mean_absolute_error(y, p[:, 0]),
        }
    )


def test_the_lift_interval_covers_the_true_lift_95_times_in_100():
    rng = np.random.default_rng(0)

    def draw(rows):
        y = (rng.random(rows) < 0.3).astype(float)
        local = 0.5 * y + rng.normal(size=rows)
        return lift("binary", y, two_classes(local), two_classes(local + y + rng.normal(size=rows)))

    truth = draw(400_000).value
    assert 0.92 < np.mean([one.low < truth < one.high for one in (draw(400) for _ in range(500))]) < 0.98


def test_calibration_equals_logistic_regression_on_the_score():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(5000, 1))
    y = rng.random(5000) < 1 / (1 + np.exp(1 - 2.5 * scores[:, 0]))
    expected = LogisticRegression(C=1e9).fit(scores, y).predict_proba(scores)
    assert calibrate(scores, y).probabilities(scores) == pytest.approx(expected, abs=2e-3)


def test_calibration_never_reverses_a_ranking_or_reaches_certainty():
    scores = np.linspace(-1, 1, 100)[:, None]
    assert calibrate(scores, scores[:, 0] < 0).slope > 0
    probabilities = calibrate(scores, scores[:, 0] > 0).probabilities(scores * 1e6)
    assert 0 < probabilities.min() < probabilities.max() < 1


def test_the_split_is_stratified_and_changes_wholly_with_any_label():
    rng = np.random.default_rng(0)
    digests, labels = rng.integers(0, 2**63, (5000, 2)).astype(np.uint64), (rng.random(5000) < 0.1).astype(float)
    training = training_mask(digests, labels, 0.2, classes=True)
    for one in (0, 1):
        assert abs((~training[labels == one]).sum() - 0.2 * (labels == one).sum()) <= 1
    assert np.array_equal(training, training_mask(digests, 1 - labels, 0.2, classes=True))
    labels[17] = 1 - labels[17]
    assert abs(np.corrcoef(training, training_mask(digests, labels, 0.2, classes=True))[0, 1]) < 0.05
