"""`vfl pca`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from vfl.cli.verb import Outcome, Verbs, announce, project_verb, table

if TYPE_CHECKING:
    from vfl.features.spectra import Comparison
    from vfl.project import Project


def add_to(verbs: Verbs) -> None:
    parser = project_verb(verbs, "pca", "find the joint principal components of all parties' numbers", _run)
    add = parser.add_argument
    add(
        "--method",
        choices=["exact", "server", "peers"],
        default="exact",
        help="server and peers are Cheung and Yu's approximation, and need the guests' components permission",
    )
    add("--components", metavar="K", type=int, help="default: all for exact, otherwise enough for 90%% at each party")
    add("--protection", choices=["paillier", "shares"], help="for exact; default: shares if there is a collaborator")
    add("--compare", action="store_true", help="also compare exact PCA with the paper's method and its baselines")
    add("--label-wise", action="store_true", help="also try the paper's label-wise variant on your own columns")


def _run(project: Project, args: argparse.Namespace) -> Outcome:
    if not project.has_pca(args.method):
        announce(project.estimate_pca(args.method, args.protection))
    pca = project.pca(method=args.method, components=args.components, protection=args.protection)
    ratio = pca.explained_variance_ratio
    rows = [
        [str(place + 1), f"{ratio[place]:.1%}", f"{total:.1%}", *(f"{own[place]:.0%}" for own in pca.shares.values())]
        for place, total in enumerate(ratio.cumsum())
    ]
    tables = [table([["component", "variance", "so far", *pca.shares], *rows])]
    fields: dict[str, Any] = {
        "explained_variance_ratio": ratio.tolist(),
        "method": pca.method,
        "shares": {party: shares.tolist() for party, shares in pca.shares.items()},
        "notes": pca.notes,
    }
    comparisons = {}
    if args.compare:
        comparisons["comparison"] = project.compare_pca(components=args.components, protection=args.protection)
    if args.label_wise:
        comparisons["label_wise"] = project.label_wise_pca(components=args.components)
    for name, comparison in comparisons.items():
        fields[name] = _figures(comparison)
        lines = [[one["method"], f"{one['variance']:.1%}", f"{one['bias']:.1%}"] for one in fields[name]]
        title = f"{name.replace('_', '-')}, {len(comparison.unsplit)} components"
        tables.append(table([[title, "variance", "bias"], *lines]))
    return Outcome("\n\n".join(tables), fields, pca.notes)


def _figures(comparison: Comparison) -> list[dict[str, Any]]:
    return [
        {"method": title, "variance": float(curve[-1]), "bias": comparison.bias(curve)}
        for title, curve in comparison.curves.items()
    ]
