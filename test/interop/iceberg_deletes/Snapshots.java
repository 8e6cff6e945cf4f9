import java.io.IOException;
import java.util.*;
import java.util.function.Supplier;
import org.apache.iceberg.*;
import org.apache.iceberg.data.*;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetReaders;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.types.*;
import org.apache.iceberg.util.*;

/**
 * Reads every retained snapshot of one table with Iceberg's own planning and delete filter. A data file is read once for each
 * set of deletes that it has, so the caller must see to it that no file's bytes change.
 */
public class Snapshots {
  private final Map<Long, List<String>> firstRead = new HashMap<>();
  private final Map<List<Object>, List<String>> rowsOfTasks = new HashMap<>();
  private final Map<List<Object>, Object> loadedDeletes = new HashMap<>();

  /** Fails unless each snapshot reads as it did at first, and each replace as its parent. Returns how many replaces there are. */
  public int check(Table table) throws IOException {
    table.refresh();
    int replaces = 0;
    for (var snapshot : table.snapshots()) {
      var rows = rows(table, snapshot, schema(table, snapshot, snapshot.firstRowId() != null));
      compare(firstRead.computeIfAbsent(snapshot.snapshotId(), id -> rows), rows, snapshot);
      var parent = snapshot.parentId() == null ? null : table.snapshot(snapshot.parentId());
      if (parent != null && snapshot.operation().equals(DataOperations.REPLACE)) {
        // The first commit after an upgrade gives the rows their ids.
        var schema = schema(table, snapshot, parent.firstRowId() != null);
        compare(rows(table, parent, schema), rows(table, snapshot, schema), snapshot);
        replaces++;
      }
    }
    return replaces;
  }

  private static void compare(List<String> expected, List<String> found, Snapshot snapshot) {
    if (expected.equals(found)) return;
    var lost = new ArrayList<>(expected);
    var gained = new ArrayList<>(found);
    found.forEach(lost::remove);
    expected.forEach(gained::remove);
    throw new IllegalStateException(snapshot + " has lost " + lost + " and gained " + gained);
  }

  private static Schema schema(Table table, Snapshot snapshot, boolean withLineage) {
    var schema = table.schemas().get(snapshot.schemaId());
    return withLineage ? MetadataColumns.schemaWithRowLineage(schema) : schema;
  }

  private List<String> rows(Table table, Snapshot snapshot, Schema schema) throws IOException {
    var rows = new ArrayList<String>();
    try (var tasks = table.newScan().useSnapshot(snapshot.snapshotId()).planFiles()) {
      for (var task : tasks) {
        var file = task.file();
        var deletes = task.deletes().stream().map(delete -> delete.location() + " " + delete.contentOffset()).sorted().toList();
        var key = Arrays.<Object>asList(schema.asStruct(), file.location(), file.firstRowId(), file.dataSequenceNumber(), deletes);
        if (!rowsOfTasks.containsKey(key)) rowsOfTasks.put(key, read(table, task, schema));
        rows.addAll(rowsOfTasks.get(key));
      }
    }
    Collections.sort(rows);
    return rows;
  }

  private List<String> read(Table table, FileScanTask task, Schema schema) throws IOException {
    // An equality delete may compare a column that was dropped.
    var everyColumn = new TreeMap<Integer, Types.NestedField>();
    new TreeMap<>(table.schemas()).values().forEach(one -> one.columns().forEach(column -> everyColumn.put(column.fieldId(), column)));
    var filter = new GenericDeleteFilter(table.io(), task, new Schema(List.copyOf(everyColumn.values())), schema) {
      @Override
      protected DeleteLoader newDeleteLoader() {
        return new BaseDeleteLoader(this::loadInputFile, com.google.common.util.concurrent.MoreExecutors.newDirectExecutorService()) {
          @Override
          protected boolean canCache(long size) {
            return true;
          }

          @Override
          @SuppressWarnings("unchecked")
          protected <V> V getOrLoad(String location, Supplier<V> load, long size) {
            return (V) loadedDeletes.computeIfAbsent(List.of(location, schema.asStruct(), everyColumn.toString()), key -> load.get());
          }
        };
      }
    };
    var constants = PartitionUtil.constantsMap(task, IdentityPartitionConverters::convertConstant);
    var rows = new ArrayList<String>();
    try (var stored = Parquet.read(Files.localInput(task.file().location())).project(filter.requiredSchema())
        .createReaderFunc(type -> GenericParquetReaders.buildReader(filter.requiredSchema(), type, constants)).<Record>build()) {
      filter.filter(stored).forEach(row -> rows.add(schema.columns().stream().map(column -> row.getField(column.name())).toList().toString()));
    }
    return rows;
  }

  /** The head's data files, with all that a compaction of deletes must leave as it is. */
  public String dataFiles(Table table) throws IOException {
    table.refresh();
    var files = new TreeSet<String>();
    try (var tasks = table.newScan().planFiles()) {
      tasks.forEach(task -> files.add(task.file().location() + " " + task.file().dataSequenceNumber() + " " + task.file().fileSequenceNumber()));
    }
    return String.join("\n", files);
  }

  /** Fails unless each data file has at most one delete file, which names it and is of the kind that the format version asks for. */
  public void checkTidy(Table table) throws IOException {
    table.refresh();
    try (var tasks = table.newScan().planFiles()) {
      for (var task : tasks) {
        for (var delete : task.deletes()) {
          boolean isOwn = task.file().location().equals(ContentFileUtil.referencedDataFileLocation(delete));
          if (task.deletes().size() > 1 || !isOwn || ContentFileUtil.isDV(delete) != TableUtil.formatVersion(table) > 2) {
            throw new IllegalStateException(task.file().location() + " has " + task.deletes());
          }
        }
      }
    }
  }
}
