"""ClickHouse and DuckDB, which are installed when a test first needs them."""

import json
import subprocess
from pathlib import Path

from harness import tools
from harness.process import clean_env
from harness.rows import sort_rows


class Engine:
    """Calling it runs statements in a new process, and gives the sorted rows of the last."""

    def __init__(self, name: str, tool: str, folder: Path):
        self._command = [tools.python_engine(tool), "-I", Path(__file__).with_name("run_statements.py"), name]
        self._folder = folder

    def __call__(self, *statements: str) -> list[tuple]:
        options = {"cwd": self._folder, "env": clean_env(self._folder), "text": True, "timeout": 300}
        result = subprocess.run(self._command, input=json.dumps(statements), capture_output=True, **options)
        assert result.returncode == 0, result.stderr
        return sort_rows([tuple(row) for row in json.loads(result.stdout)])
