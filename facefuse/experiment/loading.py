"""Build a config from its layers: presets, files, and settings from the command line."""

import copy
import math
from collections.abc import Iterable, Mapping
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from facefuse.errors import FacefuseError, suggest
from facefuse.experiment.config import Config
from facefuse.experiment.rows import check_names
from facefuse.io.yaml_text import parse_yaml, read_yaml

LOCAL_FILE = Path("facefuse.yaml")
_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel has the presets inside the package, and a clone has them beside it.
PRESETS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
_PATH_KEYS = ("dataset.path", "dataset.features", "protocol.assignments", "protocol.pairs", "output", "cache")
_MOST_SWEEP_POINTS = 1000

Settings = dict[str, Any]
Changes = Mapping[str, Any] | Iterable[str]


def load_config(source: str | Path | None = None, settings: Changes = (), base: Settings | None = None) -> Config:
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
            merged = _merge(merged, _anchored(_nested(key, value), Path.cwd()))
    config = build_config(merged, "" if path.is_relative_to(PRESETS) else f" (in {path})")
    sweep_points(config)  # which checks each point
    return config


def config_file(source: str | Path | None) -> Path:
    return _locate(str(source or (LOCAL_FILE if LOCAL_FILE.exists() else "paper")), Path())


def build_config(settings: Settings, origin: str = "") -> Config:
    dataset = settings.get("dataset", {})
    if isinstance(dataset, dict) and not any(dataset.get(key) for key in ("path", "features", "synthetic")):
        settings = {**settings, "dataset": {**dataset, "synthetic": {}}}
    try:
        config = Config.model_validate(settings)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(part for part in problem["loc"] if isinstance(part, str))
        message = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
        message = "should be a mapping of keys to values" if problem["type"] == "model_type" else message
        found = "" if problem["type"] == "value_error" else f", not {problem['input']!r:.60}"
        raise FacefuseError(
            f"{key or 'config'}{origin}: {message}{found}".rstrip(".") + "." * (message[-1] != "?")
        ) from None
    if config.dataset.path and config.dataset.synthetic:
        raise FacefuseError(f"dataset{origin} has both path and synthetic. Keep one.")
    check_names(config)
    return config


def sweep_points(config: Config) -> list[tuple[Settings, Config]]:
    """Each point of the grid: its values by key, and its config. Without a sweep, the config itself."""
    if not config.sweep:
        return [({}, config)]
    for key in config.sweep:
        if key.partition(".")[0] in ("sweep", "output", "cache", "report"):
            raise FacefuseError(f"sweep: {key} does not change the results, so it cannot be swept.")
    if math.prod(map(len, config.sweep.values())) > _MOST_SWEEP_POINTS:
        raise FacefuseError(f"sweep: the grid has more than {_MOST_SWEEP_POINTS} points. Sweep fewer values.")
    points = []
    for values in product(*config.sweep.values()):
        point, settings = dict(zip(config.sweep, values, strict=True)), {**config.settings(), "sweep": {}}
        for key, value in point.items():
            settings = _merge(settings, _nested(key, value))
        points.append((point, build_config(settings, " (in the sweep)")))
    return points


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
            layer = _merge(layer, _nested(str(key), value))
    parent = None if ignore_parent else layer.get("extends")
    layer.pop("extends", None)
    inherited = (
        _read_layers(_locate(str(parent), path.parent), (*children, path.resolve()), base) if parent else dict(base)
    )
    inherited.pop("output", None)  # or a variant would replace its parent's results
    return _merge(inherited, _anchored(layer, path.parent))


def _nested(key: str, value: Any) -> Settings:
    head, _, rest = key.partition(".")
    return {head: ({rest: value} if head == "sweep" else _nested(rest, value)) if rest else value}


def _merge(old: Settings, new: Settings) -> Settings:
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
            _merge(earlier, value) if value and isinstance(earlier, dict) and isinstance(value, dict) else value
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
