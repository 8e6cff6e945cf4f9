"""A stand-in for Nessie: Java's servlet, of whose tables a gateway shows one snapshot and no history."""

import pytest

from iceberg.helpers import contents
from iceberg_rest.gateway import Gateway

NESSIE_PROPERTIES = {"nessie.commit.id": "2e1cfa82", "nessie.commit.ref": "main"}


def without_history(properties: dict):
    def edit(reply: dict) -> dict:
        if metadata := reply.get("metadata"):
            head = metadata["current-snapshot-id"]
            metadata["snapshots"] = [s for s in metadata["snapshots"] if s["snapshot-id"] == head]
            metadata["snapshots"][0].pop("parent-snapshot-id", None)
            metadata["snapshot-log"], metadata["metadata-log"] = metadata["snapshot-log"][-1:], []
            metadata["properties"] |= properties
        return reply

    return edit


@pytest.fixture
def gateway(on_disk):
    with Gateway(on_disk.uri) as started:
        yield started


@pytest.fixture
def t(create, maintd, gateway):
    t = create(type="rest")
    t.append(1, 2)
    maintd.add_catalog(t.catalog, uri=gateway.uri)
    return t


def test_a_refusal_counts_as_unknown_when_the_history_does_not_reach_our_base(t, gateway):
    def repeat_after_a_writer(forward):
        assert forward()[0] == 200
        t.append(3)
        return forward()

    gateway.edit, gateway.faults = without_history(NESSIE_PROPERTIES), [repeat_after_a_writer]

    assert t.compact(expect=6)["error"]["code"] == "commit_unknown"
    assert (t.ids(), len(t.files())) == ([1, 2, 3], 2)
    assert t.compact()["files_removed"] == 2
    assert t.ids() == [1, 2, 3]


@pytest.mark.parametrize("gc", ["false", "true"])
@pytest.mark.parametrize("properties", [NESSIE_PROPERTIES, {}], ids=["marked", "unmarked"])
def test_clean_up_is_refused_whatever_gc_enabled_says(t, gateway, maintd, properties, gc):
    t.sql("INSERT OVERWRITE {t} VALUES (3)")  # Another of Nessie's branches would still have the first two files.
    gateway.edit = without_history(properties | {"gc.enabled": gc})
    maintd.config["rules"] = [{"tables": "*", "jobs": ["orphans"]}]
    before = contents(t.folder)

    messages = [t.orphans(expect=4)["error"]["message"], t.expire_to_one(expect=4)["error"]["message"]]
    messages.append(str(maintd.run("run")[1]))

    for message in messages:
        assert ("Nessie" if properties else "none of its history") in message
        assert "gc.enabled" not in message
    assert contents(t.folder) == before
