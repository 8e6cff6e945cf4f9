import java.io.BufferedReader;
import java.io.IOException;
import java.io.Writer;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.MetricsConfig;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetReaders;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.deletes.PositionDelete;
import org.apache.iceberg.hadoop.HadoopTables;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.parquet.ParquetUtil;
import org.apache.iceberg.types.Types;
import org.apache.paimon.catalog.CatalogContext;
import org.apache.paimon.catalog.CatalogFactory;
import org.apache.paimon.catalog.Identifier;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.Decimal;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.io.CompactIncrement;
import org.apache.paimon.io.DataFileMeta;
import org.apache.paimon.io.DataIncrement;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.FileStoreTableFactory;
import org.apache.paimon.table.sink.CommitMessage;
import org.apache.paimon.table.sink.CommitMessageImpl;
import org.apache.paimon.types.DataTypeJsonParser;

/** Writes TPC-H's lineitem as the table db.t of a warehouse, with the writers that Spark and Flink use. */
public final class Lineitem {
  private enum Kind {
    LONG("long", "BIGINT"),
    INT("int", "INT"),
    DECIMAL("decimal(15,2)", "DECIMAL(15,2)"),
    DATE("date", "DATE"),
    TEXT("string", "STRING");

    final String inIceberg;
    final String inPaimon;

    Kind(String inIceberg, String inPaimon) {
      this.inIceberg = inIceberg;
      this.inPaimon = inPaimon;
    }

    Object icebergValue(String text) {
      return switch (this) {
        case LONG -> Long.valueOf(text);
        case INT -> Integer.valueOf(text);
        case DECIMAL -> new BigDecimal(text).setScale(2);
        case DATE -> DATES.computeIfAbsent(text, LocalDate::parse);
        case TEXT -> text;
      };
    }

    Object paimonValue(String text) {
      Object value = icebergValue(text);
      return switch (this) {
        case DECIMAL -> Decimal.fromBigDecimal((BigDecimal) value, 15, 2);
        case DATE -> (int) ((LocalDate) value).toEpochDay();
        case TEXT -> BinaryString.fromString(text);
        default -> value;
      };
    }
  }

  private record Column(String name, Kind kind) {}

  private static final Map<String, LocalDate> DATES = new HashMap<>();
  private static final List<Column> COLUMNS = new ArrayList<>();
  private static final String[] KEY = {"l_orderkey", "l_linenumber"};
  private static final int QUANTITY = 4;
  private static final int BUCKETS = 2;

  /** Arguments: the warehouse, the columns as name:KIND,..., a method's name, and the method's arguments. */
  public static void main(String[] args) throws Exception {
    for (String column : args[1].split(",")) {
      COLUMNS.add(new Column(column.split(":")[0], Kind.valueOf(column.split(":")[1])));
    }
    Path warehouse = Path.of(args[0]);
    Path source = Path.of(args[3]);
    int count = Integer.parseInt(args[4]);
    switch (args[2]) {
      case "writeIceberg" -> writeIceberg(createIceberg(warehouse, false), source, count, Long.parseLong(args[5]), args[6]);
      case "writeKeyedIceberg" -> writeIceberg(createIceberg(warehouse, true), source, count, Long.parseLong(args[5]), args[6]);
      case "linkIceberg" -> linkIceberg(warehouse, source, count, args[5]);
      case "writePaimon" -> writePaimon(warehouse, source, count, Long.parseLong(args[5]));
      case "writeKeyed" -> writeKeyed(warehouse, source, count);
      case "linkPaimon" -> linkPaimon(warehouse, source, count);
      default -> throw new IllegalArgumentException(args[2]);
    }
    System.exit(0);
  }

  private static long rowsOfFile(int file, int files, long rows) {
    return rows * (file + 1) / files - rows * file / files;
  }

  /** The columns of a key must be required. */
  private static Table createIceberg(Path warehouse, boolean keyed) {
    var fields = new ArrayList<Types.NestedField>();
    for (Column column : COLUMNS) {
      var type = Types.fromPrimitiveString(column.kind.inIceberg);
      var field = Types.NestedField.optional(fields.size() + 1, column.name, type);
      fields.add(keyed && List.of(KEY).contains(column.name) ? field.asRequired() : field);
    }
    return new HadoopTables(new Configuration()).create(new Schema(fields), warehouse.resolve("db/t").toString());
  }

  /** Hadoop's local files would cost a process each, to set their permissions. */
  private static OutputFile newFile(Table table, String name) {
    return org.apache.iceberg.Files.localOutput(table.location() + "/data/" + name + ".parquet");
  }

  private static void writeIceberg(Table table, Path text, int files, long rows, String codec) throws IOException {
    var append = table.newAppend();
    var row = GenericRecord.create(table.schema());
    try (BufferedReader lines = Files.newBufferedReader(text)) {
      for (int file = 0; file < files; file++) {
        var writer = Parquet.writeData(newFile(table, "%05d".formatted(file))).forTable(table)
            .set("write.parquet.compression-codec", codec)
            .createWriterFunc(GenericParquetWriter::create).<Record>build();
        try (writer) {
          for (long left = rowsOfFile(file, files, rows); left > 0; left--) {
            String[] cells = lines.readLine().split("\\|");
            for (int i = 0; i < COLUMNS.size(); i++) {
              row.set(i, COLUMNS.get(i).kind.icebergValue(cells[i]));
            }
            writer.write(row);
          }
        }
        append.appendFile(writer.toDataFile());
      }
    }
    append.commit();
  }

  /** Commits hard links to a folder's files, and then deletes: none, by position or by equality. */
  private static void linkIceberg(Path warehouse, Path folder, int copies, String deletes) throws IOException {
    Table table = createIceberg(warehouse, false);
    Path data = Files.createDirectories(Path.of(table.location(), "data"));
    List<Path> originals;
    try (var listed = Files.list(folder)) {
      originals = listed.sorted().toList();
    }
    var metrics = originals.stream()
        .map(path -> ParquetUtil.fileMetrics(org.apache.iceberg.Files.localInput(path.toFile()), MetricsConfig.forTable(table)))
        .toList();
    var append = table.newAppend();
    var deleteFiles = new ArrayList<DeleteFile>();
    for (int copy = 0; copy < copies; copy++) {
      for (int i = 0; i < originals.size(); i++) {
        String name = "%d-%05d".formatted(copy, i);
        Path link = Files.createLink(data.resolve(name + ".parquet"), originals.get(i));
        DataFile file = DataFiles.builder(PartitionSpec.unpartitioned())
            .withPath(link.toString()).withFileSizeInBytes(Files.size(link)).withMetrics(metrics.get(i)).build();
        append.appendFile(file);
        if (!deletes.equals("none")) {
          deleteFiles.add(deleteSome(table, file, newFile(table, name + "-deletes"), deletes.equals("position")));
        }
      }
    }
    append.commit();
    if (!deleteFiles.isEmpty()) {
      var delta = table.newRowDelta();
      deleteFiles.forEach(delta::addDeletes);
      delta.commit();
    }
  }

  /** Deletes the rows whose l_partkey, which is random, is a multiple of 20. */
  private static DeleteFile deleteSome(Table table, DataFile file, OutputFile output, boolean byPosition) throws IOException {
    Schema read = table.schema().select(KEY[0], KEY[1], "l_partkey");
    var doomed = new TreeMap<Long, Record>();
    try (var rows = Parquet.read(org.apache.iceberg.Files.localInput(file.location())).project(read)
        .createReaderFunc(stored -> GenericParquetReaders.buildReader(read, stored)).<Record>build()) {
      long position = 0;
      for (Record row : rows) {
        if ((long) row.getField("l_partkey") % 20 == 0) {
          doomed.put(position, row);
        }
        position++;
      }
    }
    var builder = Parquet.writeDeletes(output).withSpec(table.spec()).setAll(table.properties());
    if (byPosition) {
      var writer = builder.metricsConfig(MetricsConfig.forPositionDelete()).<Record>buildPositionWriter();
      try (writer) {
        doomed.keySet().forEach(position -> writer.write(PositionDelete.<Record>create().set(file.location(), position)));
      }
      return writer.toDeleteFile();
    }
    Schema key = table.schema().select(KEY);
    var writer = builder.rowSchema(key).createWriterFunc(GenericParquetWriter::create)
        .equalityFieldIds(key.columns().stream().map(Types.NestedField::fieldId).toList()).<Record>buildEqualityWriter();
    try (writer) {
      for (Record row : doomed.values()) {
        writer.write(GenericRecord.create(key).copy(KEY[0], row.getField(KEY[0]), KEY[1], row.getField(KEY[1])));
      }
    }
    return writer.toDeleteFile();
  }

  /** Without buckets, the table has no primary key. */
  private static FileStoreTable createPaimon(Path warehouse, int buckets) throws Exception {
    var schema = org.apache.paimon.schema.Schema.newBuilder().option("write-only", "true");
    for (Column column : COLUMNS) {
      schema.column(column.name, DataTypeJsonParser.parseAtomicTypeSQLString(column.kind.inPaimon));
    }
    if (buckets > 0) {
      schema.primaryKey(KEY).option("bucket", Integer.toString(buckets));
    }
    var context = CatalogContext.create(new org.apache.paimon.fs.Path(warehouse.toString()));
    try (var catalog = CatalogFactory.createCatalog(context)) {
      var name = Identifier.create("db", "t");
      catalog.createDatabase("db", false);
      catalog.createTable(name, schema.build(), false);
      return (FileStoreTable) catalog.getTable(name);
    }
  }

  private static GenericRow paimonRow(String line) {
    String[] cells = line.split("\\|");
    var row = new GenericRow(COLUMNS.size());
    for (int i = 0; i < COLUMNS.size(); i++) {
      row.setField(i, COLUMNS.get(i).kind.paimonValue(cells[i]));
    }
    return row;
  }

  private static void commit(FileStoreTable table, List<CommitMessage> messages) throws Exception {
    try (var commit = table.newBatchWriteBuilder().newCommit()) {
      commit.commit(messages);
    }
  }

  private static void writePaimon(Path warehouse, Path text, int files, long rows) throws Exception {
    FileStoreTable table = createPaimon(warehouse, 0);
    var messages = new ArrayList<CommitMessage>();
    try (BufferedReader lines = Files.newBufferedReader(text); var write = table.newStreamWriteBuilder().newWrite()) {
      for (int file = 0; file < files; file++) {
        for (long left = rowsOfFile(file, files, rows); left > 0; left--) {
          write.write(paimonRow(lines.readLine()));
        }
        messages.addAll(write.prepareCommit(true, file));
      }
    }
    commit(table, messages);
  }

  /** Deals the rows out to random runs. A fifth also get an outdated version in an earlier run. */
  private static void writeKeyed(Path warehouse, Path text, int runs) throws Exception {
    var parts = new ArrayList<Path>();
    var writers = new ArrayList<Writer>();
    for (int run = 0; run < runs; run++) {
      parts.add(Files.createTempFile("run", ".tbl"));
      writers.add(Files.newBufferedWriter(parts.get(run)));
    }
    var random = new Random(1);
    try (BufferedReader lines = Files.newBufferedReader(text)) {
      for (String line; (line = lines.readLine()) != null; ) {
        int run = random.nextInt(runs);
        if (random.nextInt(5) == 0) {
          int other = (run + 1 + random.nextInt(runs - 1)) % runs;
          String[] cells = line.split("\\|");
          cells[QUANTITY] = Integer.toString(Integer.parseInt(cells[QUANTITY]) % 50 + 1);
          writers.get(Math.min(run, other)).append(String.join("|", cells)).append('\n');
          run = Math.max(run, other);
        }
        writers.get(run).append(line).append('\n');
      }
    }
    FileStoreTable table = createPaimon(warehouse, BUCKETS).copy(Map.of("write-buffer-size", "3gb"));
    for (int run = 0; run < runs; run++) {
      writers.get(run).close();
      try (BufferedReader lines = Files.newBufferedReader(parts.get(run)); var write = table.newBatchWriteBuilder().newWrite()) {
        for (String line; (line = lines.readLine()) != null; ) {
          write.write(paimonRow(line));
        }
        commit(table, write.prepareCommit());
      }
      Files.delete(parts.get(run));
    }
  }

  /** Commits hard links to another table's files. With a primary key, each copy has buckets of its own. */
  private static void linkPaimon(Path warehouse, Path folder, int copies) throws Exception {
    var original = FileStoreTableFactory.create(LocalFileIO.create(), new org.apache.paimon.fs.Path(folder.toString()));
    int buckets = original.primaryKeys().isEmpty() ? 0 : BUCKETS;
    FileStoreTable table = createPaimon(warehouse, buckets * copies);
    var entries = original.store().newScan().plan().files();
    long numbers = entries.stream().mapToLong(entry -> entry.file().maxSequenceNumber()).max().orElseThrow() + 1;
    var messages = new ArrayList<CommitMessage>();
    for (int copy = 0; copy < copies; copy++) {
      for (var entry : entries) {
        int bucket = entry.bucket() + copy * buckets;
        DataFileMeta file = entry.file().rename("data-" + copy + "-" + entry.file().fileName());
        if (buckets == 0) {
          file = file.assignSequenceNumber(file.minSequenceNumber() + copy * numbers, file.maxSequenceNumber() + copy * numbers);
        }
        Path link = Files.createDirectories(warehouse.resolve("db.db/t/bucket-" + bucket)).resolve(file.fileName());
        Files.createLink(link, folder.resolve("bucket-" + entry.bucket()).resolve(entry.file().fileName()));
        messages.add(new CommitMessageImpl(entry.partition(), bucket, table.coreOptions().bucket(),
            new DataIncrement(List.of(file), List.of(), List.of()), CompactIncrement.emptyIncrement()));
      }
    }
    commit(table, messages);
  }
}
