"""What the storage properties ask for reaches a real object store."""

import boto3
import pytest

from harness import stores
from iceberg.helpers import Table


@pytest.fixture
def t(spark, maintd, bucket):
    t = Table(spark, maintd, spark.iceberg_catalog(on=bucket, type="jdbc"), "id INT")
    for id in range(5):
        spark.sql(f"INSERT INTO {t.name} VALUES ({id})")
    return t


def tags_by_key(bucket) -> dict[str, dict[str, str]]:
    login = {"aws_access_key_id": stores.ACCESS_KEY, "aws_secret_access_key": stores.SECRET_KEY}
    s3 = boto3.client("s3", endpoint_url=bucket.endpoint, region_name=stores.REGION, **login)
    tags = {key: s3.get_object_tagging(Bucket=bucket.name, Key=key)["TagSet"] for key in bucket.keys()}
    return {key: {tag["Key"]: tag["Value"] for tag in tags[key]} for key in tags}


def test_the_daemon_tags_what_it_writes_and_deletes_nothing_while_deletes_are_off(t, spark, maintd, bucket):
    properties = bucket.properties | {
        "s3.write.tags.Cost-Center": "a b",
        "s3.delete.tags.gone": "yes",
        "client.assume-role.arn": "arn:minio:iam:::role/any",
        "s3.multipart.num-threads": "2",
    }
    maintd.env["AWS_ENDPOINT_URL_STS"] = bucket.endpoint
    maintd.add_catalog(t.catalog, properties=properties | {"s3.delete-enabled": "false"})
    maintd.config["rules"] = [{"tables": "*"}]
    assert maintd("config", "check")["passed_over_properties"] == {t.catalog.name: ["s3.multipart.num-threads"]}
    original = set(bucket.keys())
    expire = ("expire", t.name, "--retain-last", "1", "--older-than", "0s")

    maintd("run")
    compacted = tags_by_key(bucket)
    assert {str(tags) for key, tags in compacted.items() if key not in original} == {str({"Cost-Center": "a b"})}

    assert "s3.delete-enabled" in maintd(*expire, expect=4)["error"]["message"]
    assert tags_by_key(bucket) == compacted

    maintd.add_catalog(t.catalog, properties=properties)
    run = maintd(*expire)["run_id"]
    assert original - set(bucket.keys())
    maintd("restore", t.name, "--run", run)
    assert original <= set(bucket.keys())
    assert not [key for key, tags in tags_by_key(bucket).items() if "gone" in tags]
    assert spark.rows(f"SELECT * FROM {t.name}") == [(id,) for id in range(5)]


@pytest.mark.parametrize(
    "settings",
    [
        {"type": "sql", "uri": "jdbc:postgresql://127.0.0.1:1/db;user=u;password=hunter2"},
        {"type": "sql", "uri": "jdbc:postgresql://127.0.0.1:1/db&user=u&password=hunter2"},
        {"warehouse": "abfss://c@account.invalid/w?sig=hunter2"},
    ],
)
def test_a_secret_in_an_address_is_never_shown(maintd, settings):
    maintd.config["catalogs"]["lake"] = {"format": "iceberg", **settings}
    maintd.config["rules"] = [{"tables": "*"}]

    assert "hunter2" not in str(maintd("run", expect=2)) + maintd.stderr


def test_a_secret_in_a_tables_folder_is_never_shown(maintd):
    result = maintd("inspect", "abfss://c@account.invalid/w/t?sig=hunter2", expect=2)

    assert "hunter2" not in str(result) + maintd.stderr
