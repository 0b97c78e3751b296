"""`facefuse.load_face` and `facefuse.match`: single scans from Python."""

from pathlib import Path

from facefuse.config.layers import Changes
from facefuse.config.loading import load_config
from facefuse.datasets.dataset import ScanFile
from facefuse.errors import FacefuseError
from facefuse.faces.detection import detect
from facefuse.faces.face import Face
from facefuse.faces.options import LoadOptions, RenderOptions
from facefuse.faces.processing import face_of
from facefuse.runtime.workers import run_task


def load_face(
    path: str | Path, settings: Changes = (), colour: str | Path | None = None, ir: str | Path | None = None
) -> Face:
    """Read a scan and register its face, or raise a `FacefuseError` if it has none.

    `settings` maps dotted config keys to values, such as `{"dataset.depth.fx": 365}`. `colour` and `ir` are the
    pictures of a depth map, as in a manifest.
    """
    config = load_config("paper", settings)
    source = ScanFile(Path(path), colour=Path(colour) if colour else None, ir=Path(ir) if ir else None)
    return read_face(source, config.load_options, config.render_options)


def read_face(source: ScanFile, load_options: LoadOptions, render_options: RenderOptions) -> Face:
    """`load_face` with options that are already at hand."""
    path = source.path
    try:
        scan = source.read(load_options.units, load_options.camera)
    except FacefuseError as error:
        raise FacefuseError(f"Cannot read {path}: {error}.") from error
    detection = run_task(lambda: detect(scan, source, load_options))
    face = face_of(source, scan, detection, load_options, render_options)
    if face is None:
        raise FacefuseError(
            f"{path} shows no face. {detection.reason} Look at it with 'facefuse inspect SCAN --png scan.png'."
        )
    return face


def match(scan: str | Path | Face, other: str | Path | Face, settings: Changes = ()) -> float:
    """The natural logarithm of the likelihood ratio that two scans show one person, by the built-in model.

    `Model.built_in().threshold(far)` is the value to accept above. `settings` say how to read files, as in `load_face`.
    """
    from facefuse.recognition.model import Model

    first, second = (each if isinstance(each, Face) else load_face(each, settings) for each in (scan, other))
    return Model.built_in().compare(first, second)
