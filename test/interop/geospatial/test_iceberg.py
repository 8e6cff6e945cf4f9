"""Geometry and geography columns, which only Iceberg's own API writes and reads."""

import json

import pytest

from daemon.helpers import Daemon
from default_rule.watch import look

PLAIN = {
    "shape": "geometry",
    "mapped": "geometry(srid:3857)",
    "place": "geography",
    "route": "geography(EPSG:4269, karney)",
}
NESTED = {
    "site": {"type": "struct", "fields": [{"id": 1, "name": "outline", "required": True, "type": "geometry"}]},
    "stops": {"type": "list", "element-id": 1, "element-required": False, "element": "geography"},
    "areas": {"type": "map", "key-id": 1, "key": "string", "value-id": 2, "value-required": False, "value": "geometry"},
}


def fill(create, api, files: int, rows: int, properties=None):
    t = create("id INT", {"format-version": 3} | (properties or {}))
    api.append(t.java, 0, 5)  # from before the columns
    for name, type in PLAIN.items():
        api.addColumn(t.java, name, type)
    for name, type in NESTED.items():
        api.addNestedColumn(t.java, None, name, json.dumps(type))
    for seed in range(files):
        api.append(t.java, seed, rows)
    return t


@pytest.mark.parametrize(
    ("rows", "flags", "properties"),
    [
        (40, [], {}),
        pytest.param(1500, [], {"write.parquet.page-row-limit": 500}, marks=pytest.mark.full),  # whose pages are copied
        pytest.param(40, ["--sort", "id"], {"write.metadata.metrics.default": "full"}, marks=pytest.mark.full),
    ],
    ids=["small", "large", "sorted"],
)
def test_outputs_are_like_javas(create, api, footers, rows, flags, properties):
    t = fill(create, api, 3, rows, properties)
    before = api.read(t.java)

    assert t.compact(*flags)["files_added"] == 1

    assert api.read(t.java) == before
    metrics, [output] = dict(api.metrics(t.java)), api.files(t.java)
    assert len(footers.columns(output).splitlines()) == len(PLAIN) + len(NESTED)
    assert not footers.hasByteBounds(output)
    assert "null" not in metrics["mapped"] + metrics["site.outline"]

    api.rewrite(t.java)
    assert api.read(t.java) == before
    [javas] = api.files(t.java)
    assert metrics == dict(api.metrics(t.java))
    assert footers.columns(output) == footers.columns(javas)
    assert footers.boxes(output) == footers.boxes(javas)


@pytest.mark.full
def test_every_job_works(create, api, maintd):
    t = fill(create, api, 6, 20)
    api.deleteWhereId(t.java, 7, 0, [])
    before = api.read(t.java)
    maintd.config["rules"] = [{"tables": "*", "options": {"threshold": {"quiet-for": "1ms"}}}]
    daemon = Daemon(maintd)
    assert look(daemon, t.name)["state"] == "healthy"
    daemon.process.kill()
    assert len(api.files(t.java)) == 1

    api.append(t.java, 9, 1)
    assert set(before.splitlines()) < set(after := api.read(t.java).splitlines())
    assert [column["name"] for column in maintd("analyze", t.name)["columns"]] == ["id"]
    maintd("compact", t.name, "--sort", "shape", expect=2)
    maintd("inspect", t.name)
    maintd("compact-manifests", t.name)
    maintd("expire", t.name, "--retain-last", 1, "--older-than", 0)
    maintd("orphans", t.name, "--older-than", 0, "--force")
    assert maintd("check", t.name, "--deep")["skipped"] == []
    assert api.read(t.java).splitlines() == after
