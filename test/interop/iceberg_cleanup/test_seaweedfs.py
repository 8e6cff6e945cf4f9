"""A SeaweedFS table bucket, which takes only Iceberg's own folders and file names."""

import json

import boto3
import pyarrow as pa
import pytest
from botocore.exceptions import BotoCoreError, ClientError
from pyiceberg.catalog.rest import RestCatalog

from harness import tools
from harness.process import Process, clean_env, free_port
from harness.stores import ACCESS_KEY, REGION, SECRET_KEY, Bucket
from iceberg_cleanup.helpers import TO_ONE

pytestmark = pytest.mark.full


@pytest.fixture
def seaweedfs(tmp_path):
    """Yields the table bucket, and the URI of its REST catalog."""
    folder = tmp_path / "seaweedfs"
    folder.mkdir()
    credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    identity = {"name": "admin", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List", "Tagging"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    services = [f"{name}.port{kind}" for name in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = {name: free_port() for name in [*services, "s3.port.iceberg"]}
    command = [
        *(tools.program("weed"), "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
        *("-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=50"),
        *("-s3", f"-s3.config={folder}/s3.json", *(f"-{name}={port}" for name, port in ports.items())),
    ]
    bucket = Bucket(f"http://127.0.0.1:{ports['s3.port']}", "lake")
    keys = {"aws_access_key_id": ACCESS_KEY, "aws_secret_access_key": SECRET_KEY, "region_name": REGION}
    client = boto3.client("s3tables", endpoint_url=bucket.endpoint, **keys)

    def created():
        try:
            return client.create_table_bucket(name=bucket.name)
        except (BotoCoreError, ClientError):
            return None

    with Process(command, folder, clean_env(folder)) as process:
        process.wait_until(created, "creating the table bucket")
        yield bucket, f"http://127.0.0.1:{ports['s3.port.iceberg']}"


def test_the_trash_of_a_table_bucket_goes_below_data(seaweedfs, maintd, monkeypatch):
    bucket, uri = seaweedfs
    signing = {"rest.sigv4-enabled": "true", "rest.signing-name": "s3", "rest.signing-region": REGION}
    properties = {**bucket.properties, **signing, "prefix": bucket.name}
    for name, value in {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}.items():
        monkeypatch.setenv(name, value)
        maintd.env[name] = value
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    catalog = RestCatalog("lake", uri=uri, warehouse=bucket.url, **properties)
    catalog.create_namespace("db")
    table = catalog.create_table("db.t", pa.schema([("id", pa.int64())]))
    settings = {"format": "iceberg", "type": "rest", "uri": uri, "warehouse": bucket.url, "properties": properties}
    maintd.config["catalogs"]["lake"] = settings

    def churn(*ids):
        for id in ids:
            table.refresh().append(pa.table({"id": [id]}))
        maintd("compact", "lake.db.t", "-o", "min-input-files=2")

    def data_files():
        return [key for key in bucket.keys() if key.endswith(".parquet")]

    churn(1, 2)
    assert "--trash-in data" in maintd("expire", "lake.db.t", *TO_ONE, expect=1)["error"]["message"]

    expire = {"retain-last": 1, "older-than": "0s", "trash-in": "data"}
    maintd.config["rules"] = [{"tables": "*", "jobs": ["expire"], "options": {"expire": expire}}]
    [job] = maintd("run")["jobs"]
    assert (job["state"], len(data_files())) == ("done", 1)

    del maintd.config["rules"]
    swept = maintd("orphans", "lake.db.t", "--older-than", "0s", "--force", "--dry-run")
    assert not [file for file in swept["files"] if "_maintd-trash" in file["path"]]
    assert maintd("restore", "lake.db.t", "--run", job["result"]["run_id"])["register"]
    assert len(data_files()) == 3
    assert maintd("empty-trash", "lake.db.t")["runs"] == [job["result"]["run_id"]]

    churn(3)
    assert maintd("expire", "lake.db.t", *TO_ONE, "--no-trash")["files_deleted"] > 0
    assert not [key for key in bucket.keys() if "_maintd-trash" in key]
    assert sorted(table.refresh().scan().to_arrow()["id"].to_pylist()) == [1, 2, 3]
