"""The benchmark's own virtual environment: the interop tests' one holds pyarrow back."""

import sys
from pathlib import Path

from harness import tools

HERE = Path(__file__).resolve().parent
REQUIREMENTS = HERE / "requirements.txt"


def program(name: str) -> Path:
    def install(folder: Path) -> None:
        say("installing the peers")
        tools.run(sys.executable, "-m", "venv", "--clear", folder)
        tools.run(folder / "bin" / "python", "-m", "pip", "install", "--quiet", "-r", REQUIREMENTS)

    return tools.ensure("bench/venv", tools.digest(REQUIREMENTS.read_text()), install) / "bin" / name


def versions() -> dict[str, str]:
    return dict(line.split("==") for line in REQUIREMENTS.read_text().split())


def say(progress: str) -> None:
    print(progress, file=sys.stderr, flush=True)
