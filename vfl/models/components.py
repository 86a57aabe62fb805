"""A logistic or linear model whose features are the joint principal components of the selected columns.

The guests send their parts of each customer's component scores, which needs their `components` permission. The host
fits the model alone, so nothing that depends on a label ever reaches a guest.
"""

from typing import ClassVar

import numpy as np
import pandas as pd

from vfl.errors import InputError
from vfl.features.exact_pca import ComponentParts, joint_covariance, receive_loadings, send_loadings
from vfl.features.products import estimate_products
from vfl.features.vectors import numbers_among, side_by_side, unit_vector
from vfl.federation.messages import HOST, Release
from vfl.federation.net import Net
from vfl.federation.policy import GuestPolicy, strictest
from vfl.federation.protections import protection_for
from vfl.models.fitting import Fit, Half, Lesson, Scores, Seat
from vfl.models.terms import LinearHalf, LineTerm, Term
from vfl.progress import report


class ComponentHalf(Half, frozen=True):
    projection: LinearHalf  # From the party's columns to its part of each component.
    weights: np.ndarray | None = None  # At the host: components × outputs, then a row of intercepts.

    def names(self) -> list[str]:
        return self.projection.names()

    async def score(self, net: Net, features: pd.DataFrame, policy: GuestPolicy | None) -> Scores | None:
        own = self.projection.own_score(features)
        if self.weights is None:
            net.send(HOST, ComponentParts(own))
            return None
        theirs = {guest: sent.values for guest, sent in (await net.gather(ComponentParts)).items()}
        # Not a matrix product, whose rounding depends on the batch around a row.
        parts = {
            party: np.einsum("ij,jk->ik", part, self.weights[:-1]) for party, part in ({HOST: own} | theirs).items()
        }
        parts[HOST] += self.weights[-1]
        return Scores(np.sum(list(parts.values()), axis=0), parts)


class ComponentRegression(Fit, frozen=True):
    needs_survey: ClassVar[bool] = True  # For the local model that it is compared with.
    count: int

    async def fit(self, net: Net, seat: Seat) -> Half:
        rows, lesson, columns = self.plan.rows, seat.lesson, numbers_among(seat.columns)
        if seat.policy:
            seat.policy.permit(Release.COMPONENTS)
            columns = columns if len(columns) >= seat.policy.min_columns else []
        else:
            report("Finding the joint components in secret", 0.4)
        terms: list[Term] = [LineTerm(column.name, column.line) for column in columns if column.line]
        values = [term.apply(seat.cohort.values(column, rows)) for term, column in zip(terms, columns, strict=True)]
        matrix = side_by_side([unit_vector(column) for column in values], len(rows))
        policy = seat.policy or strictest(lesson.guest_policies.values() if lesson else [])
        protection = protection_for(self.plan.protection, net, seat.cohort.vault)
        turned = await joint_covariance(net, protection, rows, matrix, policy)

        if turned.covariance:
            loadings = send_loadings(net, turned.covariance, self.count)
        else:
            loadings = await receive_loadings(net, turned.axes)
        spreads = np.array([column.std() for column in values])
        scaled = loadings / np.where(spreads > 1e-9, spreads, np.inf)[:, None]
        projection = LinearHalf(terms, scaled, -np.array([column.mean() for column in values]) @ scaled)
        own = matrix @ loadings * np.sqrt(len(rows))
        if not (lesson and turned.covariance):
            net.send(HOST, ComponentParts(own))
            return ComponentHalf(projection)

        absent = [guest for guest in net.roster.guests if not turned.covariance.widths[guest]]
        if len(absent) == len(net.roster.guests):
            raise InputError(
                "Joint components need a guest with enough selected columns that hold numbers. Select more of them, "
                "or train on the columns themselves."
            )
        lesson.notes.extend(f"'{guest}' sat out: too few of its selected columns hold numbers." for guest in absent)
        lesson.notes.append(f"Learned from {own.shape[1]} joint components. Columns of text do not enter them.")
        report("Learning from the components", 0.85)
        scores = own + sum(sent.values for sent in (await net.gather(ComponentParts)).values())
        return ComponentHalf(projection, self._regress(scores, lesson))

    def estimate(self, widths: dict[str, int], *, warm: bool) -> tuple[float, int]:
        rows = len(self.plan.rows)
        seconds, sent = estimate_products(rows, widths.values(), self.plan.protection)
        return 1.0 + seconds, sent + 8 * rows * self.count * (len(widths) - 1)

    def _regress(self, scores: np.ndarray, lesson: Lesson) -> np.ndarray:
        from sklearn.linear_model import LogisticRegression, Ridge

        plan, labels = self.plan, lesson.labels[self.plan.rows]
        if plan.label_kind == "regression":
            line = Ridge().fit(scores, labels)
            return np.append(line.coef_, line.intercept_)[:, None]
        if len(np.unique(labels)) < len(lesson.label.classes):
            raise InputError("The sample lacks one of the classes. Use more rows.")
        model = LogisticRegression(max_iter=500).fit(scores, labels.astype(np.intp))
        return np.vstack([model.coef_.T, model.intercept_])
