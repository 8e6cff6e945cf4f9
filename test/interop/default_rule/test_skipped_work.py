"""A table whose due work maintd cannot do is not called healthy."""

from daemon.helpers import Daemon
from default_rule.events import FILE_FORMAT_KEY
from default_rule.watch import look


def test_small_orc_files_block_a_parquet_table_until_they_are_gone(table, maintd):
    table.create({FILE_FORMAT_KEY[table.format]: "orc"})
    table.insert(files=6)
    table.set_file_format("parquet")
    maintd.config["rules"][0]["options"] = {"threshold": {"quiet-for": "1ms"}}
    daemon = Daemon(maintd)

    entry = look(daemon, table.name)
    assert entry["state"] == "blocked"
    assert "orc" in entry["why"].lower()

    daemon.process.kill()
    daemon = Daemon(maintd)
    assert look(daemon, table.name)["state"] == "blocked"
    table.check_rows()

    table.overwrite(rows=10)
    assert look(daemon, table.name)["state"] == "healthy"


def test_an_orc_table_is_unsupported_and_does_not_fail_run(table, maintd):
    table.create({FILE_FORMAT_KEY[table.format]: "orc"})
    table.insert(files=6)

    assert maintd("run")["failures"] == []

    entry = look(Daemon(maintd), table.name)
    assert entry["state"] == "unsupported"
    assert "orc" in entry["why"].lower()
    assert table.live_files() == 6
