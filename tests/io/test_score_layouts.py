"""One set of comparisons, in each layout that other tools write."""

import gzip
import io
import itertools
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from facefuse.errors import FacefuseError
from facefuse.io import limits
from facefuse.io.comparisons import ScoreOptions
from facefuse.io.scores import read_scores
from tests.support import cli, json_lines, refusal, results


def all_against_all(people=8, each=3, seed=0):
    """Cosines between all samples, each with itself too."""
    rng = np.random.default_rng(seed)
    person = np.repeat(np.arange(people), each)
    vectors = rng.normal(size=(people, 6))[person] + rng.normal(size=(len(person), 6))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    a, b = np.indices((len(person), len(person))).reshape(2, -1)
    names = np.array([f"p{who}_{index % each}" for index, who in enumerate(person)])
    columns = {"a": names[a], "b": names[b], "i": a, "j": b, "claimed": person[a], "real": person[b]}
    return pd.DataFrame(columns).assign(
        label=(person[a] == person[b]).astype(int), score=(vectors @ vectors.T).round(5).ravel()
    )


ALL = all_against_all()
PAIRS = ALL[ALL["a"] != ALL["b"]]


def write(rows, columns, name="s.txt", header=False, sep=" "):
    rows[columns.split()].to_csv(name, sep=sep, header=header, index=False)
    return Path(name)


def matrix(ids, rows=ALL):
    square = rows["score"].to_numpy().reshape(24, 24)
    return pd.DataFrame(square, rows[ids][:24].to_numpy(), rows[ids][:24].to_numpy())


def assert_reads(path, rows=PAIRS, **options):
    comparisons = read_scores(path, ScoreOptions(**options))
    for label in 0, 1:
        found = comparisons.scores[comparisons.genuine == label]
        np.testing.assert_allclose(np.sort(found), np.sort(rows["score"][rows["label"] == label]), atol=1e-6)


@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("order", [" ".join(order) for order in itertools.permutations(["a b", "label", "score"])])
@pytest.mark.parametrize("ids", ["a b", "i j"])
def test_labelled_pairs_in_any_order(order, ids, header):
    assert_reads(write(ALL, order.replace("a b", ids), header=header))


@pytest.mark.parametrize("columns", ["a b label score", "score label", "label score"])
@pytest.mark.parametrize(
    "words", ["1 -1", "1.0 0.0", "True False", "target non-target", "GENUINE Imposter", "same diff", "Y N", "tgt imp"]
)
def test_labels_in_any_usual_spelling(words, columns):
    rows = PAIRS.sort_values("label")
    assert_reads(write(rows.assign(label=np.where(rows["label"], *words.split())), columns))


@pytest.mark.parametrize("columns", ["a b label score", "a b score label", "score label", "claimed real j score"])
def test_whole_numbers_for_scores(columns):
    rows = PAIRS.assign(score=(100 * PAIRS["score"]).round().astype(int))
    assert_reads(write(rows, columns), rows)


def test_a_header_says_which_of_several_columns_is_the_label():
    rows = ALL.assign(prediction=(ALL["score"] > 0).astype(int)).rename(columns={"a": "gallery", "b": "probe"})
    rows.to_csv("s.csv", columns=["probe", "gallery", "prediction", "label", "score"])
    assert_reads(Path("s.csv"))
    assert "--columns" in refusal("metrics", write(rows, "probe gallery prediction score", header=True))


@pytest.mark.parametrize(("words", "genuine"), [("ja nein", "ja"), ("1 2", "1")])
def test_unknown_labels_are_a_doubt_that_an_option_settles(words, genuine):
    path = write(ALL.assign(label=np.where(ALL["label"], *words.split())), "a b label score")
    assert "--columns" in refusal("metrics", path)
    assert_reads(path, columns=f"model,probe,label={genuine},score")


def test_columns_that_could_be_read_in_two_ways():
    assert "--columns" in refusal("metrics", write(ALL.assign(other=ALL["score"] / 2), "a b other score"))
    assert "--columns" in refusal("metrics", write(ALL.assign(fold=ALL.index % 10), "a b fold score"))
    inverted = write(ALL.assign(is_impostor=1 - ALL["label"]), "a b is_impostor score", header=True)
    assert "--columns" in refusal("metrics", inverted)
    assert_reads(inverted, columns="model,probe,label=0,score")
    assert "has 4" in refusal("metrics", inverted, "--columns", "label,score")


@pytest.mark.parametrize("line", [3, 400])
def test_a_mistyped_label_names_its_line(line):
    rows = ALL.astype({"label": str})
    rows.loc[line - 1, "label"] = "l"
    assert f"line {line}: the label 'l'" in refusal("metrics", write(rows, "a b label score"))


@pytest.mark.parametrize(("people", "probes"), [(2, 2), (2, 9), (6, 1), (6, 2), (6, 3)])
@pytest.mark.parametrize("columns", ["claimed real probe score", "claimed claimed real probe score"])
def test_bobs_ids_may_be_zeros_and_ones(people, probes, columns):
    real, probe, claimed = np.indices((people, probes, people)).reshape(3, -1)
    rows = pd.DataFrame({"claimed": claimed, "real": real, "probe": probe, "label": claimed == real})
    rows["score"] = np.random.default_rng(0).normal(size=len(rows))
    assert_reads(write(rows, columns), rows)


@pytest.mark.parametrize("columns", ["claimed a real b score", "claimed real b score", "a b label score"])
def test_self_comparisons_in_a_list(columns):
    path = write(ALL.assign(claimed="s" + ALL["claimed"].astype(str), real="s" + ALL["real"].astype(str)), columns)
    assert_reads(path)
    assert "left out 24 comparisons of a sample with itself" in cli("metrics", path).stderr
    assert_reads(path, ALL, keep_self=True)


def test_self_comparisons_in_two_lists():
    assert_reads((write(ALL[ALL["label"] == 1], "a b score"), write(ALL[ALL["label"] == 0], "a b score", "i.txt")))


def test_equal_ids_that_are_not_one_sample():
    assert_reads(write(PAIRS, "claimed real label score"))
    enrolled = PAIRS[(PAIRS["i"] % 3 == 0) & (PAIRS["j"] % 3 > 0)]
    assert_reads(write(enrolled.assign(j=pd.factorize(enrolled["j"])[0]), "claimed j label score"), enrolled)


def test_a_symmetric_matrix_loses_its_diagonal():
    matrix("real").to_csv("cosines.csv")
    assert_reads(Path("cosines.csv"))
    (1 - matrix("real")).to_csv("distances.csv")
    assert_reads(Path("distances.csv"), PAIRS.assign(score=PAIRS["score"] - 1), distance=True)
    (matrix("real") + np.diag(np.linspace(-1, 1, 24))).to_csv("products.csv")
    assert_reads(Path("products.csv"))
    matrix("real").where(np.tri(24, dtype=bool)).to_csv("triangle.csv")
    assert_reads(Path("triangle.csv"))


def test_a_gallery_that_is_among_the_probes():
    (matrix("real") + np.diag(np.linspace(-1, 1, 24))).iloc[:, :12].to_csv("m.csv")
    assert_reads(Path("m.csv"), PAIRS[PAIRS["j"] < 12])


def test_a_perfect_diagonal_without_symmetry():
    noise = np.random.default_rng(0).uniform(0, 0.1, (24, 24)) * (1 - np.eye(24))
    (matrix("real") - noise).to_csv("people.csv")
    assert read_scores(Path("people.csv")).genuine.sum() == 48
    (matrix("b") - noise).to_csv("samples.csv")
    assert "--keep-self" in refusal("metrics", "samples.csv")
    (matrix("b") - noise + 50 * np.eye(24)).to_csv("saturated.csv")
    assert read_scores(Path("saturated.csv")).genuine.sum() == 24


def test_labels_are_never_taken_for_scores():
    assert "no column of scores" in refusal("metrics", write(PAIRS, "a b label", header=True))


def test_a_matrix_of_samples_needs_a_key():
    matrix("b").to_csv("m.csv")
    assert "--key" in refusal("metrics", "m.csv")
    assert_reads(Path("m.csv"), key=write(ALL[:24], "b real", "people.txt"))
    assert_reads(Path("m.csv"), key=write(ALL, "label a b", "trials.txt"))
    assert "no person for" in refusal("metrics", "m.csv", "--key", write(ALL[:20], "b real", "people.txt"))


@pytest.mark.parametrize("ids", ["real", "b"])
def test_the_diagonal_of_two_sessions_is_genuine_and_stays_so_when_fused(ids):
    square = matrix(ids) + np.random.default_rng(0).normal(0, 0.1, (24, 24))
    square.to_csv("m.csv")
    assert len(read_scores(Path("m.csv")).scores) == 24 * 24
    cli("fuse-scores", "m.csv", "--test", "m.csv", "--method", "score-sum", "-o", "out")
    assert len(read_scores(Path("out/scores/score-sum-probe.csv")).scores) == 24 * 24


def test_attacks_are_neither_genuine_nor_impostors():
    attacks = PAIRS[PAIRS["label"] == 1].assign(probe_attack_type="mask", score=-0.5)
    names = {"claimed": "bio_ref_subject", "real": "probe_subject", "b": "probe_key"}
    pd.concat([PAIRS, attacks]).rename(columns=names).to_csv("vuln.csv", index=False)
    assert_reads(Path("vuln.csv"))
    assert "left out 48 presentation attacks" in cli("metrics", "vuln.csv").stderr
    assert_reads(write(pd.concat([PAIRS, attacks.assign(real="attack/print")]), "claimed real b score"))
    assert_reads(write(pd.concat([PAIRS, attacks.assign(label="spoof")]), "a b label score"))


@pytest.mark.parametrize(("mean", "spread", "count"), [(15, 5, 2000), (0, 8, 100_000), (300, 100, 500), (8, 2, 30)])
def test_a_histogram_is_never_taken_for_scores(mean, spread, count):
    rng = np.random.default_rng(0)
    impostor = np.abs(rng.normal(mean, spread, count)).astype(int)
    np.savetxt("g.txt", rng.normal(mean + 5 * spread, spread, 100), "%d")
    np.savetxt("counts.txt", np.bincount(impostor), "%d")
    np.savetxt("scores.txt", impostor, "%d")
    lists = "metrics", "--genuine", "g.txt", "--impostor"
    assert "--histogram" in refusal(*lists, "counts.txt")
    assert json_lines(*lists, "counts.txt", "--histogram") == json_lines(*lists, "scores.txt")
    assert json_lines(*lists, "counts.txt", "--no-histogram")[0]["impostor"] == impostor.max() + 1


@pytest.mark.parametrize("key", ["a b label", "label a b", "label b a"])
def test_scores_with_a_key(key):
    scores = write(ALL.sample(frac=1, random_state=0), "a b score")
    assert "--key" in refusal("metrics", scores)
    assert_reads(scores, key=write(PAIRS, key, "key.txt"))
    assert_reads(write(PAIRS, "score"), key=Path("key.txt"))


def test_a_trial_with_no_score_has_failed():
    (summary,) = json_lines("metrics", write(PAIRS[5:], "a b score"), "--key", write(PAIRS, "a b label", "key.txt"))
    assert (summary["failed"], summary["failed_genuine"]) == (5, 2)


def test_labelled_pairs_are_fused_with_other_people_in_each_half():
    write(ALL, "a b label score", "one.txt")
    write(all_against_all(seed=1).sample(frac=1, random_state=0), "label a b score", "two.txt")
    cli("fuse-scores", "one.txt", "two.txt", "-o", "out")
    halves = [pd.read_csv(f"out/scores/score-sum-{part}.csv")["probe_template_id"].str[:2] for part in ("dev", "probe")]
    assert [sorted(set(half)) for half in halves] == [["p0", "p1", "p2", "p3"], ["p4", "p5", "p6", "p7"]]
    (again,) = json_lines("metrics", "out/scores/score-sum-probe.csv")
    assert (again["genuine"], again["eer"]) == (24, pytest.approx(results("out")["eer"]["score-sum"]))


def bee(name, kind, cells, first="S2"):
    header = (
        f"{first}\nt.xml\nq.xml\nM{kind} 24 24 ".encode() + np.array(0x12345678, f"{cells.dtype.str[0]}u4").tobytes()
    )
    Path(name).write_bytes(header + b"\n" + cells.tobytes())
    return Path(name)


def bee_mask():
    return bee("mask.mtx", "B", np.select([ALL["a"] == ALL["b"], ALL["label"] == 1], [0, 0xFF], 0x7F).astype("u1"))


def test_bee_matrices():
    scores, mask = ALL["score"].to_numpy(), bee_mask()
    assert_reads(bee("s.mtx", "F", scores.astype(">f4")), key=mask)
    assert_reads(bee("s.mtx", "F", (-scores).astype("<f4"), "D2"), key=mask)
    assert "--key" in refusal("metrics", "s.mtx")
    assert "cut short" in refusal("metrics", bee("s.mtx", "F", scores[:-1].astype("<f4")), "--key", mask)


def packed(*names):
    with tarfile.open("s.tar.gz", "w:gz") as archive:
        for name in names:
            member = tarfile.TarInfo(name)
            member.size = Path("s.txt").stat().st_size
            archive.addfile(member, io.BytesIO(Path("s.txt").read_bytes()))
    return Path("s.tar.gz")


def test_packed_files(monkeypatch):
    Path("s.gz").write_bytes(gzip.compress(write(PAIRS, "a b label score").read_bytes()))
    assert_reads(Path("s.gz"))
    assert "holds dev, eval" in refusal("metrics", packed("dev", "eval"))
    assert_reads(packed("._dev", "dev"))
    Path("cut.gz").write_bytes(Path("s.gz").read_bytes()[:-20])
    assert "cut short" in refusal("metrics", "cut.gz")
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1000)
    assert "limit of 1,000" in refusal("metrics", "s.tar.gz")


@pytest.mark.parametrize("layout", ["pairs", "key", "matrix", "bee", "tar"])
def test_a_mutated_file_is_read_or_refused(layout):
    path, key = write(ALL[:80], "a b label score"), None
    if layout == "key":
        path, key = write(ALL[:80], "a b score"), write(ALL[:80], "a b label", "key.txt")
    elif layout == "matrix":
        matrix("real").iloc[:6, :6].to_csv(path)
    elif layout == "bee":
        path, key = bee("s.mtx", "F", ALL["score"].to_numpy("<f4")), bee_mask()
    elif layout == "tar":
        path = packed("dev")
    rng, originals = np.random.default_rng(0), {each: each.read_bytes() for each in (path, key) if each}
    for _ in range(30):
        for each, data in originals.items():
            start = int(rng.integers(min(len(data), rng.choice([40, 4000]))))
            noise = bytes(rng.choice(list(b'01 ,\n\t"-.ex\0'), rng.integers(3)).tolist())
            each.write_bytes(data[:start] + noise + data[start + rng.choice([0, 1, 9, len(data)]) :])
        try:
            assert read_scores(path, ScoreOptions(key=key)).genuine.any()
        except FacefuseError as error:
            assert any(each.name in str(error) for each in originals)
