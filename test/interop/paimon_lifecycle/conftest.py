from pathlib import Path

import pytest

from paimon_lifecycle.helpers import Folder


@pytest.fixture(scope="module")
def lifecycle(module_spark):
    return module_spark.load(Path(__file__).with_name("Lifecycle.java"))


@pytest.fixture
def folder(lifecycle, tmp_path) -> Folder:
    """A table that is yet to be created."""
    return Folder(lifecycle, tmp_path / "db.db" / "t")
