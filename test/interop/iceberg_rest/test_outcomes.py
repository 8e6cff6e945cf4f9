"""Races, lost replies and vended credentials, with Java's servlet behind a gateway."""

import time

import boto3
import pytest

from harness import stores
from iceberg.helpers import Table
from iceberg_rest.gateway import WHEN_APPLIED, Gateway, compact_through_a_timeout


@pytest.fixture
def gateway(on_s3):
    with Gateway(on_s3.uri) as started:
        yield started


@pytest.fixture
def t(spark, maintd, on_s3, gateway):
    t = Table(spark, maintd, on_s3.catalog(spark, {"uri": gateway.uri}), "id INT")
    maintd.add_catalog(t.catalog, uri=gateway.uri)
    t.insert("(1)", "(2)")
    return t


def operations(t) -> list[str]:
    return [snapshot.operation() for snapshot in t.java.snapshots()]


@pytest.mark.parametrize("applied", WHEN_APPLIED)
def test_a_commit_that_is_answered_504_lands_once(t, gateway, applied):
    compact_through_a_timeout(t, gateway, applied)

    t.insert("(3)")
    assert operations(t) == ["append", "append", "replace", "append"]
    assert t.rows() == [(1,), (2,), (3,)]


def test_two_committers_start_from_one_snapshot_on_s3(t, gateway, maintd):
    replies = gateway.start_together()

    compaction = maintd.start("compact", t.name, "--full")
    compaction.wait_until(lambda: len(gateway.faults) == 1, "committing")
    t.insert("(3)")
    compaction.wait()

    assert sorted(b"CommitFailedException" in reply for reply in replies) == [False, True]
    assert sorted(operations(t)[2:]) == ["append", "replace"]
    assert t.rows() == [(1,), (2,), (3,)]
    assert len(t.files()) == 2


def test_vended_credentials_are_all_that_maintd_needs(t, gateway, maintd, on_s3):
    endpoint = on_s3.bucket.endpoint
    root = {"aws_access_key_id": stores.ACCESS_KEY, "aws_secret_access_key": stores.SECRET_KEY}
    sts = boto3.client("sts", endpoint_url=endpoint, region_name=stores.REGION, **root)
    session = sts.assume_role(RoleArn="arn:minio:iam:::role/any", RoleSessionName="maintd")["Credentials"]
    keys = {
        "s3.access-key-id": session["AccessKeyId"],
        "s3.secret-access-key": session["SecretAccessKey"],
        "s3.session-token": session["SessionToken"],
        "s3.session-token-expires-at-ms": str(int(time.time() + 900) * 1000),
    }
    address = {"s3.endpoint": endpoint, "s3.path-style-access": "true"}
    maintd.add_catalog(t.catalog, uri=gateway.uri, properties=address)
    assert "403" in t.compact(expect=1)["error"]["message"]

    gateway.amend = lambda table: table | {"storage-credentials": [{"prefix": t.location, "config": keys}]}

    assert t.compact()["files_removed"] == 2
    assert t.rows() == [(1,), (2,)]
