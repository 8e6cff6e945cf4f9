import java.nio.ByteBuffer;
import java.util.*;
import java.util.zip.CRC32C;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.Files;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.deletes.PositionDelete;
import org.apache.iceberg.hadoop.HadoopTables;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.types.Types;
import org.apache.paimon.catalog.CatalogContext;
import org.apache.paimon.catalog.CatalogFactory;
import org.apache.paimon.catalog.Identifier;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.types.DataTypes;
import org.apache.paimon.types.RowKind;

/**
 * Writes and reads tables of wide or large rows through the formats' own libraries.
 *
 * <p>Usage: WAREHOUSE (write|read) key=value... A table has an id, `narrow` small columns of longs and
 * strings by turns, and `large` binary columns. Keys that start with "+" are the table's properties.
 */
public class Shapes {
  private final Map<String, String> settings = new HashMap<>();
  private final Map<String, String> properties = new HashMap<>();
  private final String warehouse;
  private long rowsRead;
  private long checksum;

  private Shapes(String warehouse, List<String> pairs) {
    this.warehouse = warehouse;
    for (var pair : pairs) {
      var parts = pair.split("=", 2);
      (pair.startsWith("+") ? properties : settings).put(parts[0].replace("+", ""), parts[1]);
    }
  }

  public static void main(String[] args) throws Exception {
    System.out.println(new Shapes(args[0], List.of(args).subList(2, args.length)).run(args[1]));
  }

  public Shapes() {
    this("", List.of());
  }

  /** The same as main, for a JVM that is running already. */
  public String call(String warehouse, String action, List<String> pairs) throws Exception {
    return new Shapes(warehouse, pairs).run(action);
  }

  /** Returns "ROWS CHECKSUM" after a read. The checksum does not depend on the order of the rows. */
  private String run(String action) throws Exception {
    boolean isPaimon = settings.get("format").equals("paimon");
    switch (action) {
      case "write" -> { if (isPaimon) writePaimon(); else writeIceberg(); }
      case "read" -> { if (isPaimon) readPaimon(); else readIceberg(); }
      default -> throw new IllegalArgumentException(action);
    }
    return rowsRead + " " + checksum;
  }

  private int number(String key) {
    return Integer.parseInt(settings.getOrDefault(key, "0"));
  }

  private int columns() {
    return 1 + number("narrow") + number("large");
  }

  /** Every file spans all the ids. With `overwrites`, they all have the same ones. */
  private long id(int file, int row) {
    return number("overwrites") > 0 ? row : (long) row * number("files") + file;
  }

  private Object value(int file, int row, int column) {
    var random = new SplittableRandom(((long) file << 48) + ((long) row << 24) + column);
    if (column == 0) return id(file, row);
    if (column <= number("narrow")) {
      if (random.nextInt(10) == 0) return null;
      return column % 2 == 1 ? (Object) random.nextLong() : "v" + random.nextInt(500);
    }
    var bytes = new byte[number("bytes")];
    random.nextBytes(bytes);
    if (number("compressible") > 0) Arrays.fill(bytes, Math.min(100, bytes.length), bytes.length, (byte) 'a');
    return bytes;
  }

  private void see(Object[] row) {
    var sum = new CRC32C();
    for (var value : row) {
      if (value instanceof byte[] bytes) sum.update(bytes);
      else if (value instanceof ByteBuffer bytes) sum.update(bytes);
      else sum.update((value + ",").getBytes());
    }
    rowsRead++;
    checksum += sum.getValue();
  }

  private org.apache.paimon.catalog.Catalog paimonCatalog() {
    return CatalogFactory.createCatalog(CatalogContext.create(new org.apache.paimon.fs.Path(warehouse)));
  }

  private void writePaimon() throws Exception {
    var schema = org.apache.paimon.schema.Schema.newBuilder().column("id", DataTypes.BIGINT().notNull());
    for (int i = 1; i < columns(); i++) {
      schema.column("c" + i, i > number("narrow") ? DataTypes.BYTES() : i % 2 == 1 ? DataTypes.BIGINT() : DataTypes.STRING());
    }
    if (number("keyed") > 0) schema.primaryKey("id").option("bucket", "1").option("write-buffer-size", "2 gb");
    var catalog = paimonCatalog();
    var name = Identifier.create("db", "t");
    catalog.createDatabase("db", true);
    catalog.createTable(name, schema.option("write-only", "true").options(properties).build(), true);
    var builder = catalog.getTable(name).newBatchWriteBuilder();
    for (int file = 0; file < number("files"); file++) {
      try (var disk = IOManager.create(System.getProperty("java.io.tmpdir"));
          var write = builder.newWrite(); var commit = builder.newCommit()) {
        write.withIOManager(disk);
        for (int row = 0; row < number("rows"); row++) {
          var record = new GenericRow(columns());
          for (int i = 0; i < columns(); i++) {
            var value = value(file, row, i);
            record.setField(i, value instanceof String text ? BinaryString.fromString(text) : value);
          }
          if (number("deletes") > 0 && file == number("files") - 1 && row == 0) record.setRowKind(RowKind.DELETE);
          write.write(record);
        }
        commit.commit(write.prepareCommit());
      }
    }
  }

  private void readPaimon() throws Exception {
    // The default batch of 1,024 rows would hold all of a file's large values at once.
    var table = paimonCatalog().getTable(Identifier.create("db", "t")).copy(Map.of("read.batch-size", number("large") > 0 ? "1" : "64"));
    if (number("merges") > 0 && number("keyed") > 0) {
      table = ((FileStoreTable) table).copy(((FileStoreTable) table).schema().copy(withoutVectors(table.options())));
    }
    var getters = new InternalRow.FieldGetter[columns()];
    var type = table.rowType();
    Arrays.setAll(getters, i -> InternalRow.createFieldGetter(type.getTypeAt(i), i));
    var builder = table.newReadBuilder();
    try (var disk = IOManager.create(System.getProperty("java.io.tmpdir"))) {
      builder.newRead().withIOManager(disk).createReader(builder.newScan().plan())
          .forEachRemaining(row -> see(Arrays.stream(getters).map(getter -> getter.getFieldOrNull(row)).toArray()));
    }
  }

  private static Map<String, String> withoutVectors(Map<String, String> options) {
    var others = new HashMap<>(options);
    others.remove("deletion-vectors.enabled");
    return others;
  }

  private static OutputFile newFile(org.apache.iceberg.Table table) {
    return Files.localOutput(table.locationProvider().newDataLocation(UUID.randomUUID() + ".parquet"));
  }

  private void writeIceberg() throws Exception {
    var fields = new ArrayList<>(List.of(Types.NestedField.required(1, "id", Types.LongType.get())));
    for (int i = 1; i < columns(); i++) {
      var type = i > number("narrow") ? Types.BinaryType.get() : i % 2 == 1 ? Types.LongType.get() : Types.StringType.get();
      fields.add(Types.NestedField.optional(i + 1, "c" + i, type));
    }
    var table = new HadoopTables(new Configuration())
        .create(new org.apache.iceberg.Schema(fields), PartitionSpec.unpartitioned(), properties, warehouse + "/db/t");
    String lastFile = null;
    for (int file = 0; file < number("files"); file++) {
      var writer = Parquet.writeData(newFile(table)).forTable(table).createWriterFunc(GenericParquetWriter::create).<Record>build();
      try (writer) {
        for (int row = 0; row < number("rows"); row++) {
          var record = GenericRecord.create(table.schema());
          for (int i = 0; i < columns(); i++) {
            var value = value(file, row, i);
            record.set(i, value instanceof byte[] bytes ? ByteBuffer.wrap(bytes) : value);
          }
          writer.write(record);
        }
      }
      table.newAppend().appendFile(writer.toDataFile()).commit();
      lastFile = writer.toDataFile().location();
    }
    if (number("sorted") > 0) table.replaceSortOrder().desc("id").commit();
    if (number("deletes") > 0) deleteTwoRows(table, lastFile);
  }

  /** Deletes the first row of a file by position, and the first row of the table by its id. */
  private void deleteTwoRows(org.apache.iceberg.Table table, String file) throws Exception {
    var positions = Parquet.writeDeletes(newFile(table)).withSpec(table.spec()).<Record>buildPositionWriter();
    try (positions) {
      positions.write(PositionDelete.<Record>create().set(file, 0));
    }
    var key = table.schema().select("id");
    var keys = Parquet.writeDeletes(newFile(table)).rowSchema(key).withSpec(table.spec()).equalityFieldIds(1)
        .createWriterFunc(GenericParquetWriter::create).<Record>buildEqualityWriter();
    try (keys) {
      keys.write(GenericRecord.create(key).copy("id", 0L));
    }
    table.newRowDelta().addDeletes(positions.toDeleteFile()).addDeletes(keys.toDeleteFile()).commit();
  }

  private void readIceberg() throws Exception {
    try (var records = IcebergGenerics.read(new HadoopTables(new Configuration()).load(warehouse + "/db/t")).build()) {
      for (var record : records) {
        var row = new Object[columns()];
        Arrays.setAll(row, record::get);
        see(row);
      }
    }
  }
}
