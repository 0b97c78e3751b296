from pathlib import Path

import numpy as np

from facefuse.io.archives import MODEL


def test_equal_arrays_are_stored_once_and_others_stay_apart():
    zeros = np.zeros((100, 100))
    arrays = [zeros, zeros.copy(), zeros.ravel(), zeros.astype(np.int64), np.array(["a"]), np.float32(1), zeros[:0]]
    MODEL.save(Path("my.model"), {"arrays": arrays})
    with MODEL.reading(Path("my.model")) as (contents, members):
        assert len(members) == len(arrays)  # with the JSON, and without the copy
        for read, written in zip(contents["arrays"], arrays, strict=True):
            np.testing.assert_array_equal(read, written, strict=True)
