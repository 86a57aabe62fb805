"""Charts of how a run does on the customers held back, for each kind of label."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from vfl.models import curves
from vfl.project import Project
from vfl.project.state import Run
from vfl.ui import charts, frame, palette, session, text

_TITLES = dict(zip(("local", "federated"), charts.MODEL_SCALE["domain"], strict=True))
_HEIGHT = 285
_TOP_SHARE = 0.2
_POINTS_DRAWN = 800
_CLASSES_DRAWN = 12
_LETTERS_ACROSS = 45
_SHARE = {"format": ".0%"}


def show(project: Project, run: Run) -> None:
    label, tables = project.dataset.label, session.kept("curves", run.token, lambda: _tables(project, run))
    if label.kind == "binary":
        _binary(tables, text.shorten(label.classes[1], 16))
    else:
        (_classes if label.classes else _numbers)(tables)


def _tables(project: Project, run: Run) -> dict[str, pd.DataFrame]:
    label, scores = project.dataset.label, project.validation_scores(run.number)
    models = list(_TITLES)[: 2 if run.federated else 1]
    if label.kind == "binary":
        return _binary_tables(scores, models, label.classes[1])
    return _class_tables(scores, models, label.classes) if label.classes else _number_tables(scores, models)


def _for_each(models: list[str], curve: Callable[[str], pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([curve(model).assign(Model=_TITLES[model]) for model in models], ignore_index=True)


def _binary_tables(scores: pd.DataFrame, models: list[str], positive: str) -> dict[str, pd.DataFrame]:
    labels = (scores["label"] == positive).to_numpy(np.float64)
    return {
        "roc": _for_each(models, lambda model: curves.roc(labels, scores[model].to_numpy())),
        "gains": _for_each(models, lambda model: curves.gains(labels, scores[model].to_numpy())),
        "calibration": _for_each(models, lambda model: curves.calibration(labels, scores[model].to_numpy())),
    }


def _binary(tables: dict[str, pd.DataFrame], positive: str) -> None:
    gains, roc, calibration = st.columns(3, border=True)
    best = tables["gains"][tables["gains"]["Model"] == tables["gains"]["Model"].iloc[-1]]
    found = text.percent(float(np.interp(_TOP_SHARE, best["x"], best["y"])))
    with gains:
        frame.section("Gains", f"The top {_TOP_SHARE:.0%} by score hold {found} of all “{positive}”.")
        _lines(tables["gains"], "Customers, highest score first", f"“{positive}” found", _SHARE, _SHARE)
    with roc:
        frame.section("ROC curve", "Nearer the top left is better.")
        _lines(tables["roc"], "False alarms", f"“{positive}” found", _SHARE, _SHARE)
    with calibration:
        frame.section("Calibration", "On the diagonal, probabilities come true.")
        _lines(tables["calibration"], "Predicted probability", "Share that happened", _SHARE, _SHARE, points=True)


def _number_tables(scores: pd.DataFrame, models: list[str]) -> dict[str, pd.DataFrame]:
    labels = scores["label"].to_numpy(np.float64)
    errors = {model: scores[model].to_numpy() - labels for model in models}
    widest = float(np.quantile(np.abs(errors["local"]), 0.98))
    drawn = scores.iloc[:_POINTS_DRAWN]
    return {
        "rows": _for_each(models[-1:], lambda model: pd.DataFrame({"x": drawn[model], "y": drawn["label"]})),
        "misses": _for_each(models, lambda model: curves.misses(errors[model], widest)),
        "calibration": _for_each(models, lambda model: curves.calibration(labels, scores[model].to_numpy())),
    }


def _numbers(tables: dict[str, pd.DataFrame]) -> None:
    rows, misses, calibration = st.columns(3, border=True)
    with rows:
        frame.section("Predicted against actual", "Each dot is a customer.")
        _lines(tables["rows"], "Predicted", "Actual", {}, {}, mark={"type": "circle", "size": 18, "opacity": 0.45})
    with misses:
        frame.section("Size of the misses", "Nearer the top left is better.")
        _lines(tables["misses"], "Distance from the truth", "Customers within it", {}, _SHARE, diagonal=False)
    with calibration:
        frame.section("Calibration", "On the diagonal, averages come true.")
        _lines(tables["calibration"], "Average predicted", "Average actual", {}, {}, points=True)


def _class_tables(scores: pd.DataFrame, models: list[str], classes: tuple[str, ...]) -> dict[str, pd.DataFrame]:
    labels = pd.Index(classes).get_indexer(pd.Index(scores["label"]))
    sizes = np.bincount(labels, minlength=len(classes))
    drawn = np.sort(np.argsort(-sizes, kind="stable")[: min(_CLASSES_DRAWN, np.count_nonzero(sizes))])
    names, shares = np.array(classes)[drawn], {}
    for model in models:
        predicted = scores[[f"{model}: {one}" for one in classes]].to_numpy().argmax(axis=1)
        shares[model] = curves.confusion(labels, predicted, len(classes))[np.ix_(drawn, drawn)] / sizes[drawn, None]
    cells = {"Actual": names.repeat(len(names)), "Predicted": np.tile(names, len(names))}
    return {
        "right": _for_each(models, lambda model: pd.DataFrame({"Class": names, "Right": shares[model].diagonal()})),
        "confusion": pd.DataFrame(cells | {"Share": shares[models[-1]].ravel()}),
    }


def _classes(tables: dict[str, pd.DataFrame]) -> None:
    right, confusion = st.columns(2, border=True)
    n_classes = tables["right"]["Class"].nunique()
    height = max(_HEIGHT, 34 * n_classes + 150)
    which = f" The {_CLASSES_DRAWN} commonest are shown." if n_classes == _CLASSES_DRAWN else ""
    with right:
        frame.section("Accuracy by class", f"How often each class is recognised.{which}")
        encoding = {
            "y": charts.rows("Class"),
            "yOffset": {"field": "Model", "sort": None},
            "x": charts.amount("Right", title="Recognised", axis=_SHARE, scale={"domain": [0, 1]}),
            "color": _model_colour(tables["right"]),
            "tooltip": [{"field": "Class"}, {"field": "Model"}, charts.amount("Right", format=".1%")],
        }
        charts.show({"data": {"values": tables["right"]}, "mark": "bar", "encoding": encoding}, height=height)
    with confusion:
        frame.section("What is mistaken for what", "Each row is a true class. The diagonal is right.")
        share = charts.amount("Share", format=".0%")
        shade = charts.amount("Share", scale={"domain": [0, 1], "range": [0.05, 1]}, legend=None)
        ink = {"condition": {"test": "datum.Share > 0.5", "value": "white"}, "value": charts.ink()}
        fits = n_classes * tables["right"]["Class"].str.len().max() <= _LETTERS_ACROSS
        every_name = {"labelAngle": 0 if fits else -40, "labelOverlap": False, "labelLimit": 110}
        spec = {
            "data": {"values": tables["confusion"]},
            "encoding": {
                "y": charts.rows("Actual") | {"title": "Actual"},
                "x": {"field": "Predicted", "sort": None, "axis": every_name},
                "tooltip": [{"field": "Actual"}, {"field": "Predicted"}, share],
            },
            "layer": [
                {"mark": {"type": "rect", "color": palette.FEDERATED}, "encoding": {"opacity": shade}},
                {
                    "mark": {"type": "text", "fontSize": 13 if n_classes < 8 else 10},
                    "encoding": {"text": share, "color": ink},
                },
            ],
        }
        charts.show(spec, height=height)


def _model_colour(table: pd.DataFrame) -> charts.Spec:
    return {"field": "Model", "scale": charts.MODEL_SCALE, "legend": {"values": table["Model"].unique().tolist()}}


def _lines(
    table: pd.DataFrame,
    x_title: str,
    y_title: str,
    x_axis: charts.Spec,
    y_axis: charts.Spec,
    *,
    points: bool = False,
    diagonal: bool = True,
    mark: charts.Spec | None = None,
) -> None:
    scale = {"zero": False}
    encoding: dict[str, Any] = {
        "x": charts.amount("x", title=x_title, axis=x_axis, scale=scale),
        "y": charts.amount("y", title=y_title, axis=y_axis, scale=scale),
        "color": _model_colour(table),
        "tooltip": [
            {"field": "Model"},
            charts.amount("x", title=x_title, format=x_axis.get("format", ",.4~r")),
            charts.amount("y", title=y_title, format=y_axis.get("format", ",.4~r")),
        ],
    }
    layers: list[charts.Spec] = [{"mark": mark or {"type": "line", "point": points}, "encoding": encoding}]
    if diagonal:
        low, high = ({"datum": float(end)} for end in (table[["x", "y"]].min().min(), table[["x", "y"]].max().max()))
        ends = {"x": low, "y": low, "x2": high, "y2": high}
        layers.append({"data": {"values": [{"one": 1}]}, "mark": charts.REFERENCE, "encoding": ends})
    charts.show({"data": {"values": table}, "layer": layers}, height=_HEIGHT)
