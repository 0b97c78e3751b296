"""From the names in `methods` to the rows of the results."""

import re
from collections.abc import Sequence
from functools import partial

from facefuse.config.schema import Config
from facefuse.errors import FacefuseError, suggest
from facefuse.evaluation.fitted import Row
from facefuse.fusion.feature import Single
from facefuse.fusion.registry import METHODS, Entry
from facefuse.fusion.tree import MOST_SETS

MEAN = "mean"
NAME = re.compile(r"\w[\w.-]*")


def single_rows(config: Config) -> list[Row]:
    """Each set alone: by PCA+LDA, by each matcher other than the cosine, and by PCA only."""
    sets = tuple(config.sets)
    reduced = tuple(name for name in sets if name not in config.extract.skip)

    def alone(index: int, matcher: str = "cosine") -> Entry:
        return Entry("single", "One set alone", partial(Single, index, matcher))

    others = [matcher for matcher in config.fusion.matchers if matcher != "cosine"]
    return [
        *(Row(name, alone(index), sets) for index, name in enumerate(sets)),
        *(
            Row(f"{name}-{matcher}", alone(index, matcher), sets)
            for index, name in enumerate(sets)
            for matcher in others
        ),
        *(Row(f"{name}-pca", alone(index), reduced, "pca") for index, name in enumerate(reduced)),
    ]


def fusion_rows(config: Config, chosen: Sequence[str] = ()) -> list[Row]:
    """A row for each of `chosen`, or else of the config's methods. Each is `[NAME=]METHOD[@SET+SET…]`, or `all`."""
    named = {spec.partition("=")[0].strip(): spec for spec in config.methods if "=" in spec}
    singles = {MEAN, *(row.name for row in single_rows(config))}
    rows: dict[str, Row] = {}
    for spec in chosen or config.methods:
        for each in METHODS if spec == "all" else [named.get(spec, spec)]:
            if each not in singles:
                row = _parse(each, config)
                if row.name in singles or rows.setdefault(row.name, row) != row:
                    raise FacefuseError(f"methods: two rows are named '{row.name}'. Rename one.")
    return list(rows.values())


def check_names(config: Config) -> None:
    """Check the settings that name a set or a method."""
    sets = config.sets
    if config.has_scans and not config.images:
        raise FacefuseError("images is empty. Name an image kind, or drop dataset.path to use the tables alone.")
    if len(sets) > MOST_SETS:
        raise FacefuseError(f"images and dataset.features give {len(sets)} feature sets. Use at most {MOST_SETS}.")
    names = [row.name.casefold() for row in single_rows(config)]
    for name in sets:
        if not NAME.fullmatch(name) or name in (*METHODS, MEAN, "all") or names.count(name.casefold()) > 1:
            raise FacefuseError(
                f"dataset.features: '{name}' cannot name a set. Use letters, digits, '_' and '-', "
                "and a name that no method or other set has."
            )
    rows = [row.name for row in (*single_rows(config), *fusion_rows(config))]
    for key, values, choices in (
        ("extract.skip", config.extract.skip, sets),
        ("missing.target", {config.missing.target} - {"ri"}, sets),
        ("report.reference", {config.report.reference} - {"ri"}, rows),
    ):
        for value in values:
            if value not in choices:
                raise FacefuseError(f"{key}: this run has no '{value}'. {suggest(value, choices)}")
    if (config.missing.regions or config.protocol.probe_ratio) and not config.has_scans:
        raise FacefuseError("missing.regions and protocol.probe_ratio need scans, and this dataset has only tables.")
    if config.missing.regions and not config.preprocess.find_face:
        raise FacefuseError("missing.regions needs to know where the face is. Set preprocess.register to true.")


def _parse(spec: str, config: Config) -> Row:
    name, _, rest = spec.replace(" ", "").rpartition("=")
    method, _, subset = rest.partition("@")
    if method.lower() not in METHODS:
        raise FacefuseError(
            f"'{method}' is not a fusion method. {suggest(method, METHODS)} 'facefuse methods' lists them."
        )
    if name and not NAME.fullmatch(name):
        raise FacefuseError(f"methods: '{name}' cannot name a row. Use letters, digits, '_' and '-'.")
    wanted = subset.split("+") if subset else config.sets
    for each in wanted:
        if each not in config.sets:
            raise FacefuseError(
                f"methods: '{spec}' names the set '{each}', which this run does not have. {suggest(each, config.sets)}"
            )
    entry = METHODS[method.lower()]
    sets = tuple(each for each in config.sets if each in wanted)
    return Row(name or method.lower() + rest[len(method) :], entry, sets, "sensor" if entry.merge else "lda")
