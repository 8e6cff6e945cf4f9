"""A streaming writer keeps the partition spec that it started with."""

import json

from harness import avro
from iceberg_cleanup.helpers import local
from iceberg_deletes.helpers import ids


def upsert(t, api, id, spec, partition):
    """Deletes by key, in a commit that says it is Flink's."""
    api.deleteWhereId(t.java, id, spec, partition)
    file = local(t.metadata_file)
    metadata = json.loads(file.read_text())
    metadata["snapshots"][-1]["summary"] |= {"flink.job-id": "j", "flink.max-committed-checkpoint-id": "1"}
    avro.replace(file, json.dumps(metadata).encode())


def test_rows_stay_in_the_spec_of_a_running_upsert_writer(create, api, maintd):
    t = create("id INT, p STRING, q STRING PARTITIONED BY q")
    t.insert(*(f"({id}, 'a', 'x')" for id in range(12)))  # Beside equality deletes, a merge waits for ten files.
    upsert(t, api, 0, 0, ["x"])
    t.sql("ALTER TABLE {t} REPLACE PARTITION FIELD q WITH p")
    maintd.config["rules"] = [{"tables": "*", "jobs": ["compact"]}]

    assert "stale_writer" in str(maintd("run")["jobs"])
    upsert(t, api, 1, 0, ["x"])
    assert ids(t) == list(range(2, 12))

    upsert(t, api, 9, 1, ["a"])  # It has been restarted.
    assert maintd("compact", t.name)["files_removed"] == 12
    assert ids(t) == list(range(2, 12))
