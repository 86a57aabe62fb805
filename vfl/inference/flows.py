"""The four columns of the paper's Sankey diagram (Tian et al. 2022, section 4.4.2). Every flow counts customers."""

from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from vfl.inference.customers import Known
from vfl.inference.decision import Decision
from vfl.inference.nearest import Scene

VERDICTS = ("Local is enough", "Needs the guests")


@dataclass(frozen=True)
class Flows:
    """The columns: the nearest known customer's case, that customer's cluster, the own cluster, and the verdict."""

    columns: list[list[str]]
    counts: list[np.ndarray]  # Between each column and the next: source × target × verdict.


def trace(scene: Scene, asked: np.ndarray, decision: Decision, classes: tuple[str, ...]) -> Flows:
    cases, names = _cases(scene.known, decision, classes)
    (theirs, own), nearest = scene.clusters, scene.nearest
    columns = [
        names,
        [f"Group {chr(ord('A') + number)}" for number in range(theirs.max() + 1)],
        [f"Group {number + 1}" for number in range(own.max(initial=0) + 1)],
        list(VERDICTS),
    ]
    verdicts = asked.astype(np.intp)
    counts = []
    for (source, sources), (target, targets) in pairwise(
        zip([cases[nearest], theirs[nearest], own, verdicts], columns, strict=True)
    ):
        shape = len(sources), len(targets), len(VERDICTS)
        cells = np.ravel_multi_index((source, target, verdicts), shape)
        counts.append(np.bincount(cells, minlength=np.prod(shape)).reshape(shape))
    return Flows(columns, counts)


def _cases(known: Known, decision: Decision, classes: tuple[str, ...]) -> tuple[np.ndarray, list[str]]:
    """With two classes, the eight combinations of label, local and federated answer; otherwise who was right."""
    local, federated = decision.answers(known.local), decision.answers(known.federated)
    if len(classes) == 2:
        names = [" · ".join(case) for case in product(classes, repeat=3)]
        return 4 * known.labels.astype(np.intp) + 2 * local + federated, names
    wrong = 2 * ~decision.agree(local, known.labels) + ~decision.agree(federated, known.labels)
    return wrong, ["Both right", "Only local right", "Only federated right", "Both wrong"]
