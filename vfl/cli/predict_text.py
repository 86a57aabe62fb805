"""What `vfl predict` prints."""

from __future__ import annotations

from dataclasses import asdict
from math import isnan
from typing import TYPE_CHECKING, Any

from vfl.cli.verb import Outcome, table

if TYPE_CHECKING:
    import pandas as pd

    from vfl.inference.explanation import Explanation
    from vfl.inference.rates import Rate
    from vfl.inference.routing import Forecast
    from vfl.project.state import Scoring

_GATE_LINES = 9
_ROUNDING_ERROR = 1e-9


def summary(scoring: Scoring) -> Outcome:
    sources = f"{scoring.federated_rows:,} federated and {scoring.rows - scoring.federated_rows:,} local"
    lines = [f"Batch {scoring.number}: {scoring.rows:,} rows scored with run {scoring.run}, {sources}."]
    if scoring.predicted:
        threshold = "" if scoring.threshold is None else f" at a threshold of {scoring.threshold:.3g}"
        lines.append(f"Predicted{threshold}: {_listed(scoring.predicted, 'as')}.")
    if scoring.calls:
        cost = f" They cost {scoring.cost:,.2f}." if scoring.price else ""
        lines.append(f"Calls: {_listed(scoring.calls, 'to')}.{cost}")
    if scoring.skipped:
        saved = f", which saved {scoring.saved:,.2f}" if scoring.price else ""
        lines.append(
            f"Skipped {scoring.skipped:,} of {scoring.customers:,} ({scoring.skipped / scoring.customers:.1%}){saved}."
        )
    if scoring.hit_rate:
        lines.append(f"Expected hit rate: {scoring.hit_rate}.")
    if scoring.spot_check:
        lines.append(f"Spot check of {scoring.spot_check.rows:,}: {scoring.spot_check}.")
    plain = "rows federated_rows run route calls customers skipped cost saved threshold tolerance predicted drift"
    fields = {name: getattr(scoring, name) for name in plain.split()} | {
        "batch": scoring.number,
        "hit_rate": _rate(scoring.hit_rate),
        "spot_check": _rate(scoring.spot_check),
        "warnings": scoring.warnings,
        "notes": scoring.notes,
    }
    return Outcome("\n".join(lines), fields, scoring.warnings + scoring.notes)


def preview(rows: int, curve: pd.DataFrame, route: str, chosen: Forecast, price: float, notes: list[str]) -> Outcome:
    points = _records(curve)
    gate = [point for point in points if point["route"] == "gate"][1:-1]
    step = len(gate) // _GATE_LINES or 1
    shown = sorted(points[:3] + gate[step - 1 :: step], key=lambda point: point["calls"])
    lines = [
        [point["route"], f"{point['calls']:,}", f"{point['cost']:,.2f}"]
        + ["-" if point[name] is None else f"{point[name]:.1%}" for name in ("hit_rate", "accuracy", "positives_found")]
        for point in shown
    ]
    lines = [["route", "calls", "cost", "hit rate", "accuracy", "positives found"], *lines]
    outlook = f" at a hit rate of {chosen.hit_rate}" if chosen.hit_rate.rows else ""
    text = table(lines if price else [[*line[:2], *line[3:]] for line in lines])
    text += f"\n\nNo guest was contacted. As asked, the route '{route}' would make {chosen.calls:,} calls{outlook}."
    asked = {"route": route, "calls": chosen.calls, "cost": chosen.calls * price, "hit_rate": _rate(chosen.hit_rate)}
    return Outcome(text, {"rows": rows, "federated_rows": 0, "forecast": asked, "tradeoff": points}, notes)


def explanations(explained: list[Explanation]) -> Outcome:
    texts = []
    for one in explained:
        unit = f"log-odds of {one.target} against {one.rival}" if one.target else "amount"
        lines = [[part.name, part.value, f"{part.amount:+.4g}"] for part in one.contributions]
        lines = [["", "value", unit], ["A typical customer", "", f"{one.base:.4g}"], *lines]
        answer = f"{one.prediction} (probability {one.probability:.3f})" if one.target else f"{one.prediction:.6g}"
        texts.append(f"{one.id}: {answer}, {one.source}\n" + table([*lines, ["Total", "", f"{one.score:.4g}"]]))
    notes = list({one.note for one in explained if one.note})
    return Outcome("\n\n".join(texts), {"explanations": [asdict(one) for one in explained]}, notes)


def scorecard(card: pd.DataFrame, importance: dict[str, float]) -> Outcome:
    effect = card["effect"].mask(card["effect"].abs() < _ROUNDING_ERROR * card["effect"].abs().max(), 0.0)
    shown = card.assign(share=card["share"].map("{:.1%}".format), effect=effect.map("{:+.3g}".format))
    shares = table(
        [["party", "share of the signal"], *([party, f"{share:.1%}"] for party, share in importance.items())]
    )
    text = (
        f"Your features in the {card.attrs['model']} model:\n{_table(shown)}" if len(card) else "You have no features."
    )
    return Outcome(f"{text}\n\n{shares}", {"scorecard": _records(card), "importance": importance})


def profile(traits: pd.DataFrame, top: float) -> Outcome:
    percent = "{:.0%}".format
    shown = traits.assign(
        top=traits["top"].map(percent), all=traits["all"].map(percent), lift=traits["lift"].map("{:.1f}x".format)
    )
    text = f"The top {top:.0%} against all:\n{_table(shown)}" if len(traits) else "No feature of yours marks the top."
    return Outcome(text, {"profile": _records(traits)})


def _listed(counts: dict[str, int], word: str) -> str:
    return ", ".join(f"{count:,} {word} {name!r}" for name, count in counts.items())


def _rate(rate: Rate | None) -> dict[str, float] | None:
    return {"value": rate.value, "low": rate.low, "high": rate.high, "rows": rate.rows} if rate and rate.rows else None


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """JSON has no NaN."""
    return [
        {str(name): None if isinstance(cell, float) and isnan(cell) else cell for name, cell in row.items()}
        for row in frame.to_dict("records")
    ]


def _table(frame: pd.DataFrame) -> str:
    return table([list(frame.columns), *frame.astype(str).to_numpy().tolist()])
