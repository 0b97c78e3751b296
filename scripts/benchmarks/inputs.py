"""What the parts work on. Each input is made when it is first needed, and never on anyone's time."""

import shutil
from functools import cached_property
from itertools import count

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.timing import Turns, cli
from facefuse.datasets.synthetic import synthetic_scan
from facefuse.geometry.raster import rasterize
from facefuse.io.meshes import ply_bytes

SEED = 2027
FOCAL_PIXELS = 525
FULL_SIZE_ONLY = "--set", "ratios=[100]"


class Bench:
    """The options of the command line, and a scratch folder."""

    def __init__(self, scratch, options):
        self.scratch, self.options, self._numbers = scratch, options, count()

    def warm_up(self):
        """Compile the kernels of an experiment, so that no part pays for that."""
        self.fresh("run", "-c", "quick", "-i", self.synthetic(5, 10))

    def size(self, usual, tiny):
        """One of two sizes, by `--tiny`."""
        return tiny if self.options.tiny else usual

    def turns(self, *works):
        """The `Turns` of each work, which is a function that gives a `Cost`. In each turn they all run, in order."""
        costs = [[work() for work in works] for _ in range(self.options.turns)]
        return [Turns(list(each)) for each in zip(*costs, strict=True)]

    def new_path(self, suffix=""):
        """A name in the scratch folder that nothing has used."""
        return self.scratch / f"{next(self._numbers)}{suffix}"

    def fresh(self, *words, **options):
        """The cost of a facefuse command with an empty cache. Its output folder is then removed."""
        output = self.new_path()
        try:
            return cli(*words, "-o", output, **options)
        finally:
            shutil.rmtree(output, ignore_errors=True)

    @cached_property
    def data(self):
        """The folder of scans."""
        return self.options.data or self.synthetic(self.size(38, 5), 10)

    @cached_property
    def scans(self):
        """Its files."""
        return sorted(self.data.glob("*/*.ply"))

    @cached_property
    def ten_people(self):
        """A small folder of synthetic scans, which have colours."""
        return self.synthetic(self.size(10, 5), 10)

    def synthetic(self, people, scans_each):
        """A new folder of synthetic scans."""
        folder = self.new_path()
        cli("synth", folder, "--subjects", people, "--samples", scans_each, "--seed", SEED)
        return folder

    def first_people(self, folder, people):
        """A folder with links to so many people of another."""
        part = self.new_path()
        part.mkdir()
        for person in people_in(folder)[:people]:
            (part / person.name).symlink_to(person.resolve())
        return part

    def poses(self, folder):
        """The table of poses that the peer is handed: the true ones, or else ours."""
        if (folder / "truth.csv").exists():
            return folder / "truth.csv"
        output = self.scratch / f"poses-{folder.name}"
        cli("render", "--ratio", 100, "-i", folder, "-o", output)
        return output / "scans.csv"

    @cached_property
    def face(self):
        """One synthetic scan, as a mesh."""
        return synthetic_scan(SEED, 0, 1)

    def mesh_file(self, mesh):
        """A mesh as a PLY file."""
        path = self.new_path(".ply")
        path.write_bytes(ply_bytes(mesh))
        return path

    @cached_property
    def depth_map(self):
        """The same face in front of a wall, as a PNG file of 640 × 480 pixels."""
        (x, y, z), path = self.face.vertices.T, self.new_path(".png")
        pixels = 319.5 - FOCAL_PIXELS * x / z, 239.5 + FOCAL_PIXELS * y / z
        depth = -rasterize(*pixels, z[:, None], self.face.triangles, (480, 640))[0]
        Image.fromarray(np.nan_to_num(depth, nan=1100).round().astype(np.uint16)).save(path)
        return path

    def tables(self, people, scans_each, sets=3, settings=""):
        """The config of feature tables, of 64 features each. Scan n, of person n // scans_each, is `xn`."""
        rng, folder, labels = np.random.default_rng(SEED), self.new_path(), np.repeat(np.arange(people), scans_each)
        ids = {"scan": [f"x{scan}" for scan in range(len(labels))], "subject": [f"p{label}" for label in labels]}
        folder.mkdir()
        for index, spread in enumerate(np.linspace(0.9, 0.6, sets)):
            values = spread * rng.normal(size=(people, 64))[labels] + rng.normal(size=(len(labels), 64))
            pd.DataFrame(values.round(3)).add_prefix("f").assign(**ids).to_csv(folder / f"set{index}.csv", index=False)
        features = ", ".join(f"set{index}: set{index}.csv" for index in range(sets))
        (folder / "tables.yaml").write_text(f"dataset: {{features: {{{features}}}}}\n{settings}\n")
        return folder / "tables.yaml"

    def labelled_scores(self, size, seed=0):
        """A file of a label and a score on each line. Another seed is another system on the same comparisons."""
        labels, path = np.where(np.random.default_rng(SEED).random(size) < 0.01, 1, -1), self.new_path(".txt")
        scores = np.random.default_rng(seed).normal(labels, 0.5)
        with path.open("w") as file:
            file.writelines(map("{} {!r}\n".format, labels.tolist(), scores.tolist()))
        return path, labels, scores

    def scores_with_ids(self, people, seed=0):
        """A file in bob's four columns, with ten probes of each person against everyone."""
        probes, claimed = np.indices((10 * people, people)).reshape(2, -1)
        scores, path = np.random.default_rng(seed).normal(3.0 * (probes // 10 == claimed)), self.new_path(".txt")
        columns = (each.tolist() for each in (claimed, probes // 10, probes, scores))
        with path.open("w") as file:
            file.writelines(map("p{} p{} x{} {:.6f}\n".format, *columns))
        return path


def people_in(folder):
    """The folder of each person."""
    return sorted(path for path in folder.iterdir() if path.is_dir())
