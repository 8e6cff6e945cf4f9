import java.util.UUID;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.parquet.Parquet;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.types.RowKind;

/** Commits one row, or its deletion, to a table with the columns id, n and dt. */
public class Writers {
  public void paimon(org.apache.paimon.table.Table table, int id, int n, String dt, boolean keyed, boolean deletes) throws Exception {
    var builder = table.newBatchWriteBuilder();
    try (var write = builder.newWrite(); var commit = builder.newCommit()) {
      write.write(GenericRow.ofKind(deletes ? RowKind.DELETE : RowKind.INSERT, id, n, BinaryString.fromString(dt)));
      commit.commit(write.prepareCommit());
    }
  }

  public void iceberg(org.apache.iceberg.Table table, int id, int n, String dt, boolean keyed, boolean deletes) throws Exception {
    table.refresh();
    var delta = table.newRowDelta();
    if (keyed) {
      var key = table.schema().select("id");
      var writer = Parquet.writeDeletes(newFile(table)).forTable(table).rowSchema(key).createWriterFunc(GenericParquetWriter::create)
          .equalityFieldIds(key.findField("id").fieldId()).<Record>buildEqualityWriter();
      try (writer) {
        writer.write(GenericRecord.create(key).copy("id", id));
      }
      delta.addDeletes(writer.toDeleteFile());
    }
    if (!deletes) {
      var writer = Parquet.writeData(newFile(table)).forTable(table).createWriterFunc(GenericParquetWriter::create).<Record>build();
      try (writer) {
        writer.write(GenericRecord.create(table.schema()).copy("id", id, "n", n, "dt", dt));
      }
      delta.addRows(writer.toDataFile());
    }
    delta.commit();
  }

  private static OutputFile newFile(org.apache.iceberg.Table table) {
    return table.io().newOutputFile(table.locationProvider().newDataLocation(UUID.randomUUID() + ".parquet"));
  }
}
