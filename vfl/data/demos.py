"""The demos' names and stories. Their data is built only when one is loaded."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from vfl.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class DemoInfo:
    title: str
    description: str
    credit: str
    host_name: str
    id_column: str
    label_column: str
    positive: str
    validation_share: float
    allow: tuple[str, ...]
    """The releases that the demo's guests permit."""


@dataclass(frozen=True, eq=False)
class Demo(DemoInfo):
    host: pd.DataFrame
    guests: dict[str, pd.DataFrame]
    pool: pd.DataFrame
    """The host's columns, without the label, for further customers to score."""
    pool_labels: pd.Series
    """The pool's true outcomes, for benchmarks."""


DEMOS = {
    "credit": DemoInfo(
        title="Credit card default",
        description="A bank predicts who will miss next month's card payment. It knows limits, demographics and bills; "
        "a credit bureau knows who paid late, and a payments provider knows the amounts paid.",
        credit="Default of Credit Card Clients, by I-Cheng Yeh and Che-hui Lien (2009). "
        "UCI Machine Learning Repository, doi:10.24432/C55S3H, CC BY 4.0. Columns renamed, and more derived.",
        host_name="bank",
        id_column="customer_id",
        label_column="defaulted",
        positive="yes",
        validation_share=1 / 3,
        allow=("embeddings", "components"),
    ),
    "census": DemoInfo(
        title="Census income",
        description="A lender predicts who earns over $50,000 a year. An employer registry knows about work and "
        "schooling, and a tax office about households and capital. A survey firm offers synthetic random answers, "
        "which add nothing.",
        credit="Adult, by Barry Becker and Ronny Kohavi (1996). UCI Machine Learning Repository, "
        "doi:10.24432/C5XW20, CC BY 4.0. Columns renamed; the ids and the survey are synthetic.",
        host_name="lender",
        id_column="person_id",
        label_column="income",
        positive=">50K",
        validation_share=0.2,
        allow=("embeddings", "components"),
    ),
}


def load_demo(name: str) -> Demo:
    from vfl.data import demo_tables

    key = name.strip().lower()
    if key not in DEMOS:
        raise InputError(f"There is no demo called “{name}”. Choose {' or '.join(DEMOS)}.")
    info = DEMOS[key]
    host, guests, to_model = {"credit": demo_tables.credit, "census": demo_tables.census}[key]()
    pool = host[~to_model].reset_index(drop=True)
    return Demo(
        **vars(info),
        host=host[to_model].reset_index(drop=True),
        guests=guests,
        pool=pool.drop(columns=info.label_column),
        pool_labels=pool[info.label_column],
    )
