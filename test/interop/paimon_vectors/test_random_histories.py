"""Seeded mixes of Java's writes and both compactors, checked against a model."""

import random

import pytest

from paimon_vectors.tables import (
    BUCKETED,
    COLUMNS,
    EVOLUTION,
    TRACKING,
    VECTORS,
    WIDE,
    append,
    assert_settled,
    delete,
    merge,
    python_rows,
    tracked,
)

KINDS = {
    "vectors": VECTORS,
    "bucketed": {**WIDE, **BUCKETED},
    "tracking": {**TRACKING, **WIDE},
    "evolution": {**EVOLUTION, **VECTORS, "target-file-size": "6 kb"},
}


@pytest.mark.full
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", KINDS)
def test_every_history_reads_as_its_model(table, kind, seed):
    draw, model, next_id = random.Random(f"{kind}{seed}"), {}, 0
    table.create(COLUMNS, "p", KINDS[kind])

    def view() -> list[tuple]:
        return tracked(table, sequence=kind == "tracking") if kind in ("tracking", "evolution") else table.rows()

    for round in range(3):
        for _ in range(draw.randint(3, 5)):
            ids = range(next_id, next_id := next_id + draw.randint(1, 90))
            append(table, ids, p=int(draw.random() < 0.2))
            model |= {id: id * 10 for id in ids}
        for action in draw.choices(["delete", "merge", "merge", "delete", "java"], k=3):
            chosen = draw.sample(sorted(model), min(len(model), draw.randint(1, 12)))
            if action == "delete":
                delete(table, f"id IN ({', '.join(map(str, chosen))})")
                model = {id: v for id, v in model.items() if id not in chosen}
            elif action == "merge":
                merge(table, chosen, f"v = {-round}")
                model |= dict.fromkeys(chosen, -round)
            else:
                table.call("compact")
        before, partial = view(), ("-o", "partial-progress.enabled=true")
        args = draw.choice([(), ("--full",), ("--where", f"id > {next_id // 2}"), ("--full", *partial)])

        table.compact(*args)

        table.expire()
        assert view() == before
        assert [row[:2] for row in before] == sorted(model.items())
    table.compact("--full")
    assert_settled(table, "--full")
    assert python_rows(table) == [row[:4] for row in before]
