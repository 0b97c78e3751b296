"""Add a fusion method or an image kind from outside the package."""

from collections.abc import Callable

from facefuse.config.systems import NAME
from facefuse.errors import FacefuseError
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
    _check(name, IMAGE_KINDS.get(name))
    IMAGE_KINDS[name] = draw


def _check(name: str, earlier: object) -> None:
    if not NAME.fullmatch(name) or name != name.lower() or (earlier and not fingerprint(earlier)):
        raise FacefuseError(
            f"'{name}' is taken, or is not made of lower-case letters, digits, '_' and '-'. Choose another name."
        )
