import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix, roc_auc_score, roc_curve

from vfl.models import curves


@pytest.mark.parametrize(("rate", "decimals"), [(0.3, 6), (0.01, 6), (0.3, 0)])
def test_the_curves_match_scikit_learn_and_counting(rate, decimals):
    rng = np.random.default_rng(0)
    labels = (rng.random(5000) < rate).astype(float)
    scores = (labels + rng.normal(size=5000)).round(decimals)
    roc = curves.roc(labels, scores)
    false, true, _ = roc_curve(labels, scores, drop_intermediate=False)
    assert set(zip(roc.x, roc.y, strict=True)) <= set(zip(false, true, strict=True))
    assert np.trapezoid(roc.y, roc.x) == pytest.approx(roc_auc_score(labels, scores), abs=1 / 120)
    ranked = labels[np.argsort(-scores)]
    for share, found in curves.gains(labels, scores).to_numpy():
        assert found == pytest.approx(ranked[: round(share * 5000)].sum() / labels.sum())


def test_calibration_confusion_and_misses():
    rng = np.random.default_rng(1)
    predictions = rng.random(3000)
    labels = (rng.random(3000) < predictions).astype(float)
    expected = calibration_curve(labels, predictions, n_bins=10, strategy="quantile")
    np.testing.assert_allclose(curves.calibration(labels, predictions)[["y", "x"]].T, expected)
    actual, predicted = rng.integers(4, size=(2, 500))
    np.testing.assert_array_equal(curves.confusion(actual, predicted, 4), confusion_matrix(actual, predicted))
    assert curves.misses(np.array([0, -1, 2, 9]), 2).y.iloc[[0, -1]].tolist() == [0.25, 0.75]
