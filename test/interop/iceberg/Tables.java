import java.io.IOException;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.ZoneOffset;
import java.util.*;
import org.apache.iceberg.*;
import org.apache.iceberg.data.*;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.expressions.Expression;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.types.*;

/** Writes and reads through Iceberg's own API, which has types and deletes that Spark's SQL lacks. */
public class Tables {
  private static final String[] TEXTS = {
    "", "null", "a/b=c d%2F+*~", "é😀ü", "\uD7FF".repeat(20), "\uDBFF\uDFFF".repeat(20), "seventeen letters", ".."
  };
  private static final double[] FLOATS = {Double.NaN, -0.0, 0.0, 1.5, Double.NEGATIVE_INFINITY, -2.25};

  public void addColumn(Table table, String name, String type) {
    table.updateSchema().addColumn(null, name, Types.fromPrimitiveString(type)).commit();
  }

  /** Takes a type in the JSON form of a schema. Its field ids are replaced. */
  public void addNestedColumn(Table table, String parent, String name, String json) {
    var holder = "{\"type\": \"struct\", \"fields\": [{\"id\": 1000, \"name\": \"c\", \"required\": false, \"type\": " + json + "}]}";
    table.updateSchema().addColumn(parent, name, SchemaParser.fromJson(holder).findType("c")).commit();
  }

  public void partitionBy(Table table, String column, String transform) {
    var function = org.apache.iceberg.transforms.Transforms.fromString(transform);
    table.updateSpec().addField(Expressions.transform(column, function)).commit();
  }

  /** Commits seeded rows, as one file for each partition. Equal seeds give equal partitions. */
  public void append(Table table, long seed, int rows) throws IOException {
    table.refresh();
    var random = new Random(seed);
    var wrapper = new InternalRecordWrapper(table.schema().asStruct());
    var partitions = new LinkedHashMap<PartitionKey, List<Record>>();
    for (int i = 0; i < rows; i++) {
      var row = (Record) value(table.schema().asStruct(), random);
      var key = new PartitionKey(table.spec(), table.schema());
      key.partition(wrapper.wrap(row));
      partitions.computeIfAbsent(key, k -> new ArrayList<>()).add(row);
    }
    var append = table.newFastAppend();
    for (var partition : partitions.entrySet()) {
      var writer = Parquet.writeData(newFile(table)).forTable(table).withPartition(partition.getKey())
          .createWriterFunc(GenericParquetWriter::create).<Record>build();
      try (writer) {
        partition.getValue().forEach(writer::write);
      }
      append.appendFile(writer.toDataFile());
    }
    append.commit();
  }

  /** The row that append writes first. */
  public String firstRow(Table table, long seed) {
    return show(value(table.schema().asStruct(), new Random(seed)));
  }

  private static OutputFile newFile(Table table) {
    return table.io().newOutputFile(table.locationProvider().newDataLocation(UUID.randomUUID() + ".parquet"));
  }

  private static Object value(Types.NestedField field, Random random) {
    return field.isOptional() && random.nextInt(7) == 0 ? null : value(field.type(), random);
  }

  private static Object value(Type type, Random random) {
    var moment = LocalDateTime.of(1969, 12, 31, 12, 0).plusHours(random.nextInt(9000) - 4500L).plusNanos(1000L * random.nextInt(999_999));
    switch (type.typeId()) {
      case BOOLEAN: return random.nextBoolean();
      case INTEGER: return random.nextInt() / 2;
      case LONG: return random.nextLong() / 2;
      case FLOAT: return (float) FLOATS[random.nextInt(FLOATS.length)];
      case DOUBLE: return FLOATS[random.nextInt(FLOATS.length)];
      case DATE: return LocalDate.from(moment);
      case TIME: return LocalTime.from(moment);
      case TIMESTAMP: return ((Types.TimestampType) type).shouldAdjustToUTC() ? moment.atOffset(ZoneOffset.UTC) : moment;
      case STRING: return TEXTS[random.nextInt(TEXTS.length)];
      case UUID: return new UUID(random.nextLong(), random.nextLong());
      case FIXED: return bytes(((Types.FixedType) type).length(), random);
      case BINARY: return ByteBuffer.wrap(bytes(random.nextInt(30), random));
      case GEOMETRY, GEOGRAPHY: return ByteBuffer.wrap(shape(random));
      case DECIMAL:
        var decimal = (Types.DecimalType) type;
        var unscaled = new BigInteger(decimal.precision() * 3, random);
        return new BigDecimal(random.nextBoolean() ? unscaled : unscaled.negate(), decimal.scale());
      case LIST:
        var list = new ArrayList<>();
        for (int n = random.nextInt(4); n > 0; n--) list.add(value(type.asListType().fields().get(0), random));
        return list;
      case MAP:
        var map = new LinkedHashMap<>();
        var parts = type.asMapType().fields();
        for (int n = random.nextInt(4); n > 0; n--) map.put(value(parts.get(0), random), value(parts.get(1), random));
        return map;
      default:
        var record = GenericRecord.create(type.asStructType());
        for (var field : type.asStructType().fields()) record.setField(field.name(), value(field, random));
        return record;
    }
  }

  /** Well-known binary of any of the seven types, in either byte order, with or without z and m. */
  private static byte[] shape(Random random) {
    var out = ByteBuffer.allocate(1 << 14);
    putShape(out, 1 + random.nextInt(7), random.nextInt(4), random);
    return Arrays.copyOf(out.array(), out.position());
  }

  private static void putShape(ByteBuffer out, int type, int dimensions, Random random) {
    boolean isLittle = random.nextBoolean();
    out.order(isLittle ? ByteOrder.LITTLE_ENDIAN : ByteOrder.BIG_ENDIAN).put((byte) (isLittle ? 1 : 0));
    out.putInt(1000 * dimensions + type);
    int axes = 2 + Integer.bitCount(dimensions), parts = type == 1 ? 1 : random.nextInt(3);
    if (type == 1) {
      for (int i = 0; i < axes; i++) out.putDouble(random.nextInt(9) == 0 ? Double.NaN : random.nextDouble(-90, 90));
    } else if (type == 2) {
      out.putInt(2 * parts);
      random.doubles(2L * parts * axes, -90, 90).forEach(out::putDouble);
    } else if (type == 3) {
      out.putInt(Math.min(parts, 1));
      if (parts == 0) return;
      double[] ring = random.doubles(3L * axes, -90, 90).toArray();
      out.putInt(4);
      for (int i = 0; i < 4 * axes; i++) out.putDouble(ring[i % ring.length]);
    } else {
      out.putInt(parts);
      for (int i = 0; i < parts; i++) putShape(out, type == 7 ? 1 + random.nextInt(6) : type - 3, dimensions, random);
    }
  }

  /** Has Java replace the files of a table without partitions or deletes by one. */
  public void rewrite(Table table) throws IOException {
    table.refresh();
    var rewrite = table.newRewrite();
    try (var tasks = table.newScan().planFiles()) {
      tasks.forEach(task -> rewrite.deleteFile(task.file()));
    }
    var writer = Parquet.writeData(newFile(table)).forTable(table).createWriterFunc(GenericParquetWriter::create).<Record>build();
    try (writer; var rows = IcebergGenerics.read(table).build()) {
      rows.forEach(writer::write);
    }
    rewrite.addFile(writer.toDataFile()).commit();
  }

  /** For each column that the table's only file has counts of: its values, nulls and bounds. */
  public Map<String, String> metrics(Table table) throws IOException {
    table.refresh();
    var metrics = new TreeMap<String, String>();
    try (var tasks = table.newScan().includeColumnStats().planFiles()) {
      var file = tasks.iterator().next().file();
      file.valueCounts().forEach((id, values) -> metrics.put(table.schema().findColumnName(id),
          show(Arrays.asList(values, file.nullValueCounts().get(id), file.lowerBounds().get(id), file.upperBounds().get(id)))));
    }
    return metrics;
  }

  private static byte[] bytes(int length, Random random) {
    var bytes = new byte[length];
    random.nextBytes(bytes);
    if (random.nextInt(4) == 0) Arrays.fill(bytes, 0, length / 2 * 2, (byte) 0xff);
    return bytes;
  }

  /** All rows as sorted lines of text. */
  public String read(Table table) throws IOException {
    table.refresh();
    var lines = new ArrayList<String>();
    try (var rows = IcebergGenerics.read(table).build()) {
      rows.forEach(row -> lines.add(show(row)));
    }
    Collections.sort(lines);
    return String.join("\n", lines);
  }

  /** For each value of a column, how many rows the files hold that a filter on it selects. */
  public String selectivity(Table table, String column) throws IOException {
    table.refresh();
    var wrapper = new InternalRecordWrapper(table.schema().asStruct());
    var accessor = table.schema().accessorForField(table.schema().findField(column).fieldId());
    var found = new TreeMap<String, Long>();
    try (var rows = IcebergGenerics.read(table).build()) {
      for (var row : rows) {
        var value = accessor.get(wrapper.wrap(row));
        if (found.containsKey(show(value))) continue;
        Expression filter = value == null ? Expressions.isNull(column)
            : value.toString().equals("NaN") ? Expressions.isNaN(column) : Expressions.equal(column, value);
        long count = 0;
        try (var tasks = table.newScan().filter(filter).planFiles()) {
          for (var task : tasks) count += task.file().recordCount();
        }
        found.put(show(value), count);
      }
    }
    return found.toString();
  }

  public List<String> files(Table table) throws IOException {
    table.refresh();
    var paths = new ArrayList<String>();
    try (var tasks = table.newScan().planFiles()) {
      tasks.forEach(task -> paths.add(task.file().location()));
    }
    return paths;
  }

  /** The partitions of the live files, as their folders are named. */
  public String partitions(Table table) throws IOException {
    table.refresh();
    var paths = new TreeSet<String>();
    try (var tasks = table.newScan().planFiles()) {
      tasks.forEach(task -> paths.add(task.spec().partitionToPath(task.partition())));
    }
    return String.join("\n", paths);
  }

  private static String show(Object value) {
    if (value instanceof byte[] bytes) return HexFormat.of().formatHex(bytes);
    if (value instanceof ByteBuffer buffer) return show(org.apache.iceberg.util.ByteBuffers.toByteArray(buffer));
    if (value instanceof String text) return '"' + text + '"';
    if (value instanceof List<?> list) return list.stream().map(Tables::show).toList().toString();
    if (value instanceof Map<?, ?> map) {
      return map.entrySet().stream().map(e -> show(e.getKey()) + "=" + show(e.getValue())).sorted().toList().toString();
    }
    if (value instanceof Record record) {
      var cells = new ArrayList<Object>();
      for (int i = 0; i < record.size(); i++) cells.add(record.get(i));
      return show(cells);
    }
    return String.valueOf(value);
  }

  /** Commits an equality delete of one id, under the given spec and in its partition of the given values. */
  public void deleteWhereId(Table table, int id, int specId, List<Object> partition) throws IOException {
    table.refresh();
    var key = table.schema().select("id");
    var spec = table.specs().get(specId);
    var tuple = GenericRecord.create(spec.partitionType());
    for (int i = 0; i < partition.size(); i++) tuple.set(i, partition.get(i));
    var writer = Parquet.writeDeletes(newFile(table)).forTable(table).rowSchema(key).withSpec(spec).withPartition(tuple)
        .equalityFieldIds(key.findField("id").fieldId()).createWriterFunc(GenericParquetWriter::create).<Record>buildEqualityWriter();
    try (writer) {
      writer.write(GenericRecord.create(key).copy("id", org.apache.iceberg.expressions.Literal.of(id).to(key.findType("id")).value()));
    }
    table.newRowDelta().addDeletes(writer.toDeleteFile()).commit();
  }
}
