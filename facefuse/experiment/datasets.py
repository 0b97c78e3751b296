"""Open the dataset that a config names."""

import hashlib
from pathlib import Path

from facefuse.config.schema import Config, DatasetConfig
from facefuse.datasets.dataset import Dataset, ScanFile, synthetic_dataset
from facefuse.datasets.feature_tables import read_features
from facefuse.datasets.folders import read_folder
from facefuse.datasets.manifest import read_manifest
from facefuse.datasets.patterns import pattern_columns, subject_of
from facefuse.errors import FacefuseError
from facefuse.io.cells import clean_text
from facefuse.io.depth import NO_CAMERA
from facefuse.io.scan_kinds import is_depth_map, is_scan
from facefuse.runtime.cache import key_of


def open_dataset(config: Config) -> Dataset:
    """List the scans and read the feature tables. No scan is read yet."""
    settings, scans = config.dataset, None
    if settings.pattern and not settings.path:
        raise FacefuseError("dataset.pattern needs a folder of scans. Name it with -i, or as dataset.path.")
    if settings.synthetic:
        scans = synthetic_dataset(**settings.synthetic.model_dump())
    elif settings.path:
        scans = _open_scans(settings.path, settings)
        if not settings.depth.camera.is_known and (depth_map := first_depth_map(scans)):
            raise FacefuseError(f"{scans.origin} holds {depth_map}, and {NO_CAMERA}.")
    if scans is not None and not settings.features:
        return scans
    other = [name for name in (*config.protocol.columns, config.report.quality) if name and name != "subject"]
    return read_features(settings.features, scans, settings.label, other, settings.encoding)


def first_depth_map(dataset: Dataset) -> str | None:
    """The id of a scan that needs a camera, if the dataset has one."""
    scans = zip(dataset.ids, dataset.sources, strict=True)
    return next((scan for scan, source in scans if isinstance(source, ScanFile) and is_depth_map(source.path)), None)


def input_files(config: Config, dataset: Dataset) -> list[Path]:
    """Every scan and picture that the dataset lists, and every other file that the config gives the run to read."""
    scans = [source for source in dataset.sources if isinstance(source, ScanFile)]
    listed = [path for scan in scans for path in (scan.path, scan.colour, scan.ir) if path]
    return [*listed, *_paths_in(config.model_dump(exclude={"output", "cache", "sweep"}))]


def data_hash(dataset: Dataset, digests: list[str]) -> str:
    """Of the contents, names and labels, wherever the files lie."""
    tables = {name: hashlib.sha256(values.tobytes()).hexdigest() for name, values in dataset.tables.items()}
    columns = {name: values.tolist() for name, values in dataset.columns.items()}
    return key_of(
        dataset.ids, dataset.subjects, digests, [source.nose_mm for source in dataset.sources], columns, tables
    )


def _paths_in(setting: object) -> list[Path]:
    if isinstance(setting, dict):
        setting = list(setting.values())
    if isinstance(setting, list):
        return [path for each in setting for path in _paths_in(each)]
    return [setting] if isinstance(setting, Path) else []


def _open_scans(path: Path, settings: DatasetConfig) -> Dataset:
    pattern = settings.pattern
    if not path.exists():
        raise FacefuseError(
            f"{path} does not exist. Name a folder of scans, a CSV manifest or one scan, with -i or as dataset.path."
        )
    if path.is_dir():
        return read_folder(path, pattern, settings.exclude)
    if is_scan(path):
        subject = subject_of(path.name, pattern) or clean_text(path.parent.name)
        return Dataset(str(path), [path.name], [subject], [ScanFile(path)], pattern_columns([path.name], pattern))
    return read_manifest(path, pattern, settings.encoding)
