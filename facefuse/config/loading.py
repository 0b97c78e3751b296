"""From settings to a checked config."""

import math
from itertools import product
from pathlib import Path

from pydantic import ValidationError

from facefuse.config.layers import PRESETS, Changes, Settings, config_file, merge, nested, read_settings
from facefuse.config.schema import Config
from facefuse.config.systems import check_names
from facefuse.errors import FacefuseError

_MOST_SWEEP_POINTS = 1000


def load_config(source: str | Path | None = None, settings: Changes = (), base: Settings | None = None) -> Config:
    """The arguments are those of `read_settings`."""
    path = config_file(source)
    origin = "" if path.is_relative_to(PRESETS) else f" (in {path})"
    config = build_config(read_settings(source, settings, base), origin)
    sweep_points(config)  # which checks each point
    return config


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
            settings = merge(settings, nested(key, value))
        points.append((point, build_config(settings, " (in the sweep)")))
    return points
