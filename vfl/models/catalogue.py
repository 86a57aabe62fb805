"""Which protocol fits which settings."""

from vfl.models.fitting import Fit, Plan
from vfl.models.least_squares import LeastSquares
from vfl.models.settings import Settings


def fit_task(dataset: str, plan: Plan, settings: Settings) -> Fit:
    return LeastSquares(dataset, plan, settings.learning_rate, settings.iterations)
