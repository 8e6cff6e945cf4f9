import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.paimon.data.BinaryRow;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.io.DataFileMeta;
import org.apache.paimon.manifest.FileSource;
import org.apache.paimon.migrate.FileMetaUtils;
import org.apache.paimon.schema.SchemaChange;
import org.apache.paimon.stats.SimpleStats;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.types.DataType;
import org.apache.paimon.utils.InternalRowUtils;
import org.apache.paimon.utils.JsonSerdeUtil;

/** Adds other writers' files to tables that have no partitions. */
public class Imports {
  /** Commits a file with no metrics, and sets no name mapping. */
  public void addToIceberg(org.apache.iceberg.Table table, String file, long rows) throws IOException {
    var added = DataFiles.builder(table.spec()).withPath(file).withFormat(FileFormat.PARQUET)
        .withFileSizeInBytes(Files.size(Path.of(file))).withRecordCount(rows).build();
    table.newFastAppend().appendFile(added).commit();
  }

  /** Commits a file that is in the table's bucket, with no statistics. */
  public void addToPaimon(FileStoreTable table, String file, long rows) throws Exception {
    var path = Path.of(file);
    commit(table, DataFileMeta.forAppend(path.getFileName().toString(), Files.size(path), rows, SimpleStats.EMPTY_STATS,
        0, 0, table.schema().id(), List.of(), null, FileSource.APPEND, List.of(), null, null, null));
  }

  /** Moves a file into the table and commits it, as migrate_table does. */
  public void migrateToPaimon(FileStoreTable table, String file) throws Exception {
    var io = table.fileIO();
    var bucket = new org.apache.paimon.fs.Path(table.location(), "bucket-0");
    io.mkdirs(bucket);
    var status = io.getFileStatus(new org.apache.paimon.fs.Path(file));
    commit(table, FileMetaUtils.constructFileMeta("parquet", status, io, table, bucket, new HashMap<>()));
  }

  private static void commit(FileStoreTable table, DataFileMeta file) throws Exception {
    try (var commit = table.newBatchWriteBuilder().newCommit()) {
      commit.commit(List.of(FileMetaUtils.createCommitMessage(BinaryRow.EMPTY_ROW, -1, List.of(file))));
    }
  }

  public void addColumn(FileStoreTable table, String name, String type) throws Exception {
    table.schemaManager().commitChanges(SchemaChange.addColumn(name, parse(type)));
  }

  public void changeType(FileStoreTable table, String name, String type) throws Exception {
    table.schemaManager().commitChanges(SchemaChange.updateColumnType(name, parse(type)));
  }

  private static DataType parse(String type) {
    return JsonSerdeUtil.fromJson('"' + type + '"', DataType.class);
  }

  /** The least value, the greatest and the nulls of a column: as the only file's entry has them, and its rows. */
  public List<String> recordedAndMeasured(FileStoreTable table, String column) throws Exception {
    int index = table.rowType().getFieldIndex(column);
    var type = table.rowType().getTypeAt(index);
    var getter = InternalRow.createFieldGetter(type, index);
    var read = table.newReadBuilder();
    var splits = read.newScan().plan().splits();
    var values = new ArrayList<Object>();
    try (var reader = read.newRead().createReader(splits)) {
      reader.forEachRemaining(row -> values.add(InternalRowUtils.copy(getter.getFieldOrNull(row), type)));
    }
    long nulls = Collections.frequency(values, null);
    values.removeIf(Objects::isNull);
    values.sort((a, b) -> InternalRowUtils.compare(a, b, type.getTypeRoot()));
    var measured = List.of(values.get(0), values.get(values.size() - 1), nulls);

    var stats = table.store().newScan().plan().files().get(0).file().valueStats();
    var low = getter.getFieldOrNull(stats.minValues());
    var high = getter.getFieldOrNull(stats.maxValues());
    if (values.get(0) instanceof byte[] && low == null && high == null) { // Paimon keeps no bounds of bytes
      return List.of("" + stats.nullCounts().getLong(index), "" + nulls);
    }
    var recorded = new Object[] {low, high, stats.nullCounts().getLong(index)};
    return List.of(Arrays.deepToString(recorded), Arrays.deepToString(measured.toArray()));
  }

  /** What Iceberg's generic reader shows in a column: a line for each row, sorted. */
  public String genericValues(org.apache.iceberg.Table table, String column) throws IOException {
    var values = new ArrayList<String>();
    try (var rows = IcebergGenerics.read(table).select(column).build()) {
      for (var row : rows) {
        var value = row.getField(column);
        if (value instanceof ByteBuffer buffer) {
          value = org.apache.iceberg.util.ByteBuffers.toByteArray(buffer);
        }
        values.add(value instanceof byte[] bytes ? HexFormat.of().formatHex(bytes) : String.valueOf(value));
      }
    }
    Collections.sort(values);
    return String.join("\n", values);
  }
}
