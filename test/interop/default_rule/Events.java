import java.util.ArrayList;
import java.util.Collections;
import java.util.HexFormat;
import java.util.List;
import java.util.SplittableRandom;
import java.util.UUID;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.util.SnapshotUtil;
import org.apache.paimon.Snapshot.CommitKind;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.sink.CommitMessageImpl;

/** Writes and describes tables of (id BIGINT, version INT, payload STRING) through the formats' own libraries. */
public class Events {
  /** Commits one file with the ids from <= id < to, beside the table's rows or in their place. Returns its size. */
  public long write(FileStoreTable table, long from, long to, boolean overwrite) throws Exception {
    var builder = overwrite ? table.newBatchWriteBuilder().withOverwrite() : table.newBatchWriteBuilder();
    try (var write = builder.newWrite(); var commit = builder.newCommit()) {
      for (long id = from; id < to; id++) {
        write.write(GenericRow.of(id, 0, BinaryString.fromString(payload(id))));
      }
      var messages = write.prepareCommit();
      commit.commit(messages);
      return ((CommitMessageImpl) messages.get(0)).newFilesIncrement().newFiles().get(0).fileSize();
    }
  }

  public long write(org.apache.iceberg.Table table, long from, long to, boolean overwrite) throws Exception {
    DataFile file = dataFile(table, from, to);
    if (overwrite) {
      table.newOverwrite().overwriteByRowFilter(Expressions.alwaysTrue()).addFile(file).commit();
    } else {
      table.newAppend().appendFile(file).commit();
    }
    return file.fileSizeInBytes();
  }

  /** Returns "MILLIS LIVE_FILES KIND" for each snapshot, oldest first, from the one current at `since`. */
  public String history(FileStoreTable table, long since) {
    var snapshots = table.snapshotManager();
    var lists = table.store().manifestListFactory().create();
    var lines = new ArrayList<String>();
    Long latest = snapshots.latestSnapshotId();
    Long earliest = snapshots.earliestSnapshotId();
    for (Long id = latest; id != null && id >= earliest; id--) {
      var snapshot = snapshots.snapshot(id);
      long files = lists.readDataManifests(snapshot).stream()
          .mapToLong(manifest -> manifest.numAddedFiles() - manifest.numDeletedFiles())
          .sum();
      String kind = snapshot.commitKind() == CommitKind.COMPACT ? "compaction" : "write";
      lines.add(snapshot.timeMillis() + " " + files + " " + kind);
      if (snapshot.timeMillis() <= since) break;
    }
    return oldestFirst(lines);
  }

  public String history(org.apache.iceberg.Table table, long since) {
    table.refresh();
    var lines = new ArrayList<String>();
    for (var snapshot : SnapshotUtil.currentAncestors(table)) {
      var summary = snapshot.summary();
      long files = Long.parseLong(summary.get("total-data-files")) + Long.parseLong(summary.get("total-delete-files"));
      boolean rewrites = summary.containsKey("deleted-data-files") || summary.containsKey("added-delete-files");
      String kind = !snapshot.operation().equals("replace") ? "write" : rewrites ? "compaction" : "tidying";
      lines.add(snapshot.timestampMillis() + " " + files + " " + kind);
      if (snapshot.timestampMillis() <= since) break;
    }
    return oldestFirst(lines);
  }

  public long snapshotCount(FileStoreTable table) throws Exception {
    return table.snapshotManager().snapshotCount();
  }

  public long snapshotCount(org.apache.iceberg.Table table) {
    table.refresh();
    return SnapshotUtil.currentAncestorIds(table).size();
  }

  private static DataFile dataFile(org.apache.iceberg.Table table, long from, long to) throws Exception {
    var file = table.io().newOutputFile(table.locationProvider().newDataLocation(UUID.randomUUID() + ".parquet"));
    var writer = Parquet.writeData(file).forTable(table).createWriterFunc(GenericParquetWriter::create).<Record>build();
    try (writer) {
      var record = GenericRecord.create(table.schema());
      for (long id = from; id < to; id++) {
        writer.write(record.copy("id", id, "version", 0, "payload", payload(id)));
      }
    }
    return writer.toDataFile();
  }

  /** Random text, so that a merged file is about as large as its inputs. */
  private static String payload(long id) {
    var bytes = new byte[32];
    new SplittableRandom(id).nextBytes(bytes);
    return HexFormat.of().formatHex(bytes);
  }

  private static String oldestFirst(List<String> lines) {
    Collections.reverse(lines);
    return String.join("\n", lines);
  }
}
