"""Turn a clone of RAP3DF into folders of depth maps with colour and infrared pictures, each with a config that runs.

    python scripts/prepare_rap3df.py CLONE OUT [--people 38] [--skip 0]

RAP3DF (github.com/Piemontez/rap3df-database) holds Kinect v2 captures, for academic use. This writes OUT/rap3df-v1 and
OUT/rap3df-v2 from the first ids, in sorted order, that have enough captures.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from facefuse.io.tables import csv_bytes

ROWS, COLUMNS = 149, 119
CONFIG = """\
dataset:
  path: scans.csv
  depth: {{fx: 365, fy: 365, scale: 1.0}}    # the sensor's usual focal length; the captures have no calibration
protocol: {{train: {train}, repeats: 20, seed: 0}}
"""


class Capture(NamedTuple):
    """The files of one capture. A picture is None where the source lists none."""

    pose: str
    depth: Path
    colour: Path | None
    ir: Path | None
    gender: str = ""


def millimetres(path):
    """A capture's counts are steps of 4 mm up to 1028 mm, and of 8 mm from there. 0 is no reading."""
    if not path.is_file() or path.stat().st_size != 2 * ROWS * COLUMNS:
        sys.exit(f"Error: {path} is missing, or is not a capture of {ROWS} × {COLUMNS} pixels.")
    counts = np.fromfile(path, "<u2").reshape(ROWS, COLUMNS).astype(np.int64)
    return (np.where(counts < 128, 514 + 4 * counts, 1028 + 8 * (counts - 128)) * (counts > 0)).astype(np.uint16)


def picture(path, mode):
    """A picture on the depth map's grid, or None, with a warning, if the source has no such."""
    if path is None:
        return None
    try:
        with Image.open(path, formats=["BMP"]) as image:
            if image.size == (COLUMNS, ROWS):
                return image.convert(mode)
            cause = f"it is not {COLUMNS} × {ROWS} pixels"
    except OSError as error:
        cause = error.strerror or "it is damaged"
    print(f"Warning: {path} is left out: {cause}.", file=sys.stderr)
    return None


def version_1(clone):
    """Each id's captures, the frontal one first, for the ids with at least four."""
    for folder in sorted((clone / "rap3df_data").glob("*/")):
        captures = [
            Capture(
                "free" if path.parent.name == "tests" else "front",
                path,
                path.with_name(path.name.replace("xyz_depth.data", "xy.bmp")),
                path.with_name(path.name.replace("xyz_depth.data", "xy_ir_view.bmp")),
            )
            for path in sorted(folder.rglob("*xyz_depth.data"))
        ]
        if len(captures) >= 4:
            yield sorted(captures, key=lambda capture: capture.pose != "front")


def version_2(clone):
    """The same for the ids with exactly six, since some longer ones hold several people."""
    index = clone / "rap3df_data_02" / "database.json"
    for _, poses in sorted(json.loads(index.read_bytes()).items()) if index.exists() else ():
        if not isinstance(poses, dict):
            continue
        demography = poses.get("demography")
        gender = demography.get("gender") if isinstance(demography, dict) else None
        captures = [
            Capture(
                pose,
                clone / entry["depth_data_with_bg"],
                *(clone / entry[key] if entry.get(key) else None for key in ("rgb_with_bg", "ir_with_bg")),
                gender or "",
            )
            for pose, entries in sorted(poses.items())
            for entry in (entries if isinstance(entries, list) else ())
            if isinstance(entry, dict) and "depth_data_with_bg" in entry
        ]
        if len(captures) == 6:
            yield captures


def write(folder, people, first, train):
    rows, images = [], {}
    for person, captures in enumerate(people, first):
        for number, capture in enumerate(captures):
            name = f"p{person:02d}/{number}_{''.join(filter(str.isalnum, capture.pose))}"
            row = {"path": f"{name}.png", "subject": f"p{person:02d}", "pose": capture.pose, "gender": capture.gender}
            images[row["path"]] = Image.fromarray(millimetres(capture.depth))
            for column, image in ("colour", picture(capture.colour, "RGB")), ("ir", picture(capture.ir, "L")):
                row[column] = f"{column}/{name}.png" if image else ""
                if image:
                    images[row[column]] = image
            rows.append(row)
    for name, image in images.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(folder / name)
    (folder / "scans.csv").write_bytes(csv_bytes(pd.DataFrame(rows)))
    (folder / f"{folder.name}.yaml").write_text(CONFIG.format(train=train))
    print(f"{len(rows)} scans of {len(people)} people. Run: facefuse run -c {folder / folder.name}.yaml")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clone", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--people", type=int, default=38, help="how many to take (default 38)")
    parser.add_argument("--skip", type=int, default=0, help="how many to pass over first")
    options = parser.parse_args()
    chosen = slice(options.skip, options.skip + options.people)
    versions = [
        (options.out / f"rap3df-v{number}", list(find(options.clone))[chosen], train)
        for number, find, train in ((1, version_1, 3), (2, version_2, 4))
    ]
    if not any(people for _, people, _ in versions):
        sys.exit(f"Error: found no people in {options.clone}. It should hold rap3df_data/ and rap3df_data_02/.")
    for folder, _, _ in versions:
        if folder.exists():
            sys.exit(f"Error: {folder} exists already. Choose another folder.")
    for folder, people, train in versions:
        if people:
            write(folder, people, options.skip, train)


if __name__ == "__main__":
    main()
