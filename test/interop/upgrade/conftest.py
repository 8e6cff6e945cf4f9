import contextlib
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import tools

FIRST_RELEASE = "5c7e4c8fc345d5eb6062a1cf8b454f94b131dbe2"


def _build(folder: Path) -> None:
    wanted = ["git", "-C", tools.ROOT, "cat-file", "-e", f"{FIRST_RELEASE}^{{commit}}"]
    if subprocess.run(wanted, capture_output=True).returncode != 0:
        raise tools.ToolError(
            f"{tools.ROOT} lacks the first release, commit {FIRST_RELEASE}. These tests need a clone with "
            "the whole history; for a shallow one, run `git fetch --unshallow`."
        )
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    archive = folder / "source.tar"
    tools.run("git", "-C", tools.ROOT, "archive", "--output", archive, FIRST_RELEASE)
    tools.run("tar", "-xf", archive, "-C", folder)
    archive.unlink()
    # The cache may lie inside another repository, which Go would try to describe.
    tools.run("make", "-C", folder, "build", f"VERSION={FIRST_RELEASE[:7]}", "GOFLAGS=-buildvcs=false")


@pytest.fixture(scope="session")
def first_release() -> Path:
    """The `dist` folder of the first release."""
    return tools.ensure("first-release", FIRST_RELEASE, _build) / "dist"


@pytest.fixture
def before_the_upgrade(maintd, first_release):
    """Within `with before_the_upgrade():`, `maintd` is the first release. Its files stay as it leaves them."""

    @contextlib.contextmanager
    def old():
        new, maintd.binary = maintd.binary, first_release / "maintd"
        assert maintd("version")["version"] == FIRST_RELEASE[:7]
        yield
        maintd.close()
        maintd.binary = new

    return old
