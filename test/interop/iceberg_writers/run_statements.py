"""Runs statements in ClickHouse or DuckDB. It is started by the Python of that engine's own environment.

It reads a JSON list of statements, and prints the rows of the last one as JSON.
"""

import json
import sys
from pathlib import Path


def clickhouse(statements: list[str]) -> list:
    from chdb.session import Session

    with Session() as session:
        session.query("SET allow_insert_into_iceberg = 1, output_format_json_quote_64bit_integers = 0")
        results = [session.query(statement, "JSONCompactEachRow").bytes() for statement in statements]
    return [json.loads(line) for line in results[-1].splitlines()]


def duckdb(statements: list[str]) -> list:
    import duckdb
    import duckdb_extension_avro
    import duckdb_extension_iceberg

    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    for package in (duckdb_extension_avro, duckdb_extension_iceberg):
        [extension] = Path(package.__file__).parent.rglob("*.duckdb_extension")
        connection.execute(f"LOAD '{extension}'")
    return [connection.execute(statement).fetchall() for statement in statements][-1]


if __name__ == "__main__":
    print(json.dumps({"clickhouse": clickhouse, "duckdb": duckdb}[sys.argv[1]](json.load(sys.stdin)), default=str))
