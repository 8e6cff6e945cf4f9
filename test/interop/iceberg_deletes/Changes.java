import java.io.IOException;
import java.time.LocalDateTime;
import java.util.*;
import java.util.concurrent.*;
import org.apache.iceberg.*;
import org.apache.iceberg.avro.Avro;
import org.apache.iceberg.data.*;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.*;
import org.apache.iceberg.deletes.*;
import org.apache.iceberg.exceptions.CommitFailedException;
import org.apache.iceberg.exceptions.ValidationException;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.io.*;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.types.*;

/** Writes rows and all three kinds of delete through Iceberg's own API, and audits the result. */
public class Changes {
  private static OutputFile newFile(Table table, String ending) {
    var location = table.locationProvider().newDataLocation(UUID.randomUUID() + ending);
    // Hadoop starts a process for each local file that it creates.
    return location.startsWith("/") ? Files.localOutput(location) : table.io().newOutputFile(location);
  }

  private static List<FileScanTask> tasks(Table table) throws IOException {
    var found = new ArrayList<FileScanTask>();
    try (var tasks = table.newScan().planFiles()) {
      tasks.forEach(found::add);
    }
    found.sort(Comparator.comparing((FileScanTask task) -> task.file().dataSequenceNumber())
        .thenComparing(task -> task.spec().partitionToPath(task.partition())).thenComparing(task -> task.file().recordCount()));
    return found;
  }

  private static PartitionKey partitionOf(Table table, PartitionSpec spec, Record row) {
    var key = new PartitionKey(spec, table.schema());
    key.partition(new InternalRecordWrapper(table.schema().asStruct()).wrap(row));
    return key;
  }

  private static void addRows(Table table, RowDelta delta, List<Record> rows) throws IOException {
    var partitions = new LinkedHashMap<PartitionKey, List<Record>>();
    rows.forEach(row -> partitions.computeIfAbsent(partitionOf(table, table.spec(), row), key -> new ArrayList<>()).add(row));
    for (var partition : partitions.entrySet()) {
      var writer = Parquet.writeData(newFile(table, ".parquet")).forTable(table).withPartition(partition.getKey())
          .createWriterFunc(GenericParquetWriter::create).<Record>build();
      try (writer) {
        partition.getValue().forEach(writer::write);
      }
      delta.addRows(writer.toDataFile());
    }
  }

  private static DeleteFile equalities(Table table, PartitionSpec spec, StructLike partition, List<String> columns, Iterable<Record> keys)
      throws IOException {
    var ids = columns.stream().map(name -> table.schema().findField(name).fieldId()).toList();
    var writer = Parquet.writeDeletes(newFile(table, ".parquet")).forTable(table).rowSchema(table.schema().select(columns)).withSpec(spec)
        .withPartition(partition).equalityFieldIds(ids).createWriterFunc(GenericParquetWriter::create).<Record>buildEqualityWriter();
    try (writer) {
      keys.forEach(writer::write);
    }
    return writer.toDeleteFile();
  }

  /** Deletes rows of files of one partition: by one position delete file or, in version 3, by vectors. */
  private static void addPositions(Table table, RowDelta delta, Map<FileScanTask, SortedSet<Long>> rows) throws IOException {
    var byPath = new TreeMap<String, FileScanTask>();
    rows.keySet().forEach(task -> byPath.put(task.file().location(), task));
    delta.validateFromSnapshot(table.currentSnapshot().snapshotId()).validateDataFilesExist(byPath.keySet()).validateDeletedFiles();
    var first = byPath.firstEntry().getValue();
    if (TableUtil.formatVersion(table) < 3) {
      var writer = Parquet.writeDeletes(newFile(table, ".parquet")).withSpec(first.spec()).withPartition(first.partition())
          .<Record>buildPositionWriter();
      try (writer) {
        byPath.forEach((path, task) -> rows.get(task).forEach(row -> writer.write(PositionDelete.<Record>create().set(path, row))));
      }
      delta.addDeletes(writer.toDeleteFile());
      return;
    }
    var files = OutputFileFactory.builderFor(table, 1, 1).format(FileFormat.PUFFIN).build();
    var writer = new BaseDVFileWriter(files, path -> deletedPositions(table, byPath.get(path)));
    try (writer) {
      byPath.forEach((path, task) -> rows.get(task).forEach(row -> writer.delete(path, row, task.spec(), task.partition())));
    }
    writer.result().deleteFiles().forEach(delta::addDeletes);
    writer.result().rewrittenDeleteFiles().forEach(delta::removeDeletes);
  }

  private static PositionDeleteIndex deletedPositions(Table table, FileScanTask task) {
    var deletes = task.deletes().stream().filter(file -> file.content() == FileContent.POSITION_DELETES).toList();
    var loader = new BaseDeleteLoader(file -> table.io().newInputFile(file.location()));
    return deletes.isEmpty() ? null : loader.loadPositionDeletes(deletes, task.file().location());
  }

  private static List<Record> storedRows(Table table, FileScanTask task) throws IOException {
    var rows = new ArrayList<Record>();
    try (var reader = Parquet.read(table.io().newInputFile(task.file().location())).project(table.schema())
        .createReaderFunc(type -> GenericParquetReaders.buildReader(table.schema(), type)).<Record>build()) {
      reader.forEach(rows::add);
    }
    return rows;
  }

  /** Prepares the delete of the oldest file's first row. */
  public RowDelta prepareDelete(Table table) throws IOException {
    var delta = table.newRowDelta();
    addPositions(table, delta, Map.of(tasks(table).get(0), new TreeSet<>(List.of(0L))));
    return delta;
  }

  /** Commits an equality delete of one id that is stored as Avro, under an unpartitioned spec. */
  public void deleteInAvro(Table table, int id) throws IOException {
    var key = table.schema().select("id");
    var writer = Avro.writeDeletes(newFile(table, ".avro")).rowSchema(key).withSpec(table.spec())
        .equalityFieldIds(key.findField("id").fieldId()).createWriterFunc(org.apache.iceberg.data.avro.DataWriter::create).<Record>buildEqualityWriter();
    try (writer) {
      writer.write(GenericRecord.create(key).copy("id", id));
    }
    table.newRowDelta().addDeletes(writer.toDeleteFile()).commit();
  }

  /** Commits one equality delete file of all the ids that a query selects. */
  public void deleteSelected(Table table, org.apache.spark.sql.Dataset<org.apache.spark.sql.Row> ids) throws IOException {
    var blank = GenericRecord.create(table.schema().select("id"));
    Iterable<Record> keys = () -> new Iterator<>() {
      final Iterator<org.apache.spark.sql.Row> rows = ids.toLocalIterator();

      public boolean hasNext() {
        return rows.hasNext();
      }

      public Record next() {
        return blank.copy("id", rows.next().get(0));
      }
    };
    table.newRowDelta().addDeletes(equalities(table, table.spec(), null, List.of("id"), keys)).commit();
  }

  /** Adds a column whose initial default is given in the specification's JSON form, if at all. */
  public void addColumn(Table table, String parent, String name, String typeName, String json) {
    var type = Types.fromTypeName(typeName);
    var literal = json == null ? null : SingleValueParser.fromJson(type, json);
    table.updateSchema().addColumn(parent, name, type, null,
        literal == null ? null : type.typeId() == Type.TypeID.TIMESTAMP_NANO ? Expressions.nanos((Long) literal) : Expressions.lit(literal)).commit();
  }

  // Seeded histories of a table that starts unpartitioned, as (id BIGINT, k STRING, n INT, s STRUCT<a: INT>, at TIMESTAMP_NTZ).

  private static Record randomRow(Types.StructType type, Random dice, int low) {
    var row = GenericRecord.create(type);
    for (var field : type.fields()) {
      row.setField(field.name(), dice.nextInt(8) == 0 ? null : switch (field.type().typeId()) {
        case LONG -> (long) (low + dice.nextInt(20));
        case INTEGER -> dice.nextInt(12) - 2;
        case STRING -> "k" + dice.nextInt(3);
        case TIMESTAMP -> LocalDateTime.of(1969, 12, 31, 0, 0).plusMinutes(dice.nextInt(2 * 24 * 60));
        case TIMESTAMP_NANO -> {
          var at = LocalDateTime.of(1970, 1, 1, 0, 0).plusNanos(dice.nextInt(4000) - 2000);
          yield ((Types.TimestampNanoType) field.type()).shouldAdjustToUTC() ? at.atOffset(java.time.ZoneOffset.UTC) : at;
        }
        case UUID -> new UUID((long) dice.nextInt(8) << 61, 1);
        case UNKNOWN -> null;
        default -> randomRow(field.type().asStructType(), dice, low);
      });
    }
    return row;
  }

  private static List<Record> randomRows(Schema schema, Random dice, int count) {
    int low = 10 * dice.nextInt(6) - 10;
    return java.util.stream.Stream.generate(() -> randomRow(schema.asStruct(), dice, low)).limit(count).toList();
  }

  /**
   * Each letter is a step: append, upsert, equality, global equality or position delete, columns, spec, version 3. An x is a
   * global equality delete by the last column. U is an upsert as Flink makes it, E deletes the keys of stored rows, P is a
   * position delete of one file, and w widens the column n.
   */
  public void play(Table table, int seed, String steps) throws IOException {
    var dice = new Random(seed);
    for (char step : steps.toCharArray()) {
      table.refresh();
      var delta = table.newRowDelta();
      var tasks = "uepEP".indexOf(step) < 0 ? List.<FileScanTask>of() : tasks(table);
      var task = tasks.isEmpty() ? null : tasks.get(dice.nextInt(tasks.size()));
      switch (step) {
        case 'c' -> changeColumns(table, dice);
        case 's' -> changeSpec(table, dice);
        case 'v' -> table.updateProperties().set("format-version", "3").commit();
        case 'w' -> table.updateSchema().updateColumn("n", Types.LongType.get()).commit();
        case 'U' -> upsertById(table, delta, randomRows(table.schema(), dice, 6));
        case 'P' -> addPositions(table, delta, Map.of(task, new TreeSet<>(dice.longs(2, 0, task.file().recordCount()).boxed().toList())));
        case 'E' -> {
          var columns = new ArrayList<>(List.of(List.of("id", "n", "at").get(dice.nextInt(3))));
          table.schema().columns().stream().skip(5).forEach(extra -> columns.add(extra.name()));
          var rows = storedRows(table, task);
          var chosen = dice.ints(2, 0, rows.size()).mapToObj(rows::get).toList();
          delta.addDeletes(equalities(table, task.spec(), task.partition(), columns, keysOf(table, columns, chosen)));
        }
        case 'g' -> delta.addDeletes(equalities(table, table.specs().get(0), null, List.of("id"), randomRows(table.schema().select("id"), dice, 3)));
        case 'x' -> {
          var last = List.of(table.schema().columns().get(table.schema().columns().size() - 1).name());
          delta.addDeletes(equalities(table, table.specs().get(0), null, last, randomRows(table.schema().select(last), dice, 3)));
        }
        case 'e', 'u' -> {
          var choices = new ArrayList<>(List.of(List.of("id"), List.of("id", "k"), List.of("n"), List.of("k", "s.a")));
          table.schema().columns().stream().skip(5).forEach(extra -> choices.add(List.of(extra.name())));
          var columns = choices.get(dice.nextInt(choices.size()));
          var keys = randomRows(table.schema().select(columns), dice, 1 + dice.nextInt(2));
          delta.addDeletes(equalities(table, task.spec(), task.partition(), columns, keys));
        }
        case 'p' -> {
          var rows = new HashMap<FileScanTask, SortedSet<Long>>();
          for (var other : tasks) {
            boolean isNeighbour = other.spec().specId() == task.spec().specId()
                && Comparators.forType(task.spec().partitionType()).compare(other.partition(), task.partition()) == 0;
            if (other == task || isNeighbour && dice.nextInt(3) == 0) {
              rows.put(other, new TreeSet<>(dice.longs(3, 0, other.file().recordCount()).boxed().toList()));
            }
          }
          addPositions(table, delta, rows);
        }
        default -> {}
      }
      if (step == 'a' || step == 'u') addRows(table, delta, randomRows(table.schema(), dice, 15 + dice.nextInt(25)));
      if ("auegpxUEP".indexOf(step) >= 0) delta.commit();
    }
  }

  private static List<Record> keysOf(Table table, List<String> columns, List<Record> rows) {
    var keys = new ArrayList<Record>();
    for (var row : rows) {
      var key = GenericRecord.create(table.schema().select(columns));
      columns.forEach(name -> key.setField(name, row.getField(name)));
      keys.add(key);
    }
    return keys;
  }

  private static void upsertById(Table table, RowDelta delta, List<Record> rows) throws IOException {
    addRows(table, delta, rows);
    var partitions = new LinkedHashMap<PartitionKey, List<Record>>();
    rows.forEach(row -> partitions.computeIfAbsent(partitionOf(table, table.spec(), row), key -> new ArrayList<>()).add(row));
    for (var partition : partitions.entrySet()) {
      var keys = keysOf(table, List.of("id"), partition.getValue());
      delta.addDeletes(equalities(table, table.spec(), partition.getKey(), List.of("id"), keys));
    }
  }

  private static void changeColumns(Table table, Random dice) throws IOException {
    var columns = table.schema().columns();
    var update = table.updateSchema();
    var name = "x" + table.schemas().size();
    if (columns.size() == 5) {
      update.addColumn(null, name, Types.IntegerType.get(), null, TableUtil.formatVersion(table) < 3 ? null : Expressions.lit(dice.nextInt(4)));
    } else {
      // Spark cannot read a table whose equality deletes compare a dropped column.
      int id = columns.get(5).fieldId();
      boolean isKey = liveDeletes(table).stream().anyMatch(file -> file.equalityFieldIds() != null && file.equalityFieldIds().contains(id));
      switch (isKey ? 1 : dice.nextInt(3)) {
        case 0 -> update.deleteColumn(columns.get(5).name());
        case 1 -> update.renameColumn(columns.get(5).name(), name);
        default -> update.updateColumn("n", Types.LongType.get());
      }
    }
    update.commit();
  }

  private static void changeSpec(Table table, Random dice) {
    var terms = List.of(Expressions.ref("k"), Expressions.bucket("id", 2), Expressions.day("at"), Expressions.truncate("s.a", 6));
    var term = terms.get(dice.nextInt(terms.size()));
    int source = table.schema().findField(term.ref().name()).fieldId();
    var fields = table.spec().fields();
    var update = table.updateSpec();
    if (fields.stream().anyMatch(field -> field.sourceId() == source)) update.removeField(term);
    else if (fields.size() == 2) update.removeField(fields.get(0).name()).addField(term);
    else update.addField(term);
    update.commit();
  }

  /** Fails unless the summary's totals are exact and each of maintd's files holds rows of its partition only. */
  public void audit(Table table) throws IOException {
    table.refresh();
    var totals = new TreeMap<>(Map.of("data-files", 0L, "records", 0L, "files-size", 0L, "delete-files", 0L, "position-deletes", 0L, "equality-deletes", 0L));
    for (var task : tasks(table)) {
      totals.merge("data-files", 1L, Long::sum);
      totals.merge("records", task.file().recordCount(), Long::sum);
      totals.merge("files-size", task.file().fileSizeInBytes(), Long::sum);
      if (!task.file().location().contains("maintd-") || task.spec().isUnpartitioned()) continue;
      for (var row : storedRows(table, task)) {
        var partition = partitionOf(table, task.spec(), row);
        if (Comparators.forType(task.spec().partitionType()).compare(partition, task.partition()) != 0) {
          throw new IllegalStateException(task.file().location() + " has a row of " + partition);
        }
      }
    }
    for (var file : liveDeletes(table)) {
      totals.merge("delete-files", 1L, Long::sum);
      totals.merge(file.content() == FileContent.EQUALITY_DELETES ? "equality-deletes" : "position-deletes", file.recordCount(), Long::sum);
      totals.merge("files-size", org.apache.iceberg.util.ScanTaskUtil.contentSizeInBytes(file), Long::sum);
    }
    var summary = table.currentSnapshot().summary();
    totals.forEach((name, total) -> {
      if (!total.toString().equals(summary.get("total-" + name))) throw new IllegalStateException(totals + " but " + summary);
    });
  }

  private static List<DeleteFile> liveDeletes(Table table) throws IOException {
    var files = new ArrayList<DeleteFile>();
    for (var manifest : table.currentSnapshot().deleteManifests(table.io())) {
      try (var reader = ManifestFiles.readDeleteManifest(manifest, table.io(), table.specs())) {
        reader.forEach(file -> files.add(file.copy()));
      }
    }
    return files;
  }

  /** How many live deletes Java attaches to no data file. */
  public int dangling(Table table) throws IOException {
    table.refresh();
    var files = org.apache.iceberg.util.DeleteFileSet.of(liveDeletes(table));
    tasks(table).forEach(task -> task.deletes().forEach(files::remove));
    return files.size();
  }

  // A streaming writer for a table of (id INT, version INT, p INT) that is partitioned by p.

  private final SortedMap<Integer, Integer> model = new TreeMap<>();
  private volatile boolean stopped;
  private volatile int commits, refusals;
  private FutureTask<Void> writing;

  /** Commits upserts and position deletes in turn, with a pause between commits, until it is stopped. */
  public void start(Table loaded, int pauseMillis) {
    var table = new BaseTable(new LocalOperations(((HasTableOperations) loaded).operations()), loaded.name());
    writing = new FutureTask<>(() -> {
      var dice = new Random(1);
      for (int version = 0; !stopped; version++) {
        try {
          table.refresh();
          if (version < 4 || version % 2 == 0) upsert(table, dice, version);
          else deleteFromOldest(table, dice);
          commits++;
          Thread.sleep(pauseMillis);
        } catch (ValidationException | CommitFailedException refused) {
          refusals++;
        }
      }
      return null;
    });
    new Thread(writing).start();
  }

  /** Commits through the table's catalog, but reaches its files without Hadoop, which would slow the writer down. */
  private record LocalOperations(TableOperations catalog) implements TableOperations, FileIO {
    public TableMetadata current() { return catalog.current(); }
    public TableMetadata refresh() { return catalog.refresh(); }
    public void commit(TableMetadata base, TableMetadata next) { catalog.commit(base, next); }
    public String metadataFileLocation(String name) { return catalog.metadataFileLocation(name); }
    public LocationProvider locationProvider() { return catalog.locationProvider(); }
    public FileIO io() { return this; }
    public InputFile newInputFile(String path) { return Files.localInput(path); }
    public OutputFile newOutputFile(String path) { return Files.localOutput(path); }
    public void deleteFile(String path) { new java.io.File(path).delete(); }
  }

  private void upsert(Table table, Random dice, int version) throws IOException {
    var delta = table.newRowDelta();
    var ids = dice.ints(0, 400).distinct().limit(20).boxed().toList();
    var rows = ids.stream().map(id -> GenericRecord.create(table.schema()).copy("id", id, "version", version, "p", id % 2)).toList();
    addRows(table, delta, rows);
    for (int p : new int[] {0, 1}) {
      var own = rows.stream().filter(row -> row.getField("p").equals(p)).toList();
      var keys = own.stream().map(row -> GenericRecord.create(table.schema().select("id")).copy("id", row.getField("id"))).toList();
      if (!own.isEmpty()) delta.addDeletes(equalities(table, table.spec(), partitionOf(table, table.spec(), own.get(0)), List.of("id"), keys));
    }
    delta.commit();
    ids.forEach(id -> model.put(id, version));
  }

  /** The oldest files are the likeliest to be in a running compaction. */
  private void deleteFromOldest(Table table, Random dice) throws IOException {
    var task = tasks(table).get(dice.nextInt(2));
    var rows = storedRows(table, task);
    var positions = new TreeSet<>(dice.longs(2, 0, rows.size()).boxed().toList());
    var delta = table.newRowDelta();
    addPositions(table, delta, Map.of(task, positions));
    delta.commit();
    positions.stream().map(n -> rows.get(n.intValue())).forEach(row -> model.remove(row.getField("id"), row.getField("version")));
  }

  public int commits() throws Exception {
    if (writing.isDone()) writing.get();
    return commits;
  }

  public int refusals() {
    return refusals;
  }

  /** Returns the rows that the table should have, as JSON from id to version. */
  public String stop() throws Exception {
    stopped = true;
    writing.get();
    return model.entrySet().stream().map(row -> List.of(row.getKey(), row.getValue())).toList().toString();
  }
}
