"""Which protocol fits which settings."""

from vfl.models.boosting.fit import Boosting
from vfl.models.exact_logistic import ExactLogistic
from vfl.models.fitting import Fit, Plan
from vfl.models.least_squares import LeastSquares
from vfl.models.settings import Settings


def fit_task(dataset: str, plan: Plan, settings: Settings) -> Fit:
    if settings.model == "boosting":
        return Boosting(dataset, plan, settings.iterations, settings.depth, settings.bins, settings.learning_rate)
    if settings.model == "logistic" and settings.protection == "shares":
        return ExactLogistic(dataset, plan, settings.learning_rate, settings.iterations)
    return LeastSquares(dataset, plan, settings.learning_rate, settings.iterations)
