import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import cli

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def faces(tmp_path_factory):
    """Eight synthetic people with eight scans each. Tests must not change it."""
    folder = tmp_path_factory.mktemp("synthetic") / "faces"
    cli("synth", folder, "--subjects", 8, "--samples", 8)
    return folder


@pytest.fixture
def outside():
    if "FACEFUSE_TEST_DATA" not in os.environ:
        pytest.skip("FACEFUSE_TEST_DATA does not name the folder of outside data")
    return Path(os.environ["FACEFUSE_TEST_DATA"])
