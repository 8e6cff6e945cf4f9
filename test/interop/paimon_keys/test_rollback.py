"""Compaction after a rollback that is committed as a new snapshot."""


def test_rows_survive_compacting_again_after_an_upgrade_was_rolled_back(table):
    table.create("id INT, v STRING")
    table.insert("(1, 'a'), (2, 'b')")
    assert table.compact("--full")["files_upgraded"] == 1
    java = table.spark.paimon_table(str(table))
    java.createTag("before", 1)
    assert java.newCommit("restorer").rollbackToAsLatest(java.tagManager().getOrThrow("before"))
    assert table.levels() == {0}

    table.compact("--full")

    assert (table.rows(), table.levels()) == ([(1, "a"), (2, "b")], {5})
    table.insert("(2, 'c')")
    assert table.rows() == [(1, "a"), (2, "c")]
