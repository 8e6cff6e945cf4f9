import java.util.ArrayList;
import java.util.UUID;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.parquet.Parquet;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.table.sink.CommitMessage;

/** Commits the rows (n % keys, n) for from <= n < to, a file each, to a table with the columns id and n. */
public class Feeder {
  public void paimon(org.apache.paimon.table.Table table, int from, int to, int keys) throws Exception {
    var builder = table.newBatchWriteBuilder();
    var files = new ArrayList<CommitMessage>();
    for (int n = from; n < to; n++) {
      try (var write = builder.newWrite()) {
        write.write(GenericRow.of(n % keys, n));
        files.addAll(write.prepareCommit());
      }
    }
    try (var commit = builder.newCommit()) {
      commit.commit(files);
    }
  }

  public void iceberg(org.apache.iceberg.Table table, int from, int to, int keys) throws Exception {
    var append = table.newAppend();
    for (int n = from; n < to; n++) {
      var file = table.io().newOutputFile(table.locationProvider().newDataLocation(UUID.randomUUID() + ".parquet"));
      var writer = Parquet.writeData(file).forTable(table).createWriterFunc(GenericParquetWriter::create).<Record>build();
      try (writer) {
        writer.write(GenericRecord.create(table.schema()).copy("id", n % keys, "n", n));
      }
      append.appendFile(writer.toDataFile());
    }
    append.commit();
  }
}
