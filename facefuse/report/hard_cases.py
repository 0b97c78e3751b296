"""Who fails: the worst comparisons and the hardest people, by name and in pictures."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from facefuse.evaluation.hard_cases import HardPerson, ScoredPairs, hardest_people, worst_genuine, worst_impostors
from facefuse.evaluation.missing import INTACT
from facefuse.report.canvas import Plot
from facefuse.report.evidence import Evidence
from facefuse.report.face_selection import Faces
from facefuse.report.numbers import percent
from facefuse.report.table_files import Table

_IN_FILES, _ON_PAGE = 10, 4


def hard_case_parts(evidence: Evidence, faces: Faces | None) -> Iterator[Table | Plot]:
    """Of the best method that gives scores."""
    if not evidence.scored:
        return
    method, evaluation, dataset = evidence.scored[0], evidence.top.evaluation, evidence.study.dataset
    worst = {
        "genuine": worst_genuine(evaluation.genuine[method], _IN_FILES),
        "impostor": worst_impostors(evaluation.impostor[method], dataset.labels, _IN_FILES),
    }
    people = []
    if not np.isnan(evidence.top.mean("frr", method)):
        people = hardest_people(evidence.top.counts(method), _IN_FILES)
    yield _comparisons_table(evidence, method, worst)
    if faces:
        yield _pictures(evidence, faces, worst, people)
    if people:
        yield _people_table(evidence, method, people)


def _comparisons_table(evidence: Evidence, method: str, worst: dict[str, ScoredPairs]) -> Table:
    dataset, records, rows = evidence.study.dataset, [], []
    for kind, pairs in worst.items():
        for rank, (score, threshold, probe, reference, repeat) in enumerate(zip(*pairs, strict=True)):
            scan, subject, claimed = dataset.ids[probe], dataset.subjects[probe], dataset.subjects[reference]
            taken_for = _taken_for(evidence, method, probe) if kind == "genuine" else ""
            records.append([kind, scan, subject, dataset.ids[reference], claimed, repeat, score, threshold, taken_for])
            if rank < _ON_PAGE:
                scores = ["" if np.isnan(each) else f"{each:.3f}".replace("-", "−") for each in (score, threshold)]
                rows.append([kind, f"{subject}\n{scan}", claimed, taken_for, *scores])
    columns = ["kind", "probe", "subject", "reference", "claimed", "repeat", "score", "threshold", "taken_for"]
    return Table(
        "confusions",
        f"The worst comparisons of {method}{evidence.at_top}",
        "The lowest genuine scores and the highest impostor scores in any repeat. A score above the threshold is "
        "accepted. If a probe's best match was ever wrong, 'taken for' names the person who most often ranked first.",
        ["kind", "probe", "claimed", "taken for", "score", "threshold"],
        rows,
        pd.DataFrame(records, columns=columns),
        text_columns=4,
        wide=True,
    )


def _taken_for(evidence: Evidence, method: str, probe: int) -> str:
    by_repeat = evidence.top.evaluation.confusions[:, evidence.top.index[INTACT, method], probe]
    rivals = Counter(by_repeat[by_repeat >= 0].tolist())
    return evidence.study.dataset.people[rivals.most_common(1)[0][0]] if rivals else ""


def _people_table(evidence: Evidence, method: str, people: list[HardPerson]) -> Table:
    names = evidence.study.dataset.people
    records = [(names[person], frr, far) for person, frr, far in people]
    return Table(
        "hardest-people",
        f"The hardest people for {method}",
        "In %, by the sum of the two rates at the threshold. A person's FAR counts the impostor comparisons with them "
        "on either side.",
        ["subject", "FRR", "FAR"],
        [[name, percent(frr), percent(far, 2)] for name, frr, far in records],
        pd.DataFrame(records, columns=["subject", "frr", "far"]),
    )


def _pictures(evidence: Evidence, faces: Faces, worst: dict[str, ScoredPairs], people: list[HardPerson]) -> Plot:
    tiles = []
    for kind, pairs in worst.items():
        for probe, reference in zip(pairs.probes[:_ON_PAGE], pairs.references, strict=False):
            tiles += [faces.tile(probe, f"{kind} probe"), faces.tile(reference, "enrolled")]
    caption = "The comparisons of the table: each probe, and then an enrolled scan of the person claimed."
    if people:
        tiles += (faces.tile(faces.best_of(each.person), "hard person") for each in people[:_ON_PAGE])
        caption += " Last come the hardest people."
    return Plot("confusions", "Their faces", caption, faces.sheet(tiles, columns=4))
