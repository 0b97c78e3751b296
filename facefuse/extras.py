"""Optional dependencies."""

import importlib
from types import ModuleType

from facefuse.errors import FacefuseError


def import_extra(extra: str, module: str | None = None) -> ModuleType:
    """Import an optional dependency, or say how to install it. `module` is its name, if not the extra's own."""
    try:
        return importlib.import_module(module or extra)
    except (ImportError, OSError) as error:
        raise FacefuseError(
            f"This needs the {extra} extra, which does not import ({error}). In your clone of facefuse, run: "
            f"pip install '.[{extra}]'"
        ) from error
