"""Runs the dashboard's Go tests, which need Chromium and fail without it."""

import os

from harness import tools
from harness.process import Process


def test_dashboard_works_in_a_browser(tmp_path):
    package = "./host/internal/service/web"
    command = ["go", "test", "-tags", "servers", "-count", "1", "-v", "-run", "^TestDashboard$", package]
    with Process(command, tmp_path, {**os.environ, "CGO_ENABLED": "0"}, cwd=tools.ROOT) as process:
        code = process.wait(expect=None, timeout=1200)
        print(process.stdout, process.stderr)
        assert code == 0
        assert "--- PASS: TestDashboard " in process.stdout
