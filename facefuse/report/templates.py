"""Fill in a page's template."""

import base64
from pathlib import Path

import jinja2

from facefuse.report.canvas import Plot
from facefuse.report.numbers import percent


def fill_template(name: str, /, **values: object) -> str:
    """The HTML of a template in this folder. Every value is escaped, so a user's text stays text."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters |= {"percent": percent, "base64": lambda data: base64.b64encode(data).decode()}
    templates.tests["plot"] = lambda part: isinstance(part, Plot)
    return templates.get_template(name).render(values)
