"""The font of the figures.

A PDF file embeds the letters that it uses. Cutting them out of the whole of DejaVu Sans takes longer than drawing the
figure, so they come from a copy with the common letters alone, which is made once and kept in matplotlib's cache.
"""

import io
from functools import cache
from pathlib import Path

import matplotlib
from matplotlib.font_manager import FontEntry, fontManager

from facefuse.io.atomic import write_atomic

_WHOLE, _COMMON = "DejaVu Sans", "DejaVu Sans Common"
_COMMON_LETTERS = "".join(map(chr, range(32, 127))) + "−–…×"


@cache
def font_families() -> list[str]:
    """The value for matplotlib's `font.family`. A letter that the first family lacks comes from the second."""
    path = Path(matplotlib.get_cachedir(), f"facefuse-common-letters-{matplotlib.__version__}.ttf")
    if not path.exists():
        whole = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
        write_atomic(path, _with_common_letters(whole), public=True, durable=True)
    fontManager.ttflist.append(FontEntry(fname=str(path), name=_COMMON, weight=400, size="scalable"))
    return [_COMMON, _WHOLE]


def _with_common_letters(font_file: Path) -> bytes:
    from fontTools import subset

    # Without ligatures, for which matplotlib would embed the font a second time.
    options = subset.Options(layout_features=[], legacy_kern=True, name_IDs=range(7), notdef_outline=True)
    options.drop_tables += ["FFTM", "GSUB", "GPOS", "GDEF", "MATH"]
    font, subsetter, buffer = subset.load_font(font_file, options), subset.Subsetter(options), io.BytesIO()
    subsetter.populate(text=_COMMON_LETTERS)
    subsetter.subset(font)
    font.save(buffer)
    return buffer.getvalue()
