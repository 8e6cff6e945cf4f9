"""What lands in Java's REST servlet between our last look at a table and our expiry."""

import pytest

from iceberg_rest.gateway import WHEN_APPLIED, Gateway

pytestmark = pytest.mark.full


@pytest.fixture
def gateway(on_disk):
    with Gateway(on_disk.uri) as started:
        yield started


def overwritten(create, gateway, version=2):
    """Returns a table that only maintd reaches through the gateway, and its second snapshot of three."""
    t = create({"format-version": version}, type="rest")
    t.maintd.add_catalog(t.catalog, uri=gateway.uri)
    t.append(1, 2)
    second = t.snapshot
    t.sql("INSERT OVERWRITE {t} VALUES (3)")
    return t, second


def just_before(gateway, change):
    def fault(forward):
        change.commit()
        return forward()

    gateway.faults = [fault]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_refs_that_the_catalog_drops_are_made_again(create, gateway, version):
    t, second = overwritten(create, gateway, version)
    refs = t.java.manageSnapshots().createTag("late", second).setMaxRefAgeMs("late", 10**9).createBranch("side", second)
    just_before(gateway, refs)
    t.expire_to_one("--no-trash")
    t.orphans("--no-trash")

    assert not gateway.faults
    assert t.java.refs()["late"].maxRefAgeMs() == 10**9
    t.sql("INSERT INTO {t}.branch_side VALUES (4)")
    t.append(5)
    t.expire()
    assert [t.ids(f"VERSION AS OF '{ref}'") for ref in ("late", "side", "main")] == [[1, 2], [1, 2, 4], [3, 5]]
    assert t.maintd("check", t.name)["damage"] == []


def test_a_rollback_keeps_its_snapshot(create, gateway):
    t, second = overwritten(create, gateway)
    just_before(gateway, t.java.manageSnapshots().rollbackTo(second))
    assert t.expire_to_one("--no-trash")["snapshots_expired"] == 1
    assert t.ids() == [1, 2]


@pytest.mark.parametrize("applied", WHEN_APPLIED)
def test_an_expiry_that_is_answered_504_is_settled(create, gateway, applied):
    t, _ = overwritten(create, gateway)
    before, delayed = t.stored(), gateway.time_out(applied)
    if applied == "late":
        assert t.expire_to_one(expect=6)["error"]["code"] == "commit_unknown"
        assert before <= t.stored()
        gateway.down = False
        assert delayed.pop()()[0] == 200
        t.expire_to_one()
    else:
        assert t.expire_to_one()["snapshots_expired"] == 2
    assert (t.stored(), t.ids()) == (t.reachable(), [3])
