import java.util.*;
import org.apache.iceberg.PartitionKey;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.parquet.Parquet;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.GenericRow;

/** Commits seeded events to a table of (id BIGINT, kind STRING, visitor STRING, token STRING, amount DOUBLE, p INT). */
public class Ingest {
  private static List<Object[]> events(int seed, int rows, int visitors, int keys, int p) {
    var dice = new Random(seed * 31L + p);
    var events = new ArrayList<Object[]>();
    for (int i = 0; i < rows; i++) {
      long id = keys > 0 ? dice.nextInt(keys) : seed * 1_000_000L + i;
      String visitor = "visitor-" + Long.toHexString(dice.nextInt(visitors) * 0x9E3779B97F4A7C15L);
      events.add(new Object[] {id, "kind-" + dice.nextInt(8), visitor, Long.toHexString(dice.nextLong()), dice.nextDouble(), p});
    }
    return events;
  }

  /** Writes one file to each partition. Ids are drawn from so many keys, or with 0 never repeat. */
  public void paimon(org.apache.paimon.table.Table table, int seed, List<Integer> rows, int visitors, int keys) throws Exception {
    var builder = table.newBatchWriteBuilder();
    try (var write = builder.newWrite(); var commit = builder.newCommit()) {
      for (int p = 0; p < rows.size(); p++) {
        for (var event : events(seed, rows.get(p), visitors, keys, p)) {
          write.write(GenericRow.of(Arrays.stream(event).map(v -> v instanceof String s ? BinaryString.fromString(s) : v).toArray()));
        }
      }
      commit.commit(write.prepareCommit());
    }
  }

  public void iceberg(org.apache.iceberg.Table table, int seed, List<Integer> rows, int visitors, int keys) throws Exception {
    table.refresh();
    var append = table.newAppend();
    for (int p = 0; p < rows.size(); p++) {
      var record = GenericRecord.create(table.schema());
      record.setField("p", p);
      var partition = new PartitionKey(table.spec(), table.schema());
      partition.partition(record);
      var file = org.apache.iceberg.Files.localOutput(table.locationProvider().newDataLocation(UUID.randomUUID() + ".parquet"));
      var writer = Parquet.writeData(file).forTable(table).withPartition(partition).createWriterFunc(GenericParquetWriter::create).<Record>build();
      try (writer) {
        for (var event : events(seed, rows.get(p), visitors, keys, p)) {
          for (int i = 0; i < event.length; i++) record.set(i, event[i]);
          writer.write(record);
        }
      }
      append.appendFile(writer.toDataFile());
    }
    append.commit();
  }
}
