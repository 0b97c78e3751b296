"""Settings from their layers: presets, files and the command line. Nothing heavy is imported, or checked, here."""

import copy
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from facefuse.errors import FacefuseError, suggest
from facefuse.io.yaml_text import parse_yaml, read_yaml

LOCAL_FILE = Path("facefuse.yaml")
_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel has the presets inside the package, and a clone has them beside it.
PRESETS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
_PATH_KEYS = ("dataset.path", "dataset.features", "protocol.assignments", "protocol.pairs", "output", "cache")

Settings = dict[str, Any]
Changes = Mapping[str, Any] | Iterable[str]


def read_settings(source: str | Path | None = None, settings: Changes = (), base: Settings | None = None) -> Settings:
    """A preset or a file, changed by `settings`: a mapping of dotted keys, or `KEY=VALUE` strings.

    `base` stands in for the defaults, under a file that extends nothing. Setting `extends` replaces the file's own.
    """
    path = config_file(source)
    changes = [*settings.items()] if isinstance(settings, Mapping) else [*map(parse_setting, settings)]
    parent = str(dict(changes).get("extends") or "")
    if parent:
        base = _read_layers(_locate(parent, Path()), (), {})
    is_default = base is not None and not source and path.parent == PRESETS
    merged = dict(base or {}) if is_default else _read_layers(path, (), base or {}, ignore_parent=bool(parent))
    merged.setdefault("output", str(Path("runs", path.stem).absolute()))
    for key, value in changes:
        if key != "extends":
            merged = merge(merged, _anchored(nested(key, value), Path.cwd()))
    return merged


def config_file(source: str | Path | None) -> Path:
    return _locate(str(source or (LOCAL_FILE if LOCAL_FILE.exists() else "paper")), Path())


def parse_setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise FacefuseError(f"--set needs KEY=VALUE, such as protocol.repeats=20, not '{text}'.")
    key = key.strip()
    is_text = key == "dataset.pattern" or (key in _PATH_KEYS and key != "dataset.features")
    return key, value if is_text and value not in ("", "null") else parse_yaml(value, f"--set {key}")


def _locate(name: str, folder: Path) -> Path:
    presets = {path.stem: path for path in sorted(PRESETS.glob("*.yaml"))}
    path = folder / Path(name.replace("\\", "/")).expanduser()
    if not path.is_file() and name not in presets:
        raise FacefuseError(f"There is no config file or preset named '{name}'. {suggest(name, presets)}")
    return presets.get(name, path)


def _read_layers(path: Path, children: tuple[Path, ...], base: Settings, ignore_parent: bool = False) -> Settings:
    if path.resolve() in children:
        raise FacefuseError(f"{path} extends itself, directly or through other files.")
    written = read_yaml(path) or {}
    if not isinstance(written, dict):
        raise FacefuseError(f"{path} must hold settings as 'key: value' lines.")
    layer: Settings = {}
    for key, value in written.items():
        if value is not None:  # a section whose lines are all commented out
            layer = merge(layer, nested(str(key), value))
    parent = None if ignore_parent else layer.get("extends")
    layer.pop("extends", None)
    inherited = (
        _read_layers(_locate(str(parent), path.parent), (*children, path.resolve()), base) if parent else dict(base)
    )
    inherited.pop("output", None)  # or a variant would replace its parent's results
    return merge(inherited, _anchored(layer, path.parent))


def nested(key: str, value: Any) -> Settings:
    head, _, rest = key.partition(".")
    return {head: ({rest: value} if head == "sweep" else nested(rest, value)) if rest else value}


def merge(old: Settings, new: Settings) -> Settings:
    merged = dict(old)
    for key, value in new.items():
        earlier = merged.get(key)
        if key == "dataset" and isinstance(earlier, dict) and isinstance(value, dict):
            # New data replaces the synthetic faces, and they replace a path.
            if value.get("path") or value.get("features"):
                earlier = {name: setting for name, setting in earlier.items() if name != "synthetic"}
            elif value.get("synthetic"):
                earlier = {name: setting for name, setting in earlier.items() if name != "path"}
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
