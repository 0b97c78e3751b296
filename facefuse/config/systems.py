"""From the names in a config to the systems that it compares, each of which is a row of the results."""

import re
from collections.abc import Sequence
from functools import partial

from facefuse.config.schema import Config
from facefuse.errors import FacefuseError, suggest
from facefuse.faces.descriptors import BUILT_IN_DESCRIPTORS
from facefuse.fusion.feature import Single
from facefuse.fusion.registry import METHODS, Entry
from facefuse.fusion.specification import FACE_MODEL, MOST_SETS, SystemSpec, TrainingSettings
from facefuse.geometry import hog

MEAN = "mean"
NAME = re.compile(r"\w[\w.-]*")


def training_settings(config: Config) -> TrainingSettings:
    """The part of a config that training needs."""
    extract, fusion = config.extract, config.fusion
    return TrainingSettings(
        extract.components,
        extract.shrinkage,
        extract.folds,
        tuple(extract.skip),
        tuple(fusion.matchers),
        fusion.normalization,
        fusion.cohort,
    )


def single_systems(config: Config) -> list[SystemSpec]:
    """Each set alone: by PCA+LDA, by each matcher other than the cosine, and by PCA only."""

    def alone(matcher: str = "cosine") -> Entry:
        return Entry("single", "One set alone", partial(Single, matcher))

    sets, others = config.sets, [matcher for matcher in config.fusion.matchers if matcher != "cosine"]
    return [
        *(SystemSpec(name, alone(), (name,)) for name in sets),
        *(SystemSpec(f"{name}-{matcher}", alone(matcher), (name,)) for name in sets for matcher in others),
        *(
            SystemSpec(f"{name}-pca", alone(), (name,), "pca")
            for name in sets
            if name not in (*config.extract.skip, *BUILT_IN_DESCRIPTORS)
        ),
    ]


def fusion_systems(config: Config, chosen: Sequence[str] = ()) -> list[SystemSpec]:
    """A system for each of `chosen`, or else of the config's methods. Each is `[NAME=]METHOD[@SET+SET…]`, or `all`.

    `shape` and `appearance` stand for all the sets of that kind. A method on a kind that the config lacks is left out.
    """
    named = {text.partition("=")[0].strip(): text for text in config.methods if "=" in text}
    singles = {MEAN, *(spec.name for spec in single_systems(config))}
    specs: dict[str, SystemSpec] = {}
    for text in chosen or config.methods:
        for each in METHODS if text == "all" else [named.get(text, text)]:
            if each not in singles:
                spec = _parse(each, config)
                if spec.sets and (spec.name in singles or specs.setdefault(spec.name, spec) != spec):
                    raise FacefuseError(f"methods: two rows are named '{spec.name}'. Rename one.")
    return list(specs.values())


def recommended_system(config: Config) -> SystemSpec:
    """What a model or a gallery compares by: the method named `best`, or else the last that gives scores."""
    specs = [spec for spec in fusion_systems(config) if not spec.entry.make().decides] or single_systems(config)[:1]
    return next((spec for spec in specs if spec.name == "best"), specs[-1])


def without_training(spec: SystemSpec, config: Config) -> SystemSpec | None:
    """What stands for the system when nobody trains, if anything can."""
    if spec.entry is METHODS["score-blend"] and FACE_MODEL in spec.sets:
        return SystemSpec(spec.name, Entry("single", "The face model alone", Single), (FACE_MODEL,))
    is_ready = spec.entry.level == "single" and spec.sets[0] in (FACE_MODEL, *config.extract.skip)
    return spec if is_ready or spec.name in hog.SETS else None


def refuse_cohort(config: Config) -> None:
    """For a config that is to make a model or a gallery, or to compare two scans."""
    if config.fusion.cohort:
        raise FacefuseError(
            "fusion.cohort works only in experiments: models and galleries give likelihood ratios, and hold no cohort. "
            "Remove it, or pass --set fusion.cohort=null. An experiment can still apply it to a trained model."
        )


def check_names(config: Config) -> None:
    """Check the settings that name a set or a method."""
    sets = config.sets
    if config.has_scans and not (config.images or config.descriptors or config.face_model):
        raise FacefuseError("images is empty. Name an image kind, or drop dataset.path to use the tables alone.")
    if config.descriptors and not config.has_scans:
        raise FacefuseError("descriptors need scans, and this dataset has only tables. Name scans in dataset.path.")
    if len(sets) > MOST_SETS:
        raise FacefuseError(
            f"images, descriptors and dataset.features give {len(sets)} feature sets. Use at most {MOST_SETS}."
        )
    names = [row.name.casefold() for row in single_systems(config)]
    for name in sets:
        is_reserved = name in (*METHODS, MEAN, "all") or (
            name in BUILT_IN_DESCRIPTORS and name in config.dataset.features
        )
        if not NAME.fullmatch(name) or is_reserved or names.count(name.casefold()) > 1:
            raise FacefuseError(
                f"dataset.features: '{name}' cannot name a set. Use letters, digits, '_' and '-', "
                "and a name that no method or other set has."
            )
    rows = [row.name for row in (*single_systems(config), *fusion_systems(config))]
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


def _parse(spec: str, config: Config) -> SystemSpec:
    name, _, rest = spec.replace(" ", "").rpartition("=")
    method, _, subset = rest.partition("@")
    if method.lower() not in METHODS:
        raise FacefuseError(
            f"'{method}' is not a fusion method. {suggest(method, METHODS)} 'facefuse methods' lists them."
        )
    if name and not NAME.fullmatch(name):
        raise FacefuseError(f"methods: '{name}' cannot name a row. Use letters, digits, '_' and '-'.")
    entry = METHODS[method.lower()]
    groups = _groups_of_sets(config, entry)
    wanted = [each for part in subset.split("+") for each in groups.get(part, [part])] if subset else groups[""]
    for each in wanted:
        if each not in config.sets:
            raise FacefuseError(
                f"methods: '{spec}' names the set '{each}', which this run does not have. {suggest(each, config.sets)}"
            )
    sets = tuple(each for each in config.sets if each in wanted)
    return SystemSpec(
        name or method.lower() + rest[len(method) :], entry, sets, appearance=tuple(config.appearance_sets)
    )


def _groups_of_sets(config: Config, entry: Entry) -> dict[str, list[str]]:
    """The sets that each name after an @ stands for, and under the empty name, those that a method takes by default."""
    sets, appearance = config.sets, config.appearance_sets
    if entry is METHODS["score-blend"]:  # an image adds only noise to its own HOG descriptor
        described = [hog.SETS[name] for name in appearance if name in hog.SETS]
        sets = [name for name in sets if not (name in appearance and name in described)]
    return {
        "": sets,
        "shape": [name for name in sets if name not in (*appearance, *config.dataset.features)],
        "appearance": [name for name in sets if name in appearance],
        **{name: [name] for name in config.sets},
    }
