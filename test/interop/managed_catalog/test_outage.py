"""The managed catalog's database is away for a moment."""

import pytest

from outages.relay import Relay


@pytest.mark.full
def test_a_commit_outlasts_a_restart_of_the_database(maintd, serve, postgres):
    table, _ = serve(database=postgres)
    table.create("id INT")
    table.insert("(1)")
    table.insert("(2)")
    with Relay(postgres.uri) as database:
        [settings] = maintd.config["catalogs"].values()
        settings["uri"] = database.uri
        database.restart_at(b"UPDATE maintd_")
        assert maintd("compact", table, "--full")["files_removed"] == 2
    assert database.met == 1
    table.insert("(3)")
    assert table.rows() == [(1,), (2,), (3,)]
