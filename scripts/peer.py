"""The benchmark's peer: the paper's experiment with Open3D and scikit-learn, handed each scan's true pose.

    python scripts/peer.py POSES.csv FOLDER

POSES.csv has the columns of facefuse's scans.csv, with paths relative to FOLDER. Prints accuracy and EER as JSON. It
leaves out what it can in its own favour: finding the face, the missing-feature experiment, and every output file.
"""

import json
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import combinations
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import open3d as o3d
import pandas as pd
from scipy import ndimage
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_curve
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

RATIOS = (100, 50, 25, 12.5, 6.25)
KINDS = ("mpci", "aei", "ri")
PIXEL_MM, TRAIN, REPEATS, FOLDS = 2.5, 6, 10, 6
Y, X = np.mgrid[94.5:-71:-PIXEL_MM, -67.5:68:PIXEL_MM]
MASK = np.hypot(X / 66, (Y - 12) / 80) <= 1
RAYS = np.dstack([X, Y, np.full_like(X, 200), 0 * X, 0 * X, np.full_like(X, -1)]).astype(np.float32)


def read_and_crop(path, nose, rotvec):
    """The scan turned to face forwards, with its nose tip at the origin, and cropped to 100 mm around it."""
    mesh = read_depth(path) if path.suffix == ".png" else o3d.io.read_triangle_mesh(str(path))
    mesh.translate(-np.asarray(nose)).rotate(Rotation.from_rotvec(rotvec).as_matrix().T, center=(0, 0, 0))
    mesh.remove_vertices_by_mask(np.linalg.norm(np.asarray(mesh.vertices), axis=1) >= 100)
    return mesh


def read_depth(path, focal=525.0):
    """A depth image in millimetres as a mesh, without the triangles that span a jump in depth."""
    depth = np.asarray(o3d.io.read_image(str(path))).astype(float)
    rows, columns = depth.shape
    v, u = np.mgrid[:rows, :columns]
    points = np.dstack([(u - (columns - 1) / 2) * depth / focal, ((rows - 1) / 2 - v) * depth / focal, -depth])
    corner = (v * columns + u)[:-1, :-1].reshape(-1, 1)
    triangles = (corner + np.array([0, columns, 1, 1, columns, columns + 1])).reshape(-1, 3)
    triangles = triangles[np.ptp(depth.ravel()[triangles], axis=1) < 10].astype(np.int32)
    return o3d.geometry.TriangleMesh(
        o3d.utility.Vector3dVector(points.reshape(-1, 3)), o3d.utility.Vector3iVector(triangles)
    )


def decimate(mesh):
    """The mesh at each of `RATIOS`, each simplified from the one before."""
    meshes = [mesh]
    for ratio in RATIOS[1:]:
        meshes.append(meshes[-1].simplify_quadric_decimation(round(len(mesh.triangles) * ratio / 100)))
    return meshes


def cast(mesh):
    """Where the ray of each pixel meets the mesh."""
    scene = o3d.t.geometry.RaycastingScene(nthreads=1)
    scene.add_triangles(o3d.t.geometry.TriangleMesh.from_legacy(mesh))
    return scene.cast_rays(RAYS, nthreads=1)


def geometry(path, nose, rotvec):
    """Open3D's part alone: read, crop, decimate and ray-cast."""
    return [(mesh, cast(mesh)) for mesh in decimate(read_and_crop(path, nose, rotvec))]


def images(path, nose, rotvec):
    """The three images of a scan at each ratio, as (ratios, kinds, pixels)."""
    found = []
    for mesh, hits in geometry(path, nose, rotvec):
        depth = 200 - hits["t_hit"].numpy()
        nearest = tuple(ndimage.distance_transform_edt(np.isinf(depth), return_distances=False, return_indices=True))
        corners = np.asarray(mesh.vertices)[np.asarray(mesh.triangles)[hits["primitive_ids"].numpy()[nearest]]]
        edges = np.linalg.norm(corners - np.roll(corners, 1, axis=2), axis=3).mean(axis=2)
        sigma, depth = 3 / PIXEL_MM, depth[nearest]
        xx, xy, yy = (ndimage.gaussian_filter(depth, sigma, order) / PIXEL_MM**2 for order in ((0, 2), (1, 1), (2, 0)))
        curvature = np.clip(-(xx + yy) / 2 + np.hypot((xx - yy) / 2, xy), -0.15, 0.15)
        found.append([curvature[MASK], ndimage.gaussian_filter(np.log(edges), sigma)[MASK], depth[MASK]])
    return np.array(found, np.float32)


def extractor(samples):
    """PCA+LDA, not yet fitted, for this many training scans."""
    pca = PCA(min(100, samples - 1), random_state=0)
    return make_pipeline(pca, LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.2))


def means_of(features, labels):
    """The mean of each class."""
    return np.array([features[labels == label].mean(axis=0) for label in np.unique(labels)])


def extract(train, labels, probes):
    """The class means, the probes and the out-of-fold training scans, with unit spread within a class."""
    model = extractor(len(train)).fit(train, labels)
    final = model.transform(train)
    held_out = np.empty_like(final)
    for rest, fold in StratifiedKFold(FOLDS).split(train, labels):
        features = extractor(len(rest)).fit(train[rest], labels[rest]).transform(train)
        held_out[fold] = features[fold] @ np.linalg.lstsq(features[rest], final[rest])[0]
    spread = (held_out - means_of(held_out, labels)[labels]).std(axis=0)
    return means_of(final, labels) / spread, model.transform(probes) / spread, held_out / spread


def tree(means, probes, held_out, labels, literal):
    """The probes and the class means as the decision tree fuses them. Arrays are (rows, levels, sets)."""

    def squares(level, matrix):
        return cdist(held_out[:, level] @ matrix, means[:, level] @ matrix, "sqeuclidean")

    def accuracy(distances):
        return (distances.argmin(axis=1) == labels).mean()

    def margin(distances):
        own = np.arange(distances.shape[1]) == labels[:, None]
        return np.tanh((np.sqrt(np.where(own, np.inf, distances).min(axis=1)) - np.sqrt(distances[own])) / 2).mean()

    winners, eye = [], np.eye(len(KINDS))
    for level in range(means.shape[1]):
        trace = means[:, level].var(axis=0)
        alone = np.array([accuracy(squares(level, eye[:, [kind]])) for kind in range(len(KINDS))])
        share = trace / trace.max()
        nodes = [(share[kind] * alone[kind], eye[:, [kind]]) for kind in range(len(KINDS))]
        for subset in map(list, (*combinations(range(3), 2), range(3))):
            weights = eye[:, subset] @ (share + alone)[subset, None] / (share + alone)[subset].sum()
            gain = (means[:, level] @ weights).var() / (weights**2).sum() / trace.max()
            serial = share[subset] @ alone[subset] / (alone[subset].sum() + 1e-9)
            nodes.append((gain * accuracy(squares(level, weights)), weights))
            nodes.append((serial * (1 if literal else accuracy(squares(level, eye[:, subset]))), eye[:, subset]))
        winners.append((*max(nodes, key=lambda node: node[0]), level))
    kept, total, best = [], 0, -np.inf
    for _, matrix, level in sorted(winners, key=lambda node: -node[0]):
        tried = total + squares(level, matrix)
        if (result := accuracy(tried) if literal else margin(tried)) > best:
            kept, total, best = [*kept, (level, matrix)], tried, result
    return [np.hstack([part[:, level] @ matrix for level, matrix in kept]) for part in (probes, means)]


def rates(probes, means, truth):
    """Rank-1 accuracy and EER, by the cosine to each class mean."""
    scores = cosine_similarity(probes, means)
    fmr, hits, _ = roc_curve((truth[:, None] == np.arange(len(means))).ravel(), scores.ravel())
    closest = np.abs(fmr + hits - 1).argmin()
    return (scores.argmax(axis=1) == truth).mean(), (fmr[closest] + 1 - hits[closest]) / 2


def one_split(data, labels, repeat):
    """Each method's `rates` on one random split of the (scans, kinds, pixels) images."""
    rng = np.random.default_rng(repeat)
    train = np.concatenate([rng.permutation(np.flatnonzero(labels == each))[:TRAIN] for each in np.unique(labels)])
    test = np.setdiff1d(np.arange(len(labels)), train)
    with threadpool_limits(1):
        sets = [extract(data[train, kind], labels[train], data[test, kind]) for kind in range(len(KINDS))]
        means, probes, held_out = (np.dstack(part) for part in zip(*sets, strict=True))
        signs = np.sign(np.einsum("cls,cl->ls", means - means.mean(axis=0), means[..., -1]))
        means, probes, held_out = means * signs, probes * signs, held_out * signs
        alone = np.array([rates(held_out[..., kind], means[..., kind], labels[train])[0] for kind in range(len(KINDS))])
        weights = {
            "rrw": alone,
            "mrrw": (10 * alone - np.floor(10 * alone).min()) ** 2 + 1e-9,
            "flda": means.var(axis=0).sum(axis=0),
        }
        alone_weights = dict(zip(KINDS, np.eye(3), strict=True))
        fused = {name: (probes @ each, means @ each) for name, each in (alone_weights | weights).items()}
        fused["concat"] = probes.reshape(len(probes), -1), means.reshape(len(means), -1)
        fused["dt-literal"] = tree(means, probes, held_out, labels[train], literal=True)
        fused["dt"] = tree(means, probes, held_out, labels[train], literal=False)
        return {name: rates(*pair, labels[test]) for name, pair in fused.items()}


def read_poses(table, folder):
    """The scans' paths, nose tips, rotation vectors and class numbers."""
    poses = pd.read_csv(table)
    columns = [poses[[f"{name}_{axis}" for axis in "xyz"]].to_numpy(copy=True) for name in ("nose", "rotvec")]
    return [Path(folder, path) for path in poses["path"]], *columns, pd.factorize(poses["subject"])[0]


def main(table, folder):
    """Run the whole experiment, and print each method's mean rates at the largest ratio."""
    *scans, labels = read_poses(table, folder)
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        data = np.array(list(pool.map(images, *scans, chunksize=4)))
        splits = [
            [pool.submit(one_split, data[:, ratio], labels, repeat) for repeat in range(REPEATS)]
            for ratio in range(len(RATIOS))
        ]
        results = [[future.result() for future in ratio] for ratio in splits]
    print(json.dumps({name: np.mean([each[name] for each in results[0]], axis=0).tolist() for name in results[0][0]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
