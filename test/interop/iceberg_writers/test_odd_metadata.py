"""Metadata that Java reads although it would not write it so."""

import datetime
import json

import pytest

from harness import avro
from iceberg.helpers import contents
from iceberg_cleanup.helpers import local
from iceberg_writers import jobs, metadata
from iceberg_writers.metadata import AvroFile

COUNTS = [f"{status}_{what}_count" for status in metadata.STATUSES for what in ("files", "rows")]


def small_files(create, version):
    """Six commits to two partitions. From version 2 on, a row is deleted too."""
    properties = {"format-version": version, "write.delete.mode": "merge-on-read"}
    t = create(properties, definition="id BIGINT, p STRING PARTITIONED BY p")
    t.insert(*(f"({n}, 'a'), ({n + 10}, 'a'), ({n + 20}, 'b')" for n in range(6)))
    if version > 1:
        t.sql("DELETE FROM {t} WHERE id = 1")
    return t


def java_builds_on(t):
    rows = t.rows()
    t.sql("INSERT INTO {t} SELECT * FROM {t}")
    t.call("rewrite_data_files", ", options => map('rewrite-all', 'true')")
    t.call("rewrite_manifests")
    assert t.rows() == sorted(rows * 2, key=rows.index)


def overstated_existing_files(t):
    metadata.edit_listed(t, lambda record: record.update(existing_files_count=record["existing_files_count"] + 3))


def null_counts(t):
    metadata.edit_listed(t, lambda record: record.update(dict.fromkeys(COUNTS)))


def no_version_hint(t):
    (t.folder / "metadata" / "version-hint.text").unlink()


def null_counts_before_an_upgrade(t):
    null_counts(t)
    t.sql("ALTER TABLE {t} SET TBLPROPERTIES ('format-version' = '3')")


def no_count_fields(t):
    def change(file):
        file.schema["fields"] = [field for field in file.schema["fields"] if field["name"] not in COUNTS]

    metadata.edit_lists(t, change)


def understated_counts(t):
    metadata.edit_listed(t, lambda record: record.update(added_files_count=1, added_rows_count=1))


def overstated_lengths(t):
    metadata.edit_listed(t, lambda record: record.update(manifest_length=record["manifest_length"] + 100))


def understated_lengths(t):
    metadata.edit_listed(t, lambda record: record.update(manifest_length=100))


def overstated_lengths_and_files(t):
    overstated_lengths(t)
    overstated_existing_files(t)


def overstated_lengths_and_null_counts(t):
    overstated_lengths(t)
    null_counts(t)


def manifests_in_place_of_lists(t):
    def change(snapshot):
        listed = AvroFile.read(snapshot.pop("manifest-list")).records
        snapshot["manifests"] = [record["manifest_path"] for record in listed]

    metadata.edit_snapshots(t, change)


def no_summaries(t):
    metadata.edit_snapshots(t, lambda snapshot: snapshot.pop("summary"))


def no_operations(t):
    metadata.edit_snapshots(t, lambda snapshot: snapshot["summary"].pop("operation"))


def the_first_form_of_version_1(t):
    manifests_in_place_of_lists(t)
    kept = ("format-version", "location", "last-updated-ms", "last-column-id", "schema", "partition-spec")

    def change(document):
        for key in set(document) - {*kept, "table-uuid", "current-snapshot-id", "snapshots"}:
            del document[key]
        del document["schema"]["schema-id"], document["partition-spec"][0]["field-id"]
        for snapshot in document["snapshots"]:
            del snapshot["summary"], snapshot["schema-id"]

    metadata.edit(t, change)


def odd_json(t):
    def change(document):
        document |= {"last-sequence-number": "none", "next-row-id": [], "snapshot-log": {}, "metadata-log": {}}
        document["location"] += "/"
        document["refs"]["main"]["type"] = "BRANCH"
        document["snapshots"][0] |= {"parent-snapshot-id": -1, "schema-id": None}
        document["partition-specs"][0]["fields"][0]["transform"] = "Identity"
        document["schemas"][0]["fields"][0]["type"] = "LONG"

    metadata.edit(t, change)
    file = metadata.current_file(t)
    avro.replace(file, b"\xef\xbb\xbf" + file.read_bytes() + b"\n}")


def in_all_avro_files(change):
    def apply(t):
        metadata.edit_manifests(t, change, every=2)
        metadata.edit_lists(t, change)

    apply.__name__ = change.__name__
    return apply


@in_all_avro_files
def no_field_ids(file):
    for node in metadata.objects_in(file.schema):
        node.pop("field-id", None)
        node.pop("element-id", None)


@in_all_avro_files
def quoted_field_ids(file):
    for field in file.fields():
        field["field-id"] = str(field["field-id"])


@in_all_avro_files
def no_headers(file):
    file.header = {}


@in_all_avro_files
def nulls_last_and_fields_reversed(file):
    for field in file.fields():
        if isinstance(field["type"], list):
            field["type"].reverse()
            field.pop("default", None)
    file.schema["fields"].reverse()


@in_all_avro_files
def required_fields_of_the_writers_own(file):
    file.schema["fields"] += [{"name": "own", "type": "long", "field-id": 9001}, {"name": "no_id", "type": "string"}]
    for record in file.records:
        record |= {"own": 7, "no_id": "x"}


@in_all_avro_files
def bzip2(file):
    file.codec = "bzip2"


@in_all_avro_files
def xz(file):
    file.codec = "xz"


def old_field_names(t):
    def change(file):
        for status in metadata.STATUSES:
            new, old = f"{status}_files_count", f"{status}_data_files_count"
            file.field(new)["name"] = old
            for record in file.records:
                record[old] = record.pop(new)

    metadata.edit_lists(t, change)


def narrower_types(t):
    """Fields that Java has as optional are required, and one of its maps has no ids."""

    def change_list(file):
        for name in ("partitions", "lower_bound"):
            file.field(name)["type"] = file.field(name)["type"][1]
            del file.field(name)["default"]

    def change_manifest(file):
        sizes = file.field("column_sizes")
        sizes["type"] = sizes["type"][1]
        del sizes["default"]
        for field in file.field("lower_bounds")["type"][1]["items"]["fields"]:
            del field["field-id"]

    metadata.edit_manifests(t, change_manifest, every=2)
    metadata.edit_lists(t, change_list)


def odd_bounds(t):
    def change(file):
        if not file.get("content"):
            file["lower_bounds"] = [{"key": 1, "value": b"\0" * 12}, {"key": 99, "value": b""}]
            file["upper_bounds"] = [{"key": 2, "value": b"z"}]
            file["split_offsets"], file["sort_order_id"] = [], 42

    metadata.edit_files(t, change)


def wrong_totals(t):
    def change(snapshot):
        snapshot["summary"] |= {"total-records": "999", "total-files-size": "1"}

    metadata.edit_snapshots(t, change)


def overstated_record_counts(t):
    metadata.edit_files(t, lambda file: file.update(record_count=file["record_count"] + 5))


def overstated_sizes(t):
    metadata.edit_files(t, lambda file: file.update(file_size_in_bytes=file["file_size_in_bytes"] + 500))


def understated_sizes(t):
    metadata.edit_files(t, lambda file: file.update(file_size_in_bytes=file["file_size_in_bytes"] - 50))


def case(change, version, maintain=jobs.by_commands, marks=()):
    return pytest.param(change, version, maintain, id=f"{change.__name__}-v{version}-{maintain.__name__}", marks=marks)


def full(change, version, maintain=jobs.by_commands):
    return case(change, version, maintain, pytest.mark.full)


@pytest.mark.parametrize(
    ("change", "version", "maintain"),
    [
        case(overstated_existing_files, 1),
        case(null_counts, 1),
        case(no_version_hint, 2),
        full(overstated_existing_files, 1, jobs.by_daemon),
        full(null_counts, 1, jobs.by_daemon),
        full(no_version_hint, 2, jobs.by_daemon),
        full(the_first_form_of_version_1, 1, jobs.by_daemon),
        full(no_field_ids, 2, jobs.by_daemon),
        full(overstated_existing_files, 2),
        full(null_counts_before_an_upgrade, 1),
        full(no_count_fields, 1),
        full(understated_counts, 2),
        full(overstated_lengths, 2),
        full(understated_lengths, 2),
        full(overstated_lengths_and_files, 2),
        full(overstated_lengths_and_null_counts, 1),
        full(manifests_in_place_of_lists, 1),
        full(no_summaries, 2),
        full(no_operations, 2),
        full(the_first_form_of_version_1, 1),
        full(odd_json, 1),
        full(no_field_ids, 2),
        full(quoted_field_ids, 2),
        full(no_headers, 2),
        full(nulls_last_and_fields_reversed, 2),
        full(required_fields_of_the_writers_own, 2),
        full(bzip2, 2),
        full(xz, 2),
        full(old_field_names, 1),
        full(narrower_types, 2),
        full(odd_bounds, 2),
    ],
)
def test_what_java_reads_is_maintained(create, change, version, maintain):
    t = small_files(create, version)
    before, history = jobs.read(t), t.history()
    change(t)
    assert t.history() == history  # Unlike Spark, Java's own reader needs no summary.

    maintain(t, before)

    # PyIceberg could not read these before either.
    if change not in (odd_json, nulls_last_and_fields_reversed, the_first_form_of_version_1):
        assert t.python_rows() == before[0]
    java_builds_on(t)


@pytest.mark.full
@pytest.mark.parametrize("route", ["commands", "daemon"])
@pytest.mark.parametrize("change", [wrong_totals, overstated_record_counts, overstated_sizes, understated_sizes])
def test_figures_that_check_reports_are_put_right(create, change, route):
    """Java does not read files as small as these if their size is wrong, so there maintd mends the table."""
    t = small_files(create, 2)
    before = jobs.read(t)
    change(t)

    if route == "commands":
        jobs.by_commands(t, before, is_sound=False)
    else:
        jobs.by_daemon(t, before)

    metadata.check_figures(t)
    java_builds_on(t)


@pytest.mark.parametrize("change", [overstated_existing_files, pytest.param(null_counts, marks=pytest.mark.full)])
def test_a_commit_corrects_the_figures_of_manifests_that_it_only_carries(create, change):
    t = create({"format-version": 1}, definition="id BIGINT, p STRING PARTITIONED BY p")
    t.insert("(1, 'a')", "(2, 'a')", "(3, 'b')")
    change(t)

    assert t.merge()["files_removed"] == 2

    metadata.check_figures(t)


@pytest.mark.full
@pytest.mark.parametrize(
    "change",
    [overstated_existing_files, null_counts, overstated_lengths, understated_lengths, manifests_in_place_of_lists],
)
def test_a_cut_manifest_is_not_taken_for_a_wrong_figure(create, maintd, change):
    t = small_files(create, 1)
    damaged = local(AvroFile.read(metadata.head(t)["manifest-list"]).records[-1]["manifest_path"])
    change(t)
    avro.cut(damaged, 1)
    t.age()
    before = contents(t.folder)

    for job in ("expire --retain-last 1 --older-than 0s", "orphans", "compact", "compact-manifests"):
        name, *flags = job.split()
        assert "it is damaged" in maintd(name, t.name, *flags, expect=1)["error"]["message"], job

    assert damaged in {local(damage["path"]) for damage in maintd("check", t.name, expect=7)["damage"]}
    assert contents(t.folder) == before


@pytest.mark.full
def test_correcting_totals_does_not_hide_that_a_list_was_cut(create):
    t = create()
    t.append(*range(6))
    t.expire()
    avro.cut(local(metadata.head(t)["manifest-list"]), 2)
    t.append(6)
    t.expire()
    t.append(7)
    lost = set(t.folder.glob("data/*.parquet")) - {local(path) for (path,) in t.files()}

    assert t.merge()["files_removed"] == 4

    assert metadata.head(t)["summary"]["total-data-files"] == str(1 + len(lost)) == "5"


@pytest.mark.full
def test_files_that_only_some_readers_see_stay(create):
    """Java passes over a manifest whose list counts no files. PyIceberg reads it."""
    t = create(definition="id BIGINT")
    t.insert("(1)", "(2)", "(3)")
    hidden = AvroFile.read(metadata.head(t)["manifest-list"]).records[-1]["manifest_path"]
    metadata.edit_listed(t, lambda record: record["manifest_path"] == hidden and record.update(added_files_count=0))
    seen = t.rows(), t.python_rows()

    assert t.merge()["files_removed"] == 2
    t.expire_to_one()

    assert (t.rows(), t.python_rows()) == seen == ([(2,), (3,)], [(1,), (2,), (3,)])


@pytest.mark.full
def test_files_whose_partition_has_another_field_id_are_left_alone(create, maintd):
    t = small_files(create, 1)
    metadata.edit_manifests(t, lambda file: file.field("p").update({"field-id": 1001}), every=3)
    seen = t.rows(), t.python_rows()
    assert seen[0] != seen[1]

    result = t.merge()
    assert maintd("compact-manifests", t.name)["manifests_removed"] > 0

    assert (result["files_removed"], [skip["code"] for skip in result["skipped"]]) == (8, ["unknown_partition"])
    assert (t.rows(), t.python_rows()) == seen


@pytest.mark.full
def test_an_empty_key_is_no_encryption(create):
    t = create()
    t.insert("(1)", "(2)")
    metadata.edit_files(t, lambda file: file.update(key_metadata=b""))
    metadata.edit_listed(t, lambda record: record.update(key_metadata=b""))

    assert t.merge()["files_removed"] == 2

    assert t.ids() == [1, 2]


@pytest.mark.full
def test_partition_values_in_milliseconds(create):
    t = create(definition="id BIGINT, at TIMESTAMP PARTITIONED BY at")
    t.insert(*(f"({n}, TIMESTAMP '2026-01-02 03:04:05.678')" for n in range(6)))

    def change(file):
        file.field("at")["type"][1]["logicalType"] = "timestamp-millis"
        assert isinstance(file.records[0]["data_file"]["partition"]["at"], datetime.datetime)

    metadata.edit_manifests(t, change, every=2)

    jobs.by_commands(t)

    assert t.rows() == [(n, "2026-01-02T03:04:05.678000Z") for n in range(6)]


@pytest.mark.parametrize(
    ("version", "column", "field", "merges", "maintain"),
    [
        (2, "STRING", "p", False, jobs.by_commands),
        pytest.param(2, "STRING", "p", False, jobs.by_daemon, marks=pytest.mark.full),
        pytest.param(2, "DATE", "p", True, jobs.by_daemon, marks=pytest.mark.full),
        pytest.param(2, "DECIMAL(20,2)", "truncate(100, p)", False, jobs.by_commands, marks=pytest.mark.full),
        pytest.param(3, "BIGINT", "bucket(2, p)", False, jobs.by_commands, marks=pytest.mark.full),
    ],
)
def test_a_partition_field_whose_column_no_schema_has(create, version, column, field, merges, maintain):
    """Where Java merges manifests it turns the field's values into null, and then cannot match their deletes."""
    properties = {"format-version": version, "write.delete.mode": "merge-on-read"}
    properties["commit.manifest-merge.enabled"] = str(merges).lower()
    others = "" if column == "STRING" else ", q"
    t = create(properties, definition=f"id BIGINT, q INT, p {column} PARTITIONED BY {field}{others}")
    values = [f"CAST('{2000 + p % 3}' AS {column})" for p in range(4)]
    t.insert(*(", ".join(f"({n + 10 * i}, 0, {p})" for i, p in enumerate(values)) for n in range(6)))
    if not merges:
        t.sql("DELETE FROM {t} WHERE id = 1")
    t.sql(f"ALTER TABLE {{t}} DROP PARTITION FIELD {field}", "ALTER TABLE {t} DROP COLUMN p")
    t.insert("(100, 0)")
    t.call("expire_snapshots", ", older_than => TIMESTAMP '2100-01-01 00:00:00', clean_expired_metadata => true")
    assert '"p"' not in json.dumps(metadata.read(t)["schemas"])

    maintain(t)

    java_builds_on(t)


@pytest.mark.full
def test_an_unknown_transform_in_an_old_spec(create):
    t = create(
        {"commit.manifest-merge.enabled": "false"}, definition="id BIGINT, p STRING PARTITIONED BY truncate(1, p)"
    )
    t.insert(*(f"({n}, 'ab'), ({n + 10}, 'cd')" for n in range(6)))
    t.sql("ALTER TABLE {t} DROP PARTITION FIELD truncate(1, p)")
    before = jobs.read(t)
    metadata.edit(t, lambda document: document["partition-specs"][0]["fields"][0].update(transform="initials"))

    assert t.maintd("compact-manifests", t.name)["manifests_removed"] == 6
    [listed] = AvroFile.read(metadata.head(t)["manifest-list"]).records
    entries = AvroFile.read(listed["manifest_path"]).records
    assert listed["partitions"] is None
    assert [list(entry["data_file"]["partition"].values()) for entry in entries] == [["a"]] * 6 + [["c"]] * 6
    assert t.merge()["files_removed"] == 12

    metadata.edit(t, lambda document: document["partition-specs"][0]["fields"][0].update(transform="truncate[1]"))
    assert jobs.read(t) == (before[0], 1)


def test_without_a_hint_or_a_catalog_the_refusal_says_what_to_configure(create, maintd):
    t = create()
    t.append(1, 2)
    no_version_hint(t)
    t.name, catalogs, maintd.config["catalogs"] = t.location, maintd.config["catalogs"], {}

    message = t.refusal()

    assert f'type = "filesystem", format = "iceberg" and warehouse = "{t.catalog.warehouse}"' in message
    maintd.config["catalogs"] = catalogs
    assert t.merge()["files_removed"] == 2
