"""Experiments in 3D face recognition and biometric fusion. docs/python.md describes the names here."""

import importlib
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that the command line starts without NumPy.
_HOMES = {
    "run": "pipeline",
    "train": "pipeline",
    "match": "load",
    "Model": "recognition.model",
    "load_face": "load",
    "Face": "faces.face",
    "Gallery": "recognition.gallery",
    "PCALDA": "estimators",
    "TreeFusion": "estimators",
    "Method": "fusion.trials",
    "ScoreFuser": "fusion.score",
    "add_method": "plugins",
    "add_image_kind": "plugins",
    "add_descriptor": "plugins",
    "Scores": "metrics.rates",
    "error_rates": "metrics.summary",
    "equal_error_rate": "metrics.summary",
    "FacefuseError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'facefuse' has no attribute '{name}'")
    return getattr(importlib.import_module(f"facefuse.{_HOMES[name]}"), name)
