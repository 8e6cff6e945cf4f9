"""Settings that would shred a table's files, or blow them up."""


def test_a_tables_own_target_of_a_few_bytes_is_refused(create):
    t = create("id BIGINT")
    t.sql(*["INSERT INTO {t} SELECT id FROM range(0, 5000, 1, 1)"] * 3)
    t.sql("ALTER TABLE {t} SET TBLPROPERTIES ('write.target-file-size-bytes' = '256')")

    assert "as in 256MiB" in t.refusal(expect=2)
    assert "as in 256MiB" in t.refusal("-o", "rewrite-all=true", "--sort", "id", expect=2)


def test_a_rewrite_that_is_many_times_its_input_needs_reencode(create):
    t = create("id BIGINT, text STRING")
    t.sql(*["INSERT INTO {t} SELECT id, concat(repeat('x', 500), id) FROM range(0, 2000, 1, 1)"] * 2)
    t.sql("ALTER TABLE {t} SET TBLPROPERTIES ('write.parquet.compression-codec' = 'uncompressed')")
    before = t.rows()

    assert "reencode=true" in t.refusal(expect=1)

    result = t.compact("-o", "reencode=true")
    assert result["bytes_added"] > 5 * result["bytes_removed"]
    assert t.rows() == before
