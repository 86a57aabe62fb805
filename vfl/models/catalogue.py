"""Which protocol fits which settings."""

from vfl.models.boosting.fit import Boosting
from vfl.models.components import ComponentRegression
from vfl.models.exact_logistic import ExactLogistic
from vfl.models.fitting import Fit, Plan
from vfl.models.least_squares import LeastSquares
from vfl.models.neural.training import SplitNetwork
from vfl.models.settings import Settings


def fit_task(dataset: str, plan: Plan, settings: Settings, components: int = 0) -> Fit:
    if components and plan.columns and not settings.local_only:
        return ComponentRegression(dataset, plan, components)
    if settings.model == "boosting":
        return Boosting(dataset, plan, settings.iterations, settings.depth, settings.bins, settings.learning_rate)
    if settings.model == "neural":
        return SplitNetwork(
            dataset, plan, settings.epsilon, settings.noise, settings.learning_rate, settings.iterations
        )
    if settings.model == "logistic" and settings.protection == "shares":
        return ExactLogistic(dataset, plan, settings.learning_rate, settings.iterations)
    return LeastSquares(dataset, plan, settings.learning_rate, settings.iterations)
