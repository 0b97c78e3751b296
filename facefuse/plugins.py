"""Add a fusion method, an image kind or a descriptor from outside the package."""

from collections.abc import Callable, Iterable
from pathlib import Path

from numpy.typing import ArrayLike

from facefuse.config.systems import NAME
from facefuse.errors import FacefuseError
from facefuse.faces.descriptors import BUILT_IN_DESCRIPTORS, DESCRIPTORS, Descriptor
from facefuse.faces.face import Face
from facefuse.fusion.registry import METHODS, Entry
from facefuse.fusion.score import ScoreFuser
from facefuse.fusion.trials import Method
from facefuse.geometry.images import IMAGE_KINDS, ImageKind
from facefuse.runtime.cache import fingerprint


def add_method(name: str, make: Callable[[], Method], summary: str = "A method of your own") -> None:
    """`make` is a subclass of `Method` or `ScoreFuser`, or a function that returns an instance of one."""
    _check(name, METHODS[name].make if name in METHODS else None)
    METHODS[name] = Entry("score" if isinstance(make(), ScoreFuser) else "feature", summary, make)


def add_image_kind(name: str, draw: ImageKind) -> None:
    """`draw` takes a `View` and returns an image on its grid."""
    _check(name, IMAGE_KINDS.get(name), name in DESCRIPTORS)
    IMAGE_KINDS[name] = draw


def add_descriptor(
    name: str, function: Callable[[Face], ArrayLike], files: Iterable[str | Path] | str | Path = ()
) -> None:
    """Add a feature set, for the config's `descriptors`. `function` takes a `Face` and returns a vector.

    The vector has the same length for every face. `files` are those that the function reads, such as a network's
    weights: when one changes, the vectors are computed again.
    """
    _check(name, None, name in IMAGE_KINDS or name in METHODS)
    if not callable(function):
        raise FacefuseError(f"The descriptor '{name}' needs a function that takes a face, not {function!r:.60}.")
    paths = [files] if isinstance(files, str | Path) else files
    DESCRIPTORS[name] = Descriptor(name, function, tuple(Path(path).absolute() for path in paths))


def _check(name: str, earlier: object, is_taken: bool = False) -> None:
    """A plug-in may replace an earlier plug-in of its kind, but nothing of ours."""
    is_ours = name in BUILT_IN_DESCRIPTORS or (earlier and not fingerprint(earlier))
    if not NAME.fullmatch(name) or name != name.lower() or is_taken or is_ours:
        raise FacefuseError(
            f"'{name}' is taken, or is not made of lower-case letters, digits, '_' and '-'. Choose another name."
        )
