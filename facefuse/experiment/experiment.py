"""An experiment's output folder, its studies, and what makes each stage's files stale."""

import logging
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from facefuse.config.loading import sweep_points
from facefuse.config.schema import Config
from facefuse.datasets.dataset import Dataset
from facefuse.errors import FacefuseError
from facefuse.experiment.datasets import input_files, open_dataset
from facefuse.experiment.planning import Selection, check_cohort, check_methods, plan_of
from facefuse.experiment.repeats import Ratio
from facefuse.experiment.results import scans_table
from facefuse.experiment.study import Study
from facefuse.extras import import_extra
from facefuse.faces.detection import OK
from facefuse.faces.store import digest_scans
from facefuse.io.tables import csv_bytes
from facefuse.io.yaml_text import yaml_text
from facefuse.runtime.cache import Cache, code_version, fingerprint, key_of
from facefuse.runtime.fingerprints import plug_ins
from facefuse.runtime.output import Output
from facefuse.runtime.workers import Workers

log = logging.getLogger(__name__)
_TABLES = ["results.csv", "splits.csv", "assignments.csv", "breakdown.csv", "groups.csv"]
_FIXED_FILES = {
    "render": ["images/sheet.png"],
    "evaluate": _TABLES,
    "report": [*_TABLES, "report.html", "comparisons.csv", "methods-paragraph.txt"],
}


class StageResult(NamedTuple):
    """What a stage gives the terminal to show."""

    table: pd.DataFrame
    files: str  # under the output folder
    failures: Sequence[Sequence[str]] = ()  # each failed scan, and why


class Experiment:
    """Making one checks the dataset and writes nothing. Run its stages inside `with experiment.output`."""

    def __init__(self, config: Config, workers: Workers) -> None:
        self.config, self.workers = config, workers
        self.cache = Cache(config.cache_folder)
        self._warned: set[str] = set()
        self._opened: dict[str, tuple[Dataset, list[str]]] = {}
        self.points = [(point, self._study(each)) for point, each in sweep_points(config)]
        # The stages before `evaluate`, and the body of the report, show a sweep's first point.
        self.study = self.points[0][1]
        inputs = (path for _, study in self.points for path in input_files(study.config, study.dataset))
        self.output = Output(config.output, dict.fromkeys(inputs))

    def check(self, stage: str, selection: Selection) -> None:
        """Find what can be found wrong with a stage before any work is done."""
        if (stage in ("simplify", "render") or selection.ratios) and not self.study.dataset.sources:
            raise FacefuseError(
                f"{'--ratio' if selection.ratios else stage} needs scans, and this dataset has only feature tables."
            )
        for _, study in self.points:
            if study.config.dataset.path == self.config.output:
                raise FacefuseError(f"The output would mix with the scans in {self.config.output}. Choose another -o.")
            if study.config.simplify.engine == "open3d":
                import_extra("open3d")
            if stage not in ("simplify", "render"):
                if study.model:
                    study.model.check_ratios(study.ratios(selection))
                if study.config.fusion.cohort:
                    of_model = study.model.model.trained_on.subjects if study.model else None
                    check_cohort(study.design, study.dataset.subjects, of_model)
                for note in sorted(set(check_methods(study.config, selection, study.design)) - self._warned):
                    log.warning("%s", note)
                    self._warned.add(note)

    def check_output(self, stages: Iterable[str]) -> None:
        """Refuse, before any work, if a file of the user's has a name that these stages will need."""
        self.output.check_free(
            ["config.yaml", "scans.csv", *(name for stage in stages for name in _FIXED_FILES.get(stage, ()))]
        )

    @cached_property
    def keys(self) -> dict[str, str]:
        """For each stage, a hash of the data, and of every setting and all the code that affect its files."""
        study, config = self.study, self.study.config
        scans = key_of(study.data_hash, study.scans.load_key)
        geometry = key_of(scans, config.ratios, code_version("experiment/stages/geometry.py"))
        colours = study.scans.render_key if "grey" in config.images else None  # which the meshes then carry
        first_split = key_of(study.features_key, config.ratios, code_version("experiment.stages.first_split"))
        named_methods = [method for method in config.methods if "=" in method]
        added = {title: fingerprint(function) for title, function in plug_ins().items()}
        points = [
            (point, each.key(plan_of(each.config, Selection())), each.config.ratios) for point, each in self.points
        ]
        evaluate = key_of(points, code_version("experiment.stages.evaluate"))
        return {
            "config": key_of(self.config.settings()),
            "scans": scans,
            "simplify": key_of(geometry, config.preprocess.crop_mm, config.simplify.engine, colours),
            "render": key_of(geometry, study.scans.render_key),
            "extract": first_split,
            "fuse": key_of(first_split, config.fusion.model_dump(), named_methods, added),
            "evaluate": evaluate,
            "report": key_of(evaluate, self.config.report.model_dump(), code_version("report", "./__init__.py")),
        }

    def begin_writing(self) -> list[tuple[str, str]]:
        """Replace the files of other settings, and return the scans that failed.

        Call it once the first results are in hand, so that a run that fails leaves the old ones.
        """
        self.output.adopt(self.keys)
        header = "# The resolved config. Repeat the run with: facefuse run -c config.yaml\n"
        self.output.write("config", "config.yaml", (header + yaml_text(self.config.settings())).encode())
        dataset = self.study.dataset
        if not dataset.sources:
            return []
        detections = self.study.scans.prepare([])
        self.output.write("scans", "scans.csv", csv_bytes(scans_table(dataset, detections)))
        return [
            (scan, detection.status)
            for scan, detection in zip(dataset.ids, detections, strict=True)
            if detection.status != OK
        ]

    def stamp(self, stage: str, selection: Selection) -> str:
        """Equal stamps mean that a stage has nothing new to write."""
        plans = [study.key(study.plan(selection)) for _, study in self.points]
        # The report also prints the config, and says whether the faces are synthetic.
        printed = (self.keys["config"], self.study.dataset.synthetic) if stage == "report" else None
        return key_of(self.keys[stage], selection, plans, self.config.dataset.skip_unreadable, printed)

    def recall(self, stage: str, selection: Selection) -> Any:
        """The stage's earlier result, if its files are intact and would be written the same again; else None."""
        return self.output.recall(stage, self.stamp(stage, selection))

    def _study(self, config: Config) -> Study:
        key = key_of(config.dataset.model_dump(), config.protocol.columns)
        if key not in self._opened:
            dataset = open_dataset(config)
            self._opened[key] = dataset, digest_scans(dataset, self.workers.jobs)
        return Study(config, *self._opened[key], self.cache, self.workers)


def ratio_folder(ratio: Ratio) -> str:
    """The name of the folder for one ratio's files. Feature tables have no ratio, and go in `all`."""
    return "all" if ratio is None else f"{ratio:.10g}"
