"""The six steps, in order."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from vfl.ui import status

if TYPE_CHECKING:
    from vfl.project import Project

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries app.py, pages/ and the theme inside the package; a checkout has them beside it.
ROOT = _PACKAGE / "dashboard" if (_PACKAGE / "dashboard").is_dir() else _PACKAGE.parent


@dataclass(frozen=True)
class Stage:
    name: str
    purpose: str
    icon: str
    status: Callable[[Project], status.Status]
    needs: tuple[str, ...] = ()
    optional: bool = False

    @property
    def title(self) -> str:
        return self.name.capitalize()

    @property
    def script(self) -> Path:
        return ROOT / "pages" / f"{self.name}.py"


_ALL = (
    Stage("data", "Bring each party's table and find the customers in common", "database", status.data),
    Stage("features", "See which facts matter, and keep the best", "view_column", status.features, ("data",), True),
    Stage("sampling", "Choose which customers to learn from", "scatter_plot", status.sampling, ("data",), True),
    Stage("training", "Build one model together, without sharing data", "model_training", status.training, ("data",)),
    Stage("inference", "Score new customers", "person_search", status.inference, ("data", "training")),
    Stage("ledger", "Pay each partner for what it adds", "account_balance", status.ledger, ("data", "training")),
)
STAGES = {stage.name: stage for stage in _ALL}
