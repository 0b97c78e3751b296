"""Images as PNG files, without a plotting library."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from facefuse.arrays import Floats

_TILE_HEIGHT, _MARGIN = 110, 60


def contact_sheet(rows: Sequence[tuple[str, Floats]], title: str = "") -> bytes:
    """A labelled row for each (images, height, width) stack. A row shares one grey scale, and NaN is white."""
    strips = []
    for _, images in rows:
        low, high = np.nanpercentile(images, [0.5, 99.5])
        strip = to_picture((np.hstack(list(images)) - low) / (high - low or 1))
        strips.append(
            strip.resize((strip.width * _TILE_HEIGHT // strip.height, _TILE_HEIGHT), Image.Resampling.NEAREST)
        )
    top = 24 if title else 0
    sheet = Image.new("L", (_MARGIN + max(strip.width for strip in strips), top + _TILE_HEIGHT * len(rows)), 255)
    draw = ImageDraw.Draw(sheet)
    draw.text((4, 4), title, font_size=14)
    for index, ((label, _), strip) in enumerate(zip(rows, strips, strict=True)):
        sheet.paste(strip, (_MARGIN, top + index * _TILE_HEIGHT))
        draw.text((4, top + index * _TILE_HEIGHT + 40), label, font_size=13)
    return png_bytes(sheet)


def to_picture(shades: Floats) -> Image.Image:
    """From 0 for black to 1 for light grey; NaN is white."""
    return Image.fromarray(np.nan_to_num(235 * np.clip(shades, 0, 1), nan=255).astype(np.uint8))


def png_bytes(picture: Image.Image) -> bytes:
    """The picture as a PNG file."""
    buffer = io.BytesIO()
    picture.save(buffer, "PNG")
    return buffer.getvalue()
