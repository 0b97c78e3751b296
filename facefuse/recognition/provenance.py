"""Stored features can be compared only with those that the same settings and the same code made."""

from typing import Any

from facefuse.config.schema import PIPELINE, Config
from facefuse.errors import FacefuseError
from facefuse.faces.descriptors import DESCRIPTORS, FACE_MODEL_DESCRIPTOR
from facefuse.fusion.specification import SystemSpec
from facefuse.runtime.cache import key_of
from facefuse.runtime.fingerprints import lasting_fingerprint, plug_in_fingerprints, plug_ins

_FACE_MODEL = "the built-in face model"


class PlugInChangedError(FacefuseError):
    """A plug-in is no longer the one that a model or a gallery was made with."""


def pipeline_settings(config: Config) -> dict[str, Any]:
    """The part of a config that a model or a gallery keeps. How to read the scans is kept only as a default."""
    settings = config.settings()
    reading = {key: settings["dataset"][key] for key in ("units", "depth")}
    return {"dataset": reading} | {key: settings[key] for key in PIPELINE}


def fingerprints_of(config: Config, spec: SystemSpec) -> dict[str, str]:
    """By title, a lasting fingerprint of each plug-in that the features and the method come from."""
    fingerprints = plug_in_fingerprints(config.images, spec.entry)
    for name in filter(DESCRIPTORS.__contains__, config.descriptors):
        descriptor = DESCRIPTORS[name]
        fingerprints[f"descriptor '{name}'"] = key_of(
            lasting_fingerprint(descriptor.function), descriptor.file_digests()
        )
    if config.face_model:
        (fingerprints[_FACE_MODEL],) = FACE_MODEL_DESCRIPTOR.file_digests()
    return fingerprints


def check_present(stored: dict[str, str], origin: str) -> None:
    """Each plug-in that a file was made with must have been added, in some version."""
    known = {*plug_ins(), *(f"descriptor '{name}'" for name in DESCRIPTORS), _FACE_MODEL}
    if absent := sorted(stored.keys() - known):
        raise FacefuseError(f"{origin} was made with a plug-in's {absent[0]}. Name its file with --plugin.")


def check_unchanged(stored: dict[str, str], current: dict[str, str], kind: str) -> None:
    """Refuse to mix features from two versions of a plug-in. `kind` is model or gallery."""
    for title, fingerprint in stored.items():
        if current.get(title, fingerprint) == fingerprint:
            continue
        if title == _FACE_MODEL:
            raise PlugInChangedError(
                f"This {kind} was made with another version of {title}. Use the release that made it, or make it anew."
            )
        raise PlugInChangedError(
            f"The plug-in's {title} has changed since this {kind} was made, so new scans would not be treated like the "
            f"stored ones. Use the earlier version of the plug-in, or keep this file and make a new {kind}."
        )
