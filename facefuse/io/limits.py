"""How large an input may be. Each limit is far above real use, and is checked before the work that it guards."""

from facefuse.errors import FacefuseError

TRIANGLES = 10_000_000
VERTICES = 10_000_000
PIXELS = 16_000_000
PICTURE_PIXELS = 4096 * 4096
TEXTURES = 100
FILE_BYTES = 1_000_000_000
UNPACKED_BYTES = 200_000_000
TABLE_BYTES = 4_000_000_000
YAML_BYTES = 100_000
YAML_VALUES = 10_000
NESTING = 32


def check(count: int, limit: int, what: str) -> None:
    """Refuse a count beyond its limit. The message gives the cause, and the caller adds the file's name."""
    if count > limit:
        raise FacefuseError(f"it has more {what} than the limit of {limit:,}")
