"""The materials of an OBJ file, `.mtl`. Only their diffuse textures matter."""

import os
import re
from collections.abc import Iterator
from typing import BinaryIO

from facefuse.io.paint import ANY_MATERIAL, Texture
from facefuse.io.side_files import SideFile, SideFiles
from facefuse.io.text import plain_lines

_STATEMENT = re.compile(r"^ *(newmtl|map_kd)\b(.{0,4096})", re.IGNORECASE | re.MULTILINE)
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_OPTION = re.compile(rf"-(?:(o|s|t|mm)((?: +{_NUMBER}(?= )){{1,3}})|\w+ +\S+) +", re.IGNORECASE)


def obj_textures(file: BinaryIO, files: SideFiles) -> dict[str, Texture]:
    """The texture of each material that has one. Where a material file cannot be opened, it stands for the texture."""
    materials: dict[str, Texture | None] = {}
    unopened = []
    for library in map(files.referred, _library_names(plain_lines(file.read()))):
        if library.fault:
            unopened.append(library)
            continue
        name = ""
        for keyword, written in _STATEMENT.findall(os.fsdecode(plain_lines(library.contents()))):
            rest = written.strip()
            if keyword.lower() == "newmtl":
                name, materials[rest] = rest, None
            elif rest:
                materials[name] = _texture(rest, files, library)
    textures = {name: texture for name, texture in materials.items() if texture}
    if unopened and not textures:
        return {ANY_MATERIAL: Texture(unopened[0])}
    if len(materials) == len(textures) == 1:  # some exporters never say `usemtl`
        return {ANY_MATERIAL: textures.popitem()[1]}
    return textures


def _library_names(text: bytes) -> Iterator[str]:
    """A line may name several files, or one with spaces in its name."""
    for found in re.finditer(rb"mtllib +(.*)", text):
        if not text[text.rfind(b"\n", 0, found.start()) + 1 : found.start()].strip():
            line = os.fsdecode(found[1]).replace('"', "").partition(" #")[0].strip()
            yield from filter(None, re.split(r"(?i)(?<=\.mtl) +", line))


def _texture(statement: str, files: SideFiles, library: SideFile) -> Texture:
    options: dict[str, list[float]] = {}
    while option := _OPTION.match(statement):
        if option[1]:
            options[option[1].lower()] = [*map(float, option[2].split())]
        statement = statement[option.end() :]
    name = re.sub(r"(\.\w{2,4}\"?) +#.*", r"\1", statement).strip('"')
    return Texture(files.referred(name, library), [*options.get("s", ()), 1, 1][:2], [*options.get("o", ()), 0, 0][:2])
