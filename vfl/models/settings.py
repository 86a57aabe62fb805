"""What the user chose for a run, checked against the label."""

from numbers import Integral
from typing import Literal, get_args

from vfl.data.labels import LabelKind
from vfl.errors import InputError
from vfl.federation.cross import ProtectionName
from vfl.records import Record

ModelName = Literal["logistic", "linear", "boosting", "neural"]

MODEL_TITLES = {
    "logistic": "Logistic regression",
    "linear": "Linear regression",
    "boosting": "Boosted trees",
    "neural": "Split neural network",
}
PROTECTION_TITLES = {"paillier": "Encryption (Paillier)", "shares": "Secret sharing"}

LIMITS = {"iterations": (1, 2000), "depth": (1, 6), "bins": (2, 128), "seed": (0, 2**32 - 1)}


class Settings(Record, frozen=True, eq=True):
    """None leaves a choice to the model."""

    model: ModelName
    protection: ProtectionName
    local_only: bool = False
    seed: int = 0
    learning_rate: float | None = None
    iterations: int | None = None  # Rounds, trees or steps.
    depth: int | None = None
    bins: int | None = None
    epsilon: float | None = None  # For the network: what the run spends. A guest that states less refuses.
    noise: bool = True  # For the network. False is the host's consent to updates that can give away its labels.


def models_for(kind: LabelKind) -> list[ModelName]:
    """The default comes first."""
    return ["linear" if kind == "regression" else "logistic", "boosting", "neural"]


def protections_for(model: str) -> list[ProtectionName]:
    """The default comes first."""
    return ["paillier", "shares"] if model in ("logistic", "linear") else ["shares"]


def check(settings: Settings, kind: LabelKind) -> None:
    model, protection = settings.model, settings.protection
    if model not in get_args(ModelName):
        raise InputError(f"There is no model {model!r}. Choose from {', '.join(models_for(kind))}.")
    if model not in models_for(kind):
        holds = "a number" if kind == "regression" else "classes"
        raise InputError(
            f"The {model} model does not fit a label that holds {holds}. Choose from {', '.join(models_for(kind))}, "
            "or load the data again with another label kind."
        )
    if protection not in protections_for(model):
        raise InputError(f"The {model} model runs under {' or '.join(protections_for(model))}, not {protection!r}.")
    for name, (low, high) in LIMITS.items():
        value = getattr(settings, name)
        if value is not None and not (isinstance(value, Integral) and low <= int(value) <= high):
            raise InputError(f"'{name}' must be a whole number between {low} and {high:,}, not {value!r}.")
    for name in ("learning_rate", "epsilon"):
        value = getattr(settings, name)
        if value is not None and not 0 < value < float("inf"):
            raise InputError(f"'{name}' must be a number above 0, not {value}.")
    if model != "neural" and settings.epsilon is not None:
        raise InputError("Only the neural model adds privacy noise. Choose that model, or leave epsilon unset.")
    if model != "boosting" and (settings.depth or settings.bins):
        raise InputError("Depth and bins belong to the boosting model. Choose that model, or leave them unset.")
