"""Settings from their layers: presets, files and the command line. Nothing heavy is imported, or checked, here."""

import copy
from collections.abc import Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from facefuse.errors import FacefuseError, suggest
from facefuse.io.yaml_text import parse_yaml, read_yaml

LOCAL_FILE = Path("facefuse.yaml")
_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel has the presets inside the package, and a clone has them beside it.
PRESETS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
_PATH_KEYS = ("dataset.path", "dataset.features", "protocol.assignments", "protocol.pairs", "model", "output", "cache")
_SELECTED = ["gallery_where", "probe_where", "role_lists"]
# By section: a setting, and those of earlier layers that it cannot go with, and so replaces.
_REPLACES = {
    "protocol": {
        "train": [*_SELECTED, "train_where"],
        "train_subjects": ["train_where", "role_lists"],
        "pairs": _SELECTED,
        "gallery_where": ["role_lists"],
    },
    "dataset": {"path": ["synthetic"], "features": ["synthetic"], "synthetic": ["path"]},
    "depth": {"fx": ["pixel_mm", "larger_is"], "fy": ["pixel_mm", "larger_is"], "pixel_mm": ["fx", "fy"]},
}

Settings = dict[str, Any]


class Change(NamedTuple):
    """One setting that a caller gave, and the option to blame if it is wrong."""

    key: str
    value: Any
    origin: str


class Layer(NamedTuple):
    """The settings from one file or option. The origin is empty for those that the user did not write."""

    settings: Settings
    origin: str = ""


Changes = Mapping[str, Any] | Iterable[str | Change]


def read_layers(source: str | Path | None = None, settings: Changes = (), base: Settings | None = None) -> list[Layer]:
    """A preset or a file after those that it extends, and then `settings`: a mapping of dotted keys, or `KEY=VALUE`s.

    `base` stands in for the defaults, under a file that extends nothing. Setting `extends` replaces the file's own.
    """
    path = _locate(str(source or (LOCAL_FILE if LOCAL_FILE.exists() else "paper")), Path())
    if isinstance(settings, Mapping):
        changes = [Change(key, value, "the settings argument") for key, value in settings.items()]
    else:
        changes = [parse_setting(each) if isinstance(each, str) else each for each in settings]
    layers = [] if base is None else [Layer(base)]
    parent = {change.key: change for change in changes}.get("extends", Change("extends", None, ""))
    if parent.value:
        layers = _read_files(_locate(str(parent.value), Path(), parent.origin), (), [])
    if source or path.parent != PRESETS or not layers:
        layers = _read_files(path, (), layers, ignore_parent=bool(parent.value))
    default_output = Layer({"output": str(Path("runs", path.stem).absolute())})
    changed = [
        Layer(_anchored(nested(key, value), Path.cwd()), origin) for key, value, origin in changes if key != "extends"
    ]
    return [default_output, *layers, *changed]


def merge_layers(layers: Iterable[Layer]) -> Settings:
    """The settings that result, with each layer overriding those before it."""
    return reduce(merge, (layer.settings for layer in layers), {})


def parse_setting(text: str, option: str = "") -> Change:
    """`KEY=VALUE`, as given to `--set` or else to `option`. The value is YAML, unless it is a path or a pattern."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise FacefuseError(f"--set needs KEY=VALUE, such as protocol.repeats=20, not '{text}'.")
    key = key.strip()
    is_text = key == "dataset.pattern" or (key in _PATH_KEYS and key != "dataset.features")
    origin = option or f"--set {key}"
    return Change(key, value if is_text and value not in ("", "null") else parse_yaml(value, origin), origin)


def _locate(name: str, folder: Path, extended_in: str = "") -> Path:
    presets = {path.stem: path for path in sorted(PRESETS.glob("*.yaml"))}
    path = folder / Path(name.replace("\\", "/")).expanduser()
    if not path.is_file() and name not in presets:
        place = f"extends (in {extended_in}): there" if extended_in else "There"
        raise FacefuseError(f"{place} is no config file or preset named '{name}'. {suggest(name, presets)}")
    return presets.get(name, path)


def _read_files(path: Path, children: tuple[Path, ...], base: list[Layer], ignore_parent: bool = False) -> list[Layer]:
    if path.resolve() in children:
        raise FacefuseError(f"{path} extends itself, directly or through other files.")
    written = read_yaml(path) or {}
    if not isinstance(written, dict):
        raise FacefuseError(f"{path} must hold settings as 'key: value' lines.")
    settings: Settings = {}
    for key, value in written.items():
        if value is not None:  # a section whose lines are all commented out
            settings = merge(settings, nested(str(key), value))
    parent = settings.pop("extends", None)
    if parent and not ignore_parent:
        base = _read_files(_locate(str(parent), path.parent, str(path)), (*children, path.resolve()), base)
    # A variant that inherited its parent's output would replace its parent's results.
    inherited = [
        Layer({key: value for key, value in layer.settings.items() if key != "output"}, layer.origin) for layer in base
    ]
    return [*inherited, Layer(_anchored(settings, path.parent), "" if path.is_relative_to(PRESETS) else str(path))]


def nested(key: str, value: Any) -> Settings:
    """A dotted key and its value as sections within sections. Under `sweep`, a key stays dotted."""
    head, _, rest = key.partition(".")
    if not rest:
        return {head: value}
    return {head: {rest: value} if head == "sweep" else nested(rest, value)}


def merge(old: Settings, new: Settings) -> Settings:
    """`old` with `new` laid over it, section by section. An empty section clears the old one."""
    merged = dict(old)
    for key, value in new.items():
        earlier = merged.get(key)
        if isinstance(earlier, dict) and isinstance(value, dict):
            replaced = {name for given, names in _REPLACES.get(key, {}).items() if value.get(given) for name in names}
            earlier = {name: setting for name, setting in earlier.items() if name not in replaced}
        merged[key] = (
            merge(earlier, value) if value and isinstance(earlier, dict) and isinstance(value, dict) else value
        )
    return merged


def _anchored(layer: Settings, folder: Path) -> Settings:
    """The layer with its paths made absolute."""

    def anchor(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: anchor(each) for name, each in value.items()}
        if isinstance(value, list):
            return [*map(anchor, value)]
        is_path = isinstance(value, str | Path)
        return str((folder / Path(str(value).replace("\\", "/")).expanduser()).resolve()) if is_path else value

    layer = copy.deepcopy(layer)
    for key in _PATH_KEYS:
        section, _, name = key.rpartition(".")
        for holder, inner in (layer.get(section) if section else layer, name), (layer.get("sweep"), key):
            if isinstance(holder, dict) and inner in holder:
                holder[inner] = anchor(holder[inner])
    return layer
