"""The demos' tables. Each party's columns are derived only from what that party would hold."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from vfl.data.cells import Flags, Floats

_FILES = Path(__file__).with_name("demo_files")
_MONTHS = ("sep", "aug", "jul", "jun", "may", "apr")
"""The credit data's months of 2005, the latest first."""
_CREDIT_ROWS_TO_MODEL = 15_000


class Parties(NamedTuple):
    host: pd.DataFrame
    guests: dict[str, pd.DataFrame]
    to_model: Flags
    """Which of the host's rows are labelled; the others are the pool."""


def credit() -> Parties:
    source = pd.read_csv(_FILES / "credit_default.csv.gz", engine="pyarrow")
    source = source.iloc[np.random.default_rng(0).permutation(len(source))].reset_index(drop=True)
    status = source[["PAY_0", *(f"PAY_{month}" for month in range(2, 7))]].to_numpy()
    paid = source[[f"PAY_AMT{month}" for month in range(1, 7)]].to_numpy()
    ids = {"customer_id": source["ID"]}
    label = {"defaulted": source["default.payment.next.month"].map({0: "no", 1: "yes"})}
    return Parties(
        host=pd.DataFrame(ids | _bank(source) | label),
        guests={"bureau": pd.DataFrame(ids | _bureau(status)), "payments": pd.DataFrame(ids | _payments(paid))},
        to_model=np.arange(len(source)) < _CREDIT_ROWS_TO_MODEL,
    )


def _bank(source: pd.DataFrame) -> dict[str, object]:
    limit = source["LIMIT_BAL"].to_numpy()
    bills = source[[f"BILL_AMT{month}" for month in range(1, 7)]].to_numpy()
    used = bills / limit[:, None]
    return {
        "credit_limit": limit,
        "sex": source["SEX"].map({1: "male", 2: "female"}),
        "education": source["EDUCATION"].map({1: "graduate school", 2: "university", 3: "high school"}).fillna("other"),
        "marital_status": source["MARRIAGE"].map({1: "married", 2: "single"}).fillna("other"),
        "age": source["AGE"],
        **_monthly("bill", bills),
        "average_bill": bills.mean(axis=1).round(),
        "unused_credit": limit - bills[:, 0],
        "utilisation": used[:, 0].round(4),
        "average_utilisation": used.mean(axis=1).round(4),
        "peak_utilisation": used.max(axis=1).round(4),
        "utilisation_trend": _trend(used).round(4),
        "bill_change_last_month": bills[:, 0] - bills[:, 1],
        "bill_volatility": bills.std(axis=1).round(),
        "months_without_bill": (bills <= 0).sum(axis=1),
    }


def _bureau(status: np.ndarray) -> dict[str, object]:
    # The source documents -1 and 1 upwards; -2 and 0 are given their customary reading.
    wording = np.array(
        ["card not used", "paid in full", "minimum paid", "1 month late", "2 months late", "3+ months late"]
    )
    delay = status.clip(min=0)
    late = delay > 0
    return {
        **_monthly("status", wording[status.clip(max=3) + 2]),
        "current_delay": delay[:, 0],
        "worst_delay": delay.max(axis=1),
        "worst_delay_last_quarter": delay[:, :3].max(axis=1),
        "average_delay": delay.mean(axis=1).round(2),
        "delay_trend": _trend(delay).round(2),
        "months_late": late.sum(axis=1),
        "months_late_last_quarter": late[:, :3].sum(axis=1),
        "months_late_in_a_row": _streak(late),
        "months_since_late": _streak(~late),
        "months_paid_in_full": (status == -1).sum(axis=1),
        "months_minimum_paid": (status == 0).sum(axis=1),
        "months_card_not_used": (status == -2).sum(axis=1),
    }


def _payments(paid: np.ndarray) -> dict[str, object]:
    average = paid.mean(axis=1)
    return {
        **_monthly("paid", paid),
        "average_payment": average.round(),
        "average_payment_last_quarter": paid[:, :3].mean(axis=1).round(),
        "largest_payment": paid.max(axis=1),
        "smallest_payment": paid.min(axis=1),
        "payment_trend": _trend(paid).round(),
        "payment_variability": (paid.std(axis=1) / average.clip(min=1)).round(3),
        "months_without_payment": (paid == 0).sum(axis=1),
        "months_without_payment_last_quarter": (paid[:, :3] == 0).sum(axis=1),
        "months_since_payment": _streak(paid == 0),
    }


def _monthly(prefix: str, values: np.ndarray) -> dict[str, object]:
    return {f"{prefix}_{month}": values[:, position] for position, month in enumerate(_MONTHS)}


def _trend(values: np.ndarray) -> Floats:
    """The last quarter's monthly average less the one before."""
    return np.asarray(values[:, :3].mean(axis=1) - values[:, 3:].mean(axis=1), dtype=np.float64)


def _streak(happened: Flags) -> np.ndarray:
    """For how many months in a row, counting back from the latest."""
    return np.asarray(happened.cumprod(axis=1).sum(axis=1))


def census() -> Parties:
    source = pd.read_csv(_FILES / "adult.csv.gz", engine="pyarrow", na_values="?")
    source = source.rename(columns=lambda name: name.replace("-", "_")).rename(
        columns={"workclass": "employer_type", "education_num": "education_level", "relationship": "household_role"}
    )
    source["person_id"] = [f"P{number:05d}" for number in range(1, len(source) + 1)]
    random = np.random.default_rng(0)
    survey = {
        "person_id": source["person_id"],
        "satisfaction_score": random.integers(1, 11, len(source)),
        "minutes_to_answer": random.gamma(4, 3, len(source)).round(1),
        "favourite_colour": random.choice(["blue", "green", "orange", "purple", "red"], len(source)),
        "lucky_number": random.integers(1, 100, len(source)),
    }
    return Parties(
        host=source[["person_id", "age", "sex", "race", "native_country", "income"]],
        guests={
            "employment": source[
                ["person_id", "employer_type", "occupation", "hours_per_week", "education", "education_level"]
            ],
            "tax": source[["person_id", "marital_status", "household_role", "capital_gain", "capital_loss"]],
            "survey": pd.DataFrame(survey),
        },
        to_model=(source["split"] == "train").to_numpy(),
    )
