"""What the tests of type changes share."""

from paimon.helpers import Table

KEYED = {"primary-key": "id", "bucket": "1"}


class RetypedTable(Table):
    def retype(self, **types: str) -> None:
        """Changes types through Paimon's API, as Flink and CDC do. Spark's SQL allows fewer changes."""
        paimon = self.spark.jvm.org.apache.paimon
        text = paimon.shade.jackson2.com.fasterxml.jackson.databind.node.TextNode
        parse = paimon.types.DataTypeJsonParser.parseDataType
        changes = [paimon.schema.SchemaChange.updateColumnType(name, parse(text(to))) for name, to in types.items()]
        self.spark.paimon_table(str(self)).schemaManager().commitChanges(changes)

    def merge(self, *args: object) -> dict:
        """Rewrites all files that can be."""
        is_keyed = self.spark.paimon_table(str(self)).primaryKeys()
        if is_keyed:
            return self.maintd("compact", self, "--full", *args)
        return self.compact(*args)

    def assert_merges(self) -> None:
        """Checks that all files become one, which has the rows that Java showed."""
        before = self.rows()
        result = self.merge()
        assert (result["skipped"], result["files_added"], len(self.files())) == ([], 1, 1)
        assert self.rows() == before
