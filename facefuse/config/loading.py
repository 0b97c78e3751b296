"""From settings to a checked config."""

import math
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from pydantic import ValidationError

from facefuse.config.layers import Changes, Layer, Settings, merge, merge_layers, nested, read_layers
from facefuse.config.schema import PIPELINE, Config
from facefuse.config.systems import check_names
from facefuse.errors import FacefuseError
from facefuse.io.archives import MODEL

_MOST_SWEEP_POINTS = 1000


def load_config(source: str | Path | None = None, settings: Changes = (), base: Settings | None = None) -> Config:
    """The checked config, from the arguments of `read_layers`. An error names the file or option that caused it."""
    layers = _with_model(read_layers(source, settings, base))
    try:
        return _config_of(layers)
    except FacefuseError as error:
        raise _blamed(error, _origin_of(str(error), layers)) from None


def build_config(settings: Settings, origin: str = "") -> Config:
    """The checked config, from settings that all come from one place. With no data named, it has synthetic faces."""
    dataset = settings.get("dataset", {})
    if isinstance(dataset, dict) and not any(dataset.get(key) for key in ("path", "features", "synthetic")):
        settings = {**settings, "dataset": {**dataset, "synthetic": {}}}
    try:
        config = Config.model_validate(settings)
        if config.dataset.path and config.dataset.synthetic:
            raise FacefuseError("dataset: it has both path and synthetic. Keep one.")
        check_names(config)
    except ValidationError as error:
        raise _blamed(_in_plain_words(error), origin) from None
    except FacefuseError as error:
        raise _blamed(error, origin) from None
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
            settings = merge(settings, nested(key, value))
        points.append((point, build_config(settings, "the sweep")))
    return points


def _with_model(layers: list[Layer]) -> list[Layer]:
    """A model's pipeline replaces that of the presets, and lies under all that the user wrote."""
    path = merge_layers(layers).get("model")
    if not isinstance(path, str):
        return layers
    with MODEL.reading(Path(path), with_arrays=False) as (stored, _):
        pipeline = Layer({key: stored["settings"][key] for key in PIPELINE}, path)
    first = next((index for index, layer in enumerate(layers) if layer.origin), len(layers))
    return [*layers[:first], pipeline, *layers[first:]]


def _config_of(layers: list[Layer]) -> Config:
    config = build_config(merge_layers(layers))
    sweep_points(config)  # which checks each point
    return config


def _in_plain_words(error: ValidationError) -> FacefuseError:
    problem = error.errors()[0]
    key = ".".join(part for part in problem["loc"] if isinstance(part, str))
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if problem["type"] == "model_type":
        message = "should be a mapping of keys to values"
    if problem["type"] != "value_error":
        message += f", not {problem['input']!r:.60}"
    if not message.endswith((".", "?")):
        message += "."
    return FacefuseError(f"{key or 'config'}: {message}")


def _origin_of(message: str, layers: list[Layer]) -> str:
    """The layer that brought this mistake in, found by taking the layers off from the top."""
    for count in reversed(range(len(layers))):
        try:
            _config_of(layers[:count])
        except FacefuseError as earlier:
            # Another mistake further down may hide this one, so the layer is blamed only if the message speaks of it.
            if str(earlier) == message or not _speaks_of(message, layers[count].settings):
                continue
        return layers[count].origin
    return ""


def _speaks_of(message: str, settings: Settings) -> bool:
    cause = message.partition(". ")[0]  # what follows may list every choice
    return any(re.search(rf"(?<![\w-]){pattern}(?![\w-])", cause) for pattern in _patterns_for(settings))


def _patterns_for(value: object) -> Iterator[str]:
    """How a message would name each key and each text among these settings. A section counts only in quotes."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield re.escape(f"'{key}'" if isinstance(each, dict) else str(key))
            yield from _patterns_for(each)
    elif isinstance(value, list):
        for each in value:
            yield from _patterns_for(each)
    elif isinstance(value, str):
        yield from (f"'{word}'" for word in re.findall(r"[\w-]+", value))


def _blamed(error: FacefuseError, origin: str) -> FacefuseError:
    """The error with its origin after the key that it starts with, or else in front."""
    if not origin:
        return error
    if start := re.match(r"([\w.-]+)(?: \((in the sweep)\))?: ", str(error)):
        place = f"{start[2]} of {origin}" if start[2] else f"in {origin}"
        return FacefuseError(f"{start[1]} ({place}): {str(error)[start.end() :]}")
    return FacefuseError(f"In {origin}: {error}")
