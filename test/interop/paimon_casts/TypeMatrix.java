import java.math.BigDecimal;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.StringJoiner;
import java.util.TimeZone;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.paimon.casting.CastExecutor;
import org.apache.paimon.casting.CastExecutors;
import org.apache.paimon.catalog.Catalog;
import org.apache.paimon.catalog.CatalogContext;
import org.apache.paimon.catalog.CatalogFactory;
import org.apache.paimon.catalog.Identifier;
import org.apache.paimon.data.BinaryRow;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.Decimal;
import org.apache.paimon.data.GenericArray;
import org.apache.paimon.data.GenericMap;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.data.InternalArray;
import org.apache.paimon.data.InternalMap;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.data.Timestamp;
import org.apache.paimon.fs.Path;
import org.apache.paimon.schema.Schema;
import org.apache.paimon.schema.SchemaChange;
import org.apache.paimon.schema.SchemaManager;
import org.apache.paimon.schema.TableSchema;
import org.apache.paimon.table.Table;
import org.apache.paimon.types.ArrayType;
import org.apache.paimon.types.DataField;
import org.apache.paimon.types.DataType;
import org.apache.paimon.types.DataTypeChecks;
import org.apache.paimon.types.DataTypes;
import org.apache.paimon.types.DecimalType;
import org.apache.paimon.types.MapType;
import org.apache.paimon.types.RowType;
import org.apache.paimon.utils.InternalRowUtils;
import org.apache.paimon.utils.LazyField;

/** Asks Paimon which type changes it accepts, and makes db.t with a column for each. */
public class TypeMatrix {
  private static final Identifier NAME = Identifier.create("db", "t");

  private static final List<DataType> TYPES =
      List.of(
          DataTypes.BOOLEAN(), DataTypes.TINYINT(), DataTypes.SMALLINT(), DataTypes.INT(), DataTypes.BIGINT(),
          DataTypes.FLOAT(), DataTypes.DOUBLE(),
          DataTypes.DECIMAL(5, 2), DataTypes.DECIMAL(18, 7), DataTypes.DECIMAL(38, 10),
          DataTypes.CHAR(7), DataTypes.VARCHAR(3), DataTypes.VARCHAR(20), DataTypes.STRING(),
          DataTypes.BINARY(4), DataTypes.VARBINARY(3), DataTypes.BYTES(),
          DataTypes.DATE(), DataTypes.TIME(0), DataTypes.TIME(3),
          DataTypes.TIMESTAMP(0), DataTypes.TIMESTAMP(3), DataTypes.TIMESTAMP(5), DataTypes.TIMESTAMP(9),
          DataTypes.TIMESTAMP_WITH_LOCAL_TIME_ZONE(3), DataTypes.TIMESTAMP_WITH_LOCAL_TIME_ZONE(6),
          DataTypes.VARIANT(), DataTypes.MULTISET(DataTypes.INT()),
          DataTypes.ARRAY(DataTypes.ARRAY(DataTypes.DOUBLE())),
          DataTypes.MAP(DataTypes.STRING(), DataTypes.ARRAY(DataTypes.DATE())),
          DataTypes.ROW(DataTypes.DECIMAL(5, 2), DataTypes.ARRAY(DataTypes.TIMESTAMP(3)), DataTypes.BOOLEAN()));

  private static final List<Long> INTEGERS =
      List.of(0L, 1L, -1L, 127L, -128L, 383L, 999L, 32767L, -32768L, 16777217L, 2147483647L, -2147483648L,
          1700000000123L, 9007199791611905L, Long.MAX_VALUE, Long.MIN_VALUE);

  private static final List<Double> REALS =
      List.of(0.0, -0.0, 0.1, -2.5, 0.005, 999.994, 0.001, 9.999e-4, 1e7, 9999999.0, 300.7, -3e9, 1e19, 2e23,
          Double.MIN_VALUE, Double.MAX_VALUE, (double) Float.MIN_VALUE, Double.NaN, Double.NEGATIVE_INFINITY);

  private static final List<String> DECIMALS =
      List.of("0", "-0.005", "0.0000001", "1.5", "-999.99", "383.995", "0.1234567895", "99999999999.9999999",
          "-9007199254.7409931", "18446744073709551617.5", "-9999999999999999999999999999.9999999999");

  private static final List<String> TEXTS =
      List.of("", " ", "abc", "é😀 x€yz!", "longer than twenty characters",
          "true", "N", "0", "1", "-128", "+7.9", ".",
          "2147483647", "-9223372036854775808", "1e2", "-0.005", " 1.5f ", "0x1p-2", "NaN", "-Infinity", "1e999",
          "2024-02-29", "1969-1-2 3:04:05.987654321", "2023-02-30 24:00:00", "0001-01-01T00:00", "2024-7",
          "23:59:59.9995", "1:2:3.4-01:30");

  private static final List<String> INSTANTS =
      List.of("1970-01-01T00:00", "1969-12-31T23:59:59.999999999", "2024-02-29T12:34:56.120",
          "0001-01-01T00:00:00.000001", "9999-12-31T23:59:59.123456789", "2040-06-01T01:02:03.5");

  /** A change, with the values that Paimon can both cast and write again. */
  private record Change(DataType from, DataType to, List<Object> values) {
    @Override
    public String toString() {
      return from + " to " + to;
    }
  }

  private final List<Change> changes = new ArrayList<>();
  private final Map<String, Change> zonedChanges = new LinkedHashMap<>();
  private List<Change> columns;
  private boolean isNested;

  public TypeMatrix() {
    for (DataType from : TYPES) {
      for (DataType to : TYPES) {
        if (from != to && isAccepted(from, to)) {
          List<Object> values = valuesOf(from).stream().filter(value -> isCastable(from, to, value)).toList();
          Change change = new Change(from, to, values);
          if (values.isEmpty()) {
            throw new IllegalStateException("no value tests " + change);
          } else if (castIn("UTC", change).equals(castIn("Pacific/Pago_Pago", change))) {
            changes.add(change);
          } else {
            zonedChanges.put(change.toString(), change);
          }
        }
      }
    }
  }

  private static boolean isAccepted(DataType from, DataType to) {
    TableSchema schema = TableSchema.create(0, Schema.newBuilder().column("c", from).build());
    try {
      SchemaManager.generateTableSchema(
          schema, List.of(SchemaChange.updateColumnType("c", to)),
          new LazyField<>(() -> true), new LazyField<>(() -> NAME));
      return true;
    } catch (Exception refusal) {
      return false;
    }
  }

  @SuppressWarnings("unchecked")
  private static Object cast(DataType from, DataType to, Object value) {
    return ((CastExecutor<Object, Object>) CastExecutors.resolve(from, to)).cast(value);
  }

  private static boolean isCastable(DataType from, DataType to, Object value) {
    try {
      Object result = cast(from, to, value);
      if (result instanceof Timestamp instant && DataTypeChecks.getPrecision(to) > 3) {
        instant.toMicros();
      }
      return result != null;
    } catch (RuntimeException failure) {
      return false;
    }
  }

  private static List<String> castIn(String zone, Change change) {
    TimeZone usual = TimeZone.getDefault();
    TimeZone.setDefault(TimeZone.getTimeZone(zone));
    try {
      return change.values.stream().map(value -> print(cast(change.from, change.to, value), change.to)).toList();
    } finally {
      TimeZone.setDefault(usual);
    }
  }

  private static <T> List<Object> each(Stream<T> values, Function<T, Object> convert) {
    return values.map(convert).filter(value -> value != null).distinct().toList();
  }

  private static GenericArray array(Object... elements) {
    return new GenericArray(elements);
  }

  private static GenericMap map(Object... keysAndValues) {
    Map<Object, Object> entries = new LinkedHashMap<>();
    for (int i = 0; i < keysAndValues.length; i += 2) {
      entries.put(keysAndValues[i], keysAndValues[i + 1]);
    }
    return new GenericMap(entries);
  }

  private static Stream<Double> reals() {
    Random random = new Random(1);
    Stream<Double> drawn = Stream.generate(() -> Math.scalb(random.nextDouble(), random.nextInt(160) - 70));
    return Stream.concat(REALS.stream(), drawn.limit(20));
  }

  private static List<Object> valuesOf(DataType type) {
    BinaryString key = BinaryString.fromString("é");
    return switch (type.getTypeRoot()) {
      case BOOLEAN -> List.of(true, false);
      case TINYINT -> each(INTEGERS.stream(), Long::byteValue);
      case SMALLINT -> each(INTEGERS.stream(), Long::shortValue);
      case INTEGER -> each(INTEGERS.stream(), Long::intValue);
      case BIGINT -> each(INTEGERS.stream(), n -> n);
      case FLOAT -> each(reals(), Double::floatValue);
      case DOUBLE -> each(reals(), x -> x);
      case DECIMAL -> each(DECIMALS.stream(), text -> decimal(text, (DecimalType) type));
      case CHAR, VARCHAR -> each(TEXTS.stream(), BinaryString::fromString);
      case BINARY, VARBINARY ->
          each(Stream.of("", "61", "00ff80", "c3a9f09f9880", "6162636465666768"), HexFormat.of()::parseHex);
      case DATE -> each(INSTANTS.stream(), text -> (int) LocalDate.parse(text.substring(0, 10)).toEpochDay());
      case TIME_WITHOUT_TIME_ZONE -> List.of(0, 1, 45_296_500, 45_296_780, 86_399_999);
      case ARRAY -> List.of(array(), array(array(1.5, null, 2e23), null, array()), array((Object) null));
      case MAP -> List.of(map(), map(key, array(0, null), BinaryString.fromString(""), null), map(key, array()));
      case ROW -> List.of(
          GenericRow.of(null, null, null),
          GenericRow.of(decimal("-0.5", DataTypes.DECIMAL(5, 2)), array(Timestamp.fromEpochMillis(-1), null), true));
      default -> each(INSTANTS.stream(), text -> Timestamp.fromLocalDateTime(LocalDateTime.parse(text)));
    };
  }

  private static Decimal decimal(String text, DecimalType type) {
    return Decimal.fromBigDecimal(new BigDecimal(text), type.getPrecision(), type.getScale());
  }

  private static Catalog catalog(String warehouse) {
    return CatalogFactory.createCatalog(CatalogContext.create(new Path(warehouse)));
  }

  public int count() {
    return changes.size();
  }

  /** The changes whose results depend on the JVM's time zone. */
  public List<String> zoned() {
    return new ArrayList<>(zonedChanges.keySet());
  }

  /** Writes two files with every change that needs no time zone, and makes the changes. */
  public void create(String warehouse, boolean nested, Map<String, String> options) throws Exception {
    create(warehouse, changes, nested, options);
  }

  public void createZoned(String warehouse, String change) throws Exception {
    create(warehouse, List.of(zonedChanges.get(change)), false, Map.of());
  }

  /** Nested, a change is made to a field of a row, an element of an array and a value of a map. */
  private void create(String warehouse, List<Change> chosen, boolean nested, Map<String, String> options)
      throws Exception {
    columns = chosen;
    isNested = nested;
    Schema.Builder schema = Schema.newBuilder().options(options).option("write-only", "true");
    schema.column("id", DataTypes.INT());
    List<SchemaChange> updates = new ArrayList<>();
    for (int i = 0; i < chosen.size(); i++) {
      DataType from = chosen.get(i).from;
      String name = "c" + i;
      List<String[]> paths = List.<String[]>of(new String[] {name});
      if (nested) {
        schema.column(name, DataTypes.ROW(
            new DataField(0, "field", from),
            new DataField(1, "list", DataTypes.ARRAY(from)),
            new DataField(2, "deep", DataTypes.ARRAY(DataTypes.MAP(DataTypes.INT(), from)))));
        paths = Stream.of(".field", ".list.element", ".deep.element.value")
            .map(path -> (name + path).split("\\.")).toList();
      } else {
        schema.column(name, from);
      }
      for (String[] path : paths) {
        updates.add(SchemaChange.updateColumnType(path, chosen.get(i).to, false));
      }
    }
    Catalog catalog = catalog(warehouse);
    catalog.createTable(NAME, schema.build(), false);
    write(warehouse, 0, Change::values);
    write(warehouse, ROWS / 2, Change::values);
    catalog.alterTable(NAME, updates, false);
  }

  private static final int ROWS = 84;

  /** Commits rows in the new types. Their keys overlap those of the old files. */
  public void append(String warehouse) throws Exception {
    write(warehouse, ROWS, change -> List.of(cast(change.from, change.to, change.values.get(0))));
  }

  /** Every value, and null, is among the rows of any half of a file. */
  private void write(String warehouse, int firstId, Function<Change, List<Object>> valuesOf) throws Exception {
    List<List<Object>> choices = columns.stream().map(valuesOf).toList();
    var builder = catalog(warehouse).getTable(NAME).newBatchWriteBuilder();
    try (var write = builder.newWrite(); var commit = builder.newCommit()) {
      for (int row = 0; row < ROWS; row++) {
        GenericRow values = new GenericRow(1 + columns.size());
        values.setField(0, firstId + row);
        for (int i = 0; i < columns.size(); i++) {
          int at = row % (choices.get(i).size() + 1);
          Object value = at < choices.get(i).size() ? choices.get(i).get(at) : null;
          values.setField(1 + i, isNested ? nest(value, row) : value);
        }
        write.write(values);
      }
      commit.commit(write.prepareCommit());
    }
  }

  private static Object nest(Object value, int row) {
    return switch (row % 20) {
      case 17 -> null;
      case 18 -> GenericRow.of(value, null, array());
      default ->
          GenericRow.of(value, array(value, null, value), array(map(1, value, 2, null), null, map(), map(3, value)));
    };
  }

  public void compact(String warehouse) throws Exception {
    var builder = catalog(warehouse).getTable(NAME).copy(Map.of("write-only", "false")).newBatchWriteBuilder();
    try (var write = builder.newWrite(); var commit = builder.newCommit()) {
      write.compact(BinaryRow.EMPTY_ROW, 0, true);
      commit.commit(write.prepareCommit());
    }
  }

  /** Prints a line for each column: its change, and its values in the order of the ids. */
  public String read(String warehouse) throws Exception {
    Table table = catalog(warehouse).getTable(NAME);
    RowType type = table.rowType();
    List<String[]> rows = new ArrayList<>();
    var builder = table.newReadBuilder();
    builder.newRead().createReader(builder.newScan().plan()).forEachRemaining(row -> {
      String[] cells = new String[type.getFieldCount()];
      Arrays.setAll(cells, i -> print(InternalRowUtils.get(row, i, type.getTypeAt(i)), type.getTypeAt(i)));
      rows.add(cells);
    });
    rows.sort(Arrays::compare);
    StringJoiner lines = new StringJoiner("\n");
    for (int i = 0; i < type.getFieldCount(); i++) {
      int column = i;
      lines.add((i == 0 ? "id" : columns.get(i - 1)) + ": " + rows.stream().map(cells -> cells[column]).toList());
    }
    return lines.toString();
  }

  private static String print(Object value, DataType type) {
    StringJoiner parts = new StringJoiner(" ", "(", ")");
    if (value instanceof byte[] bytes) {
      return HexFormat.of().formatHex(bytes);
    } else if (value instanceof BinaryString text) { // which need not be UTF-8
      return text + "/" + Arrays.hashCode(text.toBytes());
    } else if (value instanceof Timestamp instant) {
      return instant.getMillisecond() + ":" + instant.getNanoOfMillisecond();
    } else if (value instanceof InternalMap map) {
      MapType mapType = (MapType) type;
      parts.add(print(map.keyArray(), DataTypes.ARRAY(mapType.getKeyType())));
      parts.add(print(map.valueArray(), DataTypes.ARRAY(mapType.getValueType())));
    } else if (value instanceof InternalArray array) {
      DataType element = ((ArrayType) type).getElementType();
      for (int i = 0; i < array.size(); i++) {
        parts.add(print(InternalRowUtils.get(array, i, element), element));
      }
    } else if (value instanceof InternalRow row) {
      List<DataType> fields = ((RowType) type).getFieldTypes();
      for (int i = 0; i < fields.size(); i++) {
        parts.add(print(InternalRowUtils.get(row, i, fields.get(i)), fields.get(i)));
      }
    } else {
      return String.valueOf(value);
    }
    return parts.toString();
  }
}
