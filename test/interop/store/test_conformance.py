"""Runs the Go storage tests that need a server."""

import os

import pytest

from harness import stores, tools
from harness.process import Process


def go_test(folder, flags, settings):
    command = ["go", "test", "-tags", "servers", "-count", "1", "-v", *flags, "./host/internal/store"]
    with Process(command, folder, {**os.environ, "CGO_ENABLED": "0", **settings}, cwd=tools.ROOT) as process:
        code = process.wait(expect=None, timeout=1200)
        print(process.stdout, process.stderr)
        assert code == 0
        return process.stdout


def minio_settings(minio):
    return {
        "MAINTD_TEST_S3_ENDPOINT": minio.endpoint,
        "MAINTD_TEST_S3_ACCESS_KEY": stores.ACCESS_KEY,
        "MAINTD_TEST_S3_SECRET_KEY": stores.SECRET_KEY,
    }


def test_storage_conforms_on_minio(minio, tmp_path):
    assert "--- PASS: TestMinIO " in go_test(tmp_path, ["-run", "TestMinIO"], minio_settings(minio))


@pytest.mark.full
def test_writer_memory_benchmark_runs_on_minio(minio, tmp_path):
    assert "peak-MiB" in go_test(tmp_path, ["-run", "^$", "-bench", "MinIOWriter"], minio_settings(minio))


@pytest.mark.full
def test_storage_conforms_on_azurite(azurite, tmp_path):
    settings = {
        "MAINTD_TEST_AZURE_ENDPOINT": azurite,
        "MAINTD_TEST_AZURE_ACCOUNT": stores.AZURE_ACCOUNT,
        "MAINTD_TEST_AZURE_KEY": stores.AZURE_KEY,
    }
    assert "--- PASS: TestAzurite " in go_test(tmp_path, ["-run", "TestAzurite"], settings)
