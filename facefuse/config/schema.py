"""Every setting, with its default and its bounds."""

import math
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from facefuse.errors import suggest
from facefuse.faces.descriptors import DESCRIPTORS, FACE_MODEL_DESCRIPTOR, HOG_DESCRIPTORS, Descriptor
from facefuse.faces.options import LoadOptions, RenderOptions
from facefuse.fusion.matchers import MATCHERS
from facefuse.fusion.normalize import NORMALIZATIONS
from facefuse.fusion.specification import FACE_MODEL
from facefuse.geometry.images import IMAGE_KINDS
from facefuse.geometry.occlusion import REGIONS
from facefuse.geometry.simplification.engines import ENGINES
from facefuse.io.depth import Camera
from facefuse.io.scans import MM_PER_UNIT


def _one_of(table: Collection[str]) -> AfterValidator:
    def check(name: str) -> str:
        if name.lower() not in table:
            raise ValueError(f"'{name}' is not known. {suggest(name, table)}")
        return name.lower()

    return AfterValidator(check)


def _descriptor_name(name: str) -> str:
    if name.lower() in DESCRIPTORS | HOG_DESCRIPTORS:
        return name.lower()
    if DESCRIPTORS or "hog" in name.lower():
        raise ValueError(f"no plug-in has added a descriptor '{name}'. {suggest(name, DESCRIPTORS | HOG_DESCRIPTORS)}")
    raise ValueError(
        f"no plug-in has added a descriptor '{name}'. Pass --plugin with the file that calls facefuse.add_descriptor"
    )


def _listed(value: Any) -> Any:
    """One value may stand for a list of one, and a value given twice counts once."""
    values = list(value) if isinstance(value, list | tuple) else [value]
    return [item for index, item in enumerate(values) if item not in values[:index]]


def _share(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return float(value.strip()[:-1]) / 100 if isinstance(value, str) and value.strip().endswith("%") else value


def parse_ratios(values: Any) -> list[float]:
    """Per cent of triangles kept, with or without the sign."""
    values = _listed(values)
    try:
        ratios = [float(str(value).strip().removesuffix("%")) for value in values]
    except ValueError:
        raise ValueError(f"should be numbers such as [100, 50, 6.25], not {values}") from None
    if not ratios or not all(0 < ratio <= 100 for ratio in ratios):
        raise ValueError("a ratio is the per cent of triangles kept, above 0 and at most 100")
    if max(ratios) <= 1 and not all("%" in str(value) for value in values):
        raise ValueError(
            f"a ratio is the per cent of triangles kept, so {ratios[0]:g} would keep almost none. "
            f"Write {100 * ratios[0]:g}, or '{ratios[0]:g}%' if you mean it"
        )
    return sorted(set(ratios), reverse=True)


Many = BeforeValidator(_listed)
Share = Annotated[float, BeforeValidator(_share), Field(ge=0, le=1)]
Chance = Annotated[float, BeforeValidator(_share), Field(gt=0, lt=1)]
Positive = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=1, le=1_000_000)]
Where = dict[str, Annotated[list[str], Many, Field(min_length=1)]]
Seed = Annotated[int, Field(ge=0)]


class Section(BaseModel):
    """A group of settings, which cannot change and refuses keys that it does not know."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in values if isinstance(values, dict) else ():
            if key not in keys:
                raise ValueError(f"'{key}' is not a setting. {suggest(str(key), keys)}")
        return values


class Synthetic(Section):
    """`dataset.synthetic`: how many procedural people and scans to make."""

    subjects: Annotated[int, Field(ge=1, le=10_000)] = 38
    samples: Annotated[int, Field(ge=1, le=100)] = 10
    seed: Seed = 0


class Depth(Section):
    """`dataset.depth`: the camera that took the depth maps."""

    fx: Positive | None = None
    fy: Positive | None = None
    cx: float | None = None
    cy: float | None = None
    pixel_mm: Positive | None = None
    scale: Positive = 1.0
    larger_is: Literal["farther", "nearer"] = "farther"

    @model_validator(mode="after")
    def _one_camera(self) -> Self:
        if (self.fx or self.fy) and (self.pixel_mm or self.larger_is == "nearer"):
            raise ValueError(
                "fx and fy are for a perspective camera, and pixel_mm and larger_is for an orthographic one. "
                "Keep one kind"
            )
        return self

    @property
    def camera(self) -> Camera:
        """These settings as the readers take them."""
        return Camera(**self.model_dump())


class DatasetConfig(Section):
    """`dataset`: where the scans and feature tables are, and how to read them."""

    synthetic: Synthetic | None = None
    path: Path | None = None
    pattern: str | None = None
    exclude: Annotated[list[str], Many] = []
    features: dict[str, Path] = {}
    label: int | str | None = None
    encoding: str | None = None
    units: str | float = "auto"
    depth: Depth = Depth()
    skip_unreadable: bool = False

    @field_validator("units", mode="before")
    @classmethod
    def _is_a_unit(cls, units: Any) -> str | float:
        if units in ("auto", *MM_PER_UNIT):
            return str(units)
        with suppress(ValueError):
            if 0 < (millimetres := float(str(units))) < math.inf:  # YAML reads 1e3 as text
                return millimetres
        raise ValueError(f"must be auto, {', '.join(MM_PER_UNIT)} or the millimetres per unit, such as 25.4")

    @field_validator("pattern")
    @classmethod
    def _has_group(cls, pattern: str | None) -> str | None:
        try:
            if pattern is not None and not re.compile(pattern).groups:
                raise ValueError(r"needs a group in brackets around the subject, such as '^(\d+)_'")
        except re.error as error:
            raise ValueError(f"is not a regular expression ({error})") from None
        return pattern


class Preprocess(Section):
    """`preprocess`: whether to register each face, and how much of the head to keep."""

    find_face: bool = Field(default=True, alias="register")
    crop_mm: Annotated[float, Field(ge=30, le=300)] = 100.0


class Simplify(Section):
    """`simplify`: which engine reduces the meshes."""

    engine: Annotated[str, _one_of(ENGINES)] = "native"


class Render(Section):
    """`render`: the grid of the images."""

    pixel_mm: Annotated[float, Field(ge=0.25, le=10)] = 2.5
    mask_mm: tuple[Annotated[float, Field(ge=20, le=150)], Annotated[float, Field(ge=20, le=150)]] = (66.0, 80.0)


class Extract(Section):
    """`extract`: how each feature set is reduced to components."""

    components: Count = 100
    shrinkage: Share = 0.2
    folds: Annotated[int, Field(ge=2, le=100)] = 6
    skip: Annotated[list[str], Many] = []


class Fusion(Section):
    """`fusion`: how scores are made and normalized before they are fused."""

    normalization: Annotated[str, _one_of(NORMALIZATIONS)] = "z-score"
    matchers: Annotated[list[Annotated[str, _one_of(MATCHERS)]], Many, Field(min_length=1)] = ["cosine"]
    cohort: Annotated[str, _one_of(("z", "t", "s"))] | None = None


class ProtocolSettings(Section):
    """`protocol`: which scans train, enrol and probe."""

    train: Count = 6
    probes: Count | None = None
    repeats: Annotated[int, Field(ge=1, le=1000)] = 10
    seed: Seed = 0
    short_subjects: Literal["refuse", "enrol"] = "refuse"
    train_subjects: Count | None = None
    train_where: Where = {}
    gallery: Count = 1
    gallery_where: Where = {}
    probe_where: Where = {}
    role_lists: str | None = None
    gallery_from: Literal["first", "random"] = "first"
    strangers: Annotated[int, Field(ge=0)] = 0
    open_set: bool = False
    group: str | None = None
    assignments: Path | None = None
    pairs: Path | None = None
    probe_ratio: float | None = None
    attempt: Count = 1
    by: Annotated[list[str], Many] = []

    @property
    def columns(self) -> list[str]:
        """The dataset's columns that these settings name."""
        return [
            name for name in (self.group, *self.by, *self.train_where, *self.gallery_where, *self.probe_where) if name
        ]

    @field_validator("probe_ratio", mode="before")
    @classmethod
    def _ratio(cls, value: Any) -> float | None:
        return None if value is None else parse_ratios(value)[0]

    @model_validator(mode="after")
    def _pairs_alone(self) -> Self:
        if self.pairs and (self.assignments or self.train_subjects or self.strangers or self.attempt > 1):
            raise ValueError(
                "pairs fixes the comparisons, so it cannot go with assignments, train_subjects, strangers or attempt"
            )
        if self.train_where and self.train_subjects:
            raise ValueError("train_where and train_subjects both say who trains. Keep one")
        if self.probe_where and not (self.gallery_where or self.train_where):
            raise ValueError("probe_where narrows the probes that gallery_where leaves. Set that too")
        if self.gallery_where and self.pairs:
            raise ValueError("pairs fixes the comparisons, so it cannot go with gallery_where. Set that to {}")
        return self


class Decision(Section):
    """`decision`: how the threshold is chosen."""

    far: Chance | None = None
    prior: Chance | None = None
    cost_fa: Positive | None = None
    cost_fr: Positive | None = None

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if self.far and (self.prior or self.cost_fa or self.cost_fr):
            raise ValueError("set the threshold from far, or from prior and the costs, but not from both")
        return self


class Missing(Section):
    """`missing`: the experiments with missing features and occlusion."""

    fractions: Annotated[list[Share], Many] = [0.2]
    samples: Annotated[Share, Field(gt=0)] = 0.1
    target: str = "ri"
    baselines: Literal["fill", "present"] = "fill"
    regions: Annotated[list[Annotated[str, _one_of(REGIONS)]], Many] = []


class Report(Section):
    """`report`: what the report shows."""

    reference: str = "ri"
    claims: bool | None = None  # by default, only for the paper's experiment
    methods: Annotated[list[str], Many] = []
    quality: str | None = None
    colour: bool = False


# The settings that cannot change once a model is trained, and all that a model or a gallery keeps.
FIXED_BY_TRAINING = ("preprocess", "simplify", "images", "descriptors", "face_model", "render", "extract")
PIPELINE = (*FIXED_BY_TRAINING, "ratios", "fusion", "methods")


class Config(Section):
    """All the settings of an experiment. docs/config.md describes each key."""

    dataset: DatasetConfig = DatasetConfig()
    preprocess: Preprocess = Preprocess()
    simplify: Simplify = Simplify()
    ratios: Annotated[list[float], BeforeValidator(parse_ratios)] = [100.0, 50.0, 25.0, 12.5, 6.25]
    images: Annotated[list[Annotated[str, _one_of(IMAGE_KINDS)]], Many] = ["mpci", "aei", "ri"]
    descriptors: Annotated[list[Annotated[str, AfterValidator(_descriptor_name)]], Many] = []
    face_model: bool = False
    render: Render = Render()
    extract: Extract = Extract()
    fusion: Fusion = Fusion()
    protocol: ProtocolSettings = ProtocolSettings()
    decision: Decision = Decision()
    methods: Annotated[list[str], Many] = ["concat", "rrw", "mrrw", "flda", "dt-literal", "dt"]
    missing: Missing = Missing()
    scores: Literal["first", "all"] = "first"
    report: Report = Report()
    sweep: dict[str, Annotated[list[Any], Many, Field(min_length=1)]] = {}
    model: Path | None = None
    output: Path = Path("runs/paper")
    cache: Path | None = None

    @property
    def has_scans(self) -> bool:
        """Whether the dataset has scans, and not only feature tables."""
        return self.dataset.path is not None or self.dataset.synthetic is not None or not self.dataset.features

    @property
    def sets(self) -> list[str]:
        """The names of the feature sets: the images, the descriptors, the face model, and then the tables."""
        of_scans = [*self.images, *self._descriptors()] if self.has_scans else []
        return [*of_scans, *self.dataset.features]

    @property
    def appearance_sets(self) -> list[str]:
        """Those of `sets` that are drawn from the scans' colour or infrared."""
        return list(self.render_options.appearance_sets) if self.has_scans else []

    @property
    def load_options(self) -> LoadOptions:
        """The settings that decide where the face is in a scan."""
        return LoadOptions(self.dataset.units, self.dataset.depth.camera, self.preprocess.find_face)

    @property
    def render_options(self) -> RenderOptions:
        """The settings that decide a face's meshes, images and descriptors."""
        return RenderOptions(
            crop_mm=self.preprocess.crop_mm,
            engine=self.simplify.engine,
            pixel_mm=self.render.pixel_mm,
            mask_mm=self.render.mask_mm,
            kinds={name: IMAGE_KINDS[name] for name in self.images},
            descriptors=self._descriptors(),
            kinds_for_descriptors=dict(IMAGE_KINDS) if DESCRIPTORS.keys() & self.descriptors else {},
        )

    @property
    def cache_folder(self) -> Path:
        """Where the cache lies."""
        return self.cache or self.output / "cache"

    @property
    def target(self) -> str:
        """The feature set that loses values in the missing-feature experiment."""
        return self.missing.target if self.missing.target in self.sets else self.sets[0]

    def without_sets(self, names: Collection[str]) -> Self:
        """The config with these images and descriptors left out."""
        kept = {key: [name for name in getattr(self, key) if name not in names] for key in ("images", "descriptors")}
        return self.model_copy(update=kept)

    def _descriptors(self) -> dict[str, Descriptor]:
        built_in = {FACE_MODEL: FACE_MODEL_DESCRIPTOR} if self.face_model else {}
        return {name: (DESCRIPTORS | HOG_DESCRIPTORS)[name] for name in self.descriptors} | built_in

    def settings(self) -> dict[str, Any]:
        """As plain values, which give this config again."""
        settings = self.model_dump(mode="json", by_alias=True, exclude_none=True)
        if max(self.ratios) <= 1:
            settings["ratios"] = [f"{ratio}%" for ratio in self.ratios]
        if self.protocol.probe_ratio:
            settings["protocol"]["probe_ratio"] = f"{self.protocol.probe_ratio}%"
        return settings
