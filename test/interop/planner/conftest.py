import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def replay(tmp_path_factory):
    """A program that answers each line of JSON requests with the plan of the planner that it is given."""
    program = tmp_path_factory.mktemp("replay") / "replay"
    package = "./host/internal/plugin/strategy/testdata/replay"
    subprocess.run(["go", "build", "-o", program, package], cwd=Path(__file__).parents[3], check=True)
    return program
