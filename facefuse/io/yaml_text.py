"""Safe YAML of bounded size."""

from pathlib import Path
from typing import Any

import yaml

from facefuse.errors import FacefuseError
from facefuse.io import limits


def read_yaml(path: Path) -> Any:
    """The values in a YAML file."""
    try:
        with path.open("rb") as file:
            data = file.read(limits.YAML_BYTES + 1)
    except OSError as error:
        raise FacefuseError(f"Cannot read {path}: {error.strerror}.") from error
    return parse_yaml(data, str(path))


def parse_yaml(text: str | bytes, origin: str) -> Any:
    """The values in a YAML text. `origin` names it in errors."""
    try:
        limits.check(len(text), limits.YAML_BYTES, "bytes")
        depth = 0
        for event in yaml.parse(text, yaml.SafeLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            limits.check(depth, limits.NESTING, "levels of nesting")
        _check_nodes(yaml.compose(text, yaml.SafeLoader))
        return yaml.safe_load(text)
    except yaml.reader.ReaderError as error:
        raise FacefuseError(f"{origin} is not Unicode text. Save it with the UTF-8 encoding.") from error
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = " Indent with spaces, not tabs." if r"'\t'" in str(error.problem) else ""
        if "double-quoted" in str(error.context):
            hint = " Put a path with backslashes in single quotes."
        raise FacefuseError(f"{origin}{line}: this is not valid YAML: {error.problem}.{hint}") from error
    except ValueError as error:
        raise FacefuseError(f"Cannot read {origin}: {error}.") from error


def _check_nodes(root: yaml.Node | None) -> None:
    """Count the values as the aliases would expand them, and refuse a key that would silently replace another."""
    waiting, count = [(root, 0)], 0
    while waiting:
        node, depth = waiting.pop()
        count += 1
        limits.check(count + len(waiting), limits.YAML_VALUES, "values")
        limits.check(depth, limits.NESTING, "levels of nesting")
        if isinstance(node, yaml.SequenceNode):
            waiting += ((child, depth + 1) for child in node.value)
        elif isinstance(node, yaml.MappingNode):
            keys = set()
            for key, child in node.value:
                if not isinstance(key, yaml.ScalarNode) or key.value in keys:
                    raise FacefuseError(f"the key on line {key.start_mark.line + 1} is given twice, or is not a name")
                keys.add(key.value)
                waiting.append((child, depth + 1))


def yaml_text(settings: Any) -> str:
    """Settings as YAML, in their own order."""
    return yaml.safe_dump(settings, sort_keys=False, default_flow_style=None, allow_unicode=True, width=100)
