import contextlib
import dataclasses
import re
from typing import NamedTuple

import pytest

from harness.maintd import Maintd
from harness.spark import Catalog
from routes.cases import CASES, Case
from routes.deployment import Deployment
from routes.tables import FormatTable, State, Table

# What differs between two runs that did the same.
VOLATILE_KEYS = {"duration_ms", "run_id", "purge_after"}
VOLATILE_TEXT = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"  # The name of a new file.
    r"|\d{12,}"  # The id of an Iceberg snapshot.
    r"|(?<=before )\d{4}-\d\d-\d\d[ T][\d:]{8}"  # A cut-off, which moves with the clock.
)


class Outcome(NamedTuple):
    result: dict | None
    table: State


def normalised(value):
    match value:
        case dict():
            return {key: item is not None if key in VOLATILE_KEYS else normalised(item) for key, item in value.items()}
        case [{"path": _}, *_]:  # Files to remove, which are found in parallel.
            return [normalised(file) for file in sorted(value, key=lambda file: file["path"])]
        case list():
            return [normalised(item) for item in value]
        case str():
            return VOLATILE_TEXT.sub("…", value)
    return value


class Lake:
    """A table for each case, and two deployments on them: `plain` has no rules, and `ruled` has those of the cases.

    Each one's worker has the rules of the other, so a worker that went by its own file would give the wrong result.
    """

    def __init__(self, tables: dict[str, Table], plain: Deployment, ruled: Deployment):
        self.tables, self.plain, self.ruled = tables, plain, ruled
        self._outcomes: dict[tuple, Outcome] = {}

    def outcome(self, case: Case, route: str, options: str) -> Outcome:
        """Runs a case's job, once, with the options "none", "given" in the request, or from the "rule"."""
        key = (case.name, route, options)
        if key not in self._outcomes:
            asked = case if options == "given" else dataclasses.replace(case, flags=(), request={})
            self._outcomes[key] = self.run(self.ruled if options == "rule" else self.plain, route, asked)
        return self._outcomes[key]

    def run(self, deployment: Deployment, route: str, case: Case) -> Outcome:
        table = self.tables[case.name]
        table.put_back()
        result = deployment.run(route, case, table.name)
        if route.startswith("worker"):
            assert (table.folder / "_maintd_cluster").is_dir(), "the job did not go through the cluster"
        return Outcome(normalised(result), table.state())

    def dry_run(self, deployment: Deployment, route: str, case: Case) -> dict | None:
        """Returns the result, after checking that no byte of the table has changed."""
        table = self.tables[case.name]
        table.put_back()
        before = table.contents()
        result = deployment.run(route, case, table.name, dry=True)
        assert table.contents() == before
        return normalised(result)


@pytest.fixture(scope="module")
def managed(module_spark, tmp_path_factory):
    """A managed catalog for the format tables. Spark reaches it over HTTP, and the deployments in its database."""
    folder = tmp_path_factory.mktemp("managed")
    warehouse = str(folder / "warehouse")
    settings = {"format": "paimon", "type": "managed", "warehouse": warehouse, "uri": f"sqlite:{folder}/catalog.db"}
    catalog = Catalog("own", "paimon", warehouse, settings)
    with contextlib.closing(Maintd(folder)) as maintd:
        maintd.add_catalog(catalog, listen="127.0.0.1:0")
        server = maintd.start("serve", "--catalog-only")
        url = server.wait_until(lambda: re.search(r"catalog=own url=(\S+)", server.stderr), "listening")[1]
        options = {"metastore": "rest", "uri": url, "warehouse": "own", "token.provider": "bear", "token": "unused"}
        module_spark.set("spark.sql.catalog.own", "org.apache.paimon.spark.SparkCatalog")
        for key, value in (options | {"cache-enabled": "false"}).items():
            module_spark.set(f"spark.sql.catalog.own.{key}", value)
        module_spark.sql("CREATE NAMESPACE own.db")
        yield catalog, folder / "catalog.db"


@pytest.fixture(scope="module")
def lake(module_spark, managed, temporal, tmp_path_factory):
    own, database = managed
    catalogs = {"paimon": module_spark.paimon_catalog(), "iceberg": module_spark.iceberg_catalog(), "format-table": own}
    tables = {}
    for case in CASES.values():
        place = (module_spark, catalogs[case.format], case.name.replace("-", "_"))
        tables[case.name] = FormatTable(*place, database) if case.format == "format-table" else Table(*place)
        case.write(tables[case.name])
    for table in tables.values():  # Only now, as the copy of the managed catalog must have all its tables.
        table.save(tmp_path_factory.mktemp("backup"))

    settings = {catalog.name: catalog.settings for catalog in catalogs.values()}
    rules = [{"tables": tables[case.name].name} | case.rule for case in CASES.values() if case.rule]
    with (
        Deployment(tmp_path_factory.mktemp("plain"), settings, temporal, rules=[], workers_rules=rules) as plain,
        Deployment(tmp_path_factory.mktemp("ruled"), settings, temporal, rules=rules, workers_rules=[]) as ruled,
    ):
        yield Lake(tables, plain, ruled)
