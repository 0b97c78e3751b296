"""Turn a clone of RAP3DF into folders of depth maps, each with a config that runs.

    python scripts/prepare_rap3df.py CLONE OUT [--people 38] [--skip 0]

RAP3DF (github.com/Piemontez/rap3df-database) holds Kinect v2 captures, for academic use. This writes OUT/rap3df-v1 and
OUT/rap3df-v2 from the first ids, in sorted order, that have enough captures.
"""

import argparse
import json
import sys
from pathlib import Path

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


def millimetres(path):
    """A capture's counts are steps of 4 mm up to 1028 mm, and of 8 mm from there. 0 is no reading."""
    if not path.is_file() or path.stat().st_size != 2 * ROWS * COLUMNS:
        sys.exit(f"Error: {path} is missing, or is not a capture of {ROWS} × {COLUMNS} pixels.")
    counts = np.fromfile(path, "<u2").reshape(ROWS, COLUMNS).astype(np.int64)
    return (np.where(counts < 128, 514 + 4 * counts, 1028 + 8 * (counts - 128)) * (counts > 0)).astype(np.uint16)


def version_1(clone):
    """Each id's captures as (pose, path), for the ids with at least four."""
    for folder in sorted((clone / "rap3df_data").glob("*/")):
        captures = sorted(
            ("free" if path.parent.name == "tests" else "front", path) for path in folder.rglob("*xyz_depth.data")
        )
        if len(captures) >= 4:
            yield sorted(captures, key=lambda capture: capture[0] != "front")


def version_2(clone):
    """The same for the ids with exactly six, since some longer ones hold several people."""
    index = clone / "rap3df_data_02" / "database.json"
    for _, poses in sorted(json.loads(index.read_bytes()).items()) if index.exists() else ():
        captures = [
            (pose, clone / entry["depth_data_with_bg"])
            for pose, entries in (sorted(poses.items()) if isinstance(poses, dict) else ())
            for entry in (entries if isinstance(entries, list) else ())
            if isinstance(entry, dict) and "depth_data_with_bg" in entry
        ]
        if len(captures) == 6:
            yield captures


def write(folder, people, first, train):
    maps = {
        (f"p{person:02d}/{number}_{''.join(filter(str.isalnum, pose))}.png", f"p{person:02d}", pose): millimetres(path)
        for person, captures in enumerate(people, first)
        for number, (pose, path) in enumerate(captures)
    }
    for (name, subject, _), depth in maps.items():
        (folder / subject).mkdir(parents=True, exist_ok=True)
        Image.fromarray(depth).save(folder / name)
    (folder / "scans.csv").write_bytes(csv_bytes(pd.DataFrame(list(maps), columns=["path", "subject", "pose"])))
    (folder / f"{folder.name}.yaml").write_text(CONFIG.format(train=train))
    print(f"{len(maps)} scans of {len(people)} people. Run: facefuse run -c {folder / folder.name}.yaml")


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
