import pytest

from iceberg_rest.server import rest_server


@pytest.fixture(scope="session")
def on_disk(tmp_path_factory):
    with rest_server(tmp_path_factory.mktemp("rest")) as server:
        yield server


@pytest.fixture(scope="session")
def on_s3(tmp_path_factory, minio):
    with rest_server(tmp_path_factory.mktemp("rest"), minio.new_bucket()) as server:
        yield server
