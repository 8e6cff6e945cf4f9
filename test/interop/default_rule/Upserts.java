import java.io.IOException;
import java.util.*;
import org.apache.iceberg.*;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.parquet.Parquet;

/** Writes to a table of (id BIGINT, p INT, payload STRING) as a CDC writer does, without Flink's summary keys. */
public class Upserts {
  private static OutputFile newFile(Table table) {
    var name = "writer-" + UUID.randomUUID() + ".parquet";
    // Hadoop would start a process for each file.
    return Files.localOutput(table.locationProvider().newDataLocation(name).replaceFirst("^file:", ""));
  }

  private static PartitionKey partition(Table table, int p) {
    var key = new PartitionKey(table.spec(), table.schema());
    key.partition(GenericRecord.create(table.schema()).copy("p", p));
    return key;
  }

  private static DeleteFile deletes(Table table, PartitionSpec spec, StructLike partition, List<Number> ids) throws IOException {
    var key = table.schema().select("id");
    var writer = Parquet.writeDeletes(newFile(table)).forTable(table).rowSchema(key).withSpec(spec).withPartition(partition)
        .equalityFieldIds(key.findField("id").fieldId()).createWriterFunc(GenericParquetWriter::create).<Record>buildEqualityWriter();
    try (writer) {
      ids.forEach(id -> writer.write(GenericRecord.create(key).copy("id", id.longValue())));
    }
    return writer.toDeleteFile();
  }

  /** Gives rows a new payload in one commit. A row's p is the remainder of its id by the number of partitions. */
  public void upsert(Table table, List<Number> ids, int partitions, String payload) throws IOException {
    table.refresh();
    var delta = table.newRowDelta();
    for (int p = 0; p < partitions; p++) {
      int wanted = p;
      var own = ids.stream().filter(id -> id.longValue() % partitions == wanted).toList();
      if (own.isEmpty()) continue;
      var writer = Parquet.writeData(newFile(table)).forTable(table).withPartition(partition(table, p))
          .createWriterFunc(GenericParquetWriter::create).<Record>build();
      try (writer) {
        own.forEach(id -> writer.write(GenericRecord.create(table.schema()).copy("id", id.longValue(), "p", wanted, "payload", payload)));
      }
      delta.addRows(writer.toDataFile()).addDeletes(deletes(table, table.spec(), partition(table, p), own));
    }
    delta.commit();
  }

  /** Deletes ids from one partition of the current spec. */
  public void deleteIn(Table table, int p, List<Number> ids) throws IOException {
    table.newRowDelta().addDeletes(deletes(table, table.spec(), partition(table, p), ids)).commit();
  }

  /** Deletes ids from all partitions. The table's first spec must be unpartitioned. */
  public void deleteEverywhere(Table table, List<Number> ids) throws IOException {
    table.newRowDelta().addDeletes(deletes(table, table.specs().get(0), null, ids)).commit();
  }
}
