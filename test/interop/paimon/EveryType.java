import java.math.BigDecimal;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.apache.paimon.catalog.Catalog;
import org.apache.paimon.catalog.CatalogContext;
import org.apache.paimon.catalog.CatalogFactory;
import org.apache.paimon.catalog.Identifier;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.Decimal;
import org.apache.paimon.data.GenericMap;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.data.InternalMap;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.data.Timestamp;
import org.apache.paimon.data.variant.GenericVariant;
import org.apache.paimon.data.variant.Variant;
import org.apache.paimon.fs.Path;
import org.apache.paimon.predicate.PredicateBuilder;
import org.apache.paimon.schema.Schema;
import org.apache.paimon.table.Table;
import org.apache.paimon.table.source.ReadBuilder;
import org.apache.paimon.types.DataType;
import org.apache.paimon.types.DataTypes;
import org.apache.paimon.utils.InternalRowUtils;

/** Writes and reads db.t through Paimon's own API, which has types that Spark lacks. */
public class EveryType {
  private record Column(String name, DataType type, Object... values) {}

  private static final List<Column> COLUMNS =
      List.of(
          new Column("flag", DataTypes.BOOLEAN(), true, false),
          new Column("tiny", DataTypes.TINYINT(), (byte) -128, (byte) 7),
          new Column("small", DataTypes.SMALLINT(), (short) -300, (short) 7),
          new Column("big", DataTypes.BIGINT(), Long.MIN_VALUE, 7L),
          new Column("f", DataTypes.FLOAT(), 0.1f, 1e10f, -0.0f),
          new Column("d", DataTypes.DOUBLE(), 100.0, 1.5e-5, Double.NEGATIVE_INFINITY),
          new Column("narrow", DataTypes.DECIMAL(5, 2), decimal("-0.50", 5, 2), decimal("100", 5, 2)),
          new Column("wide", DataTypes.DECIMAL(30, 9), decimal("-1e20", 30, 9), decimal("1e-9", 30, 9)),
          new Column("day", DataTypes.DATE(), -1, 19723),
          new Column("time0", DataTypes.TIME(0), 0, 86_399_000),
          new Column("time3", DataTypes.TIME(3), 1000, 45_296_780),
          new Column("ts0", DataTypes.TIMESTAMP(0), at("2024-01-01T10:00"), at("1969-12-31T23:59:59")),
          new Column("ts3", DataTypes.TIMESTAMP(3), at("2024-01-01T10:00:00.12"), at("1900-01-01T00:00")),
          new Column("ts6", DataTypes.TIMESTAMP(6), at("2024-01-01T10:00:00.00012"), at("1969-12-31T23:59:59.999999")),
          new Column("ts9", DataTypes.TIMESTAMP(9), at("9999-01-01T10:00:00.123456789"), at("1969-12-31T23:59:58.000000001")),
          new Column("ltz", DataTypes.TIMESTAMP_WITH_LOCAL_TIME_ZONE(3), at("2024-06-01T10:00:01"), at("1970-01-01T00:00")),
          new Column("chars", DataTypes.CHAR(4), text("ab"), text("abcd")),
          new Column("s", DataTypes.VARCHAR(30), text("a/b=c%20:#?*'\"[]{}^\\"), text(" "), text("é😀 x+y\t"), text("")),
          new Column("bin", DataTypes.BINARY(3), new byte[] {-1, 0, 1}, new byte[] {1}),
          new Column("bag", DataTypes.MULTISET(DataTypes.INT()), new GenericMap(Map.of(5, 2)), new GenericMap(Map.of())),
          new Column("json", DataTypes.VARIANT(), GenericVariant.fromJson("{\"a\":[1,null]}"), GenericVariant.fromJson("2")));

  /** The last columns can be neither partition keys nor filtered on. */
  private static final int COMPARABLE = COLUMNS.size() - 3;

  private static final int ROWS = 5;

  private static Decimal decimal(String value, int precision, int scale) {
    return Decimal.fromBigDecimal(new BigDecimal(value), precision, scale);
  }

  private static Timestamp at(String time) {
    return Timestamp.fromLocalDateTime(LocalDateTime.parse(time));
  }

  private static BinaryString text(String value) {
    return BinaryString.fromString(value);
  }

  private static Catalog catalog(String warehouse) {
    return CatalogFactory.createCatalog(CatalogContext.create(new Path(warehouse)));
  }

  private static Table table(String warehouse) throws Exception {
    return catalog(warehouse).getTable(Identifier.create("db", "t"));
  }

  public void create(String warehouse, boolean partitioned, Map<String, String> options) throws Exception {
    Schema.Builder schema = Schema.newBuilder().options(options).option("write-only", "true");
    COLUMNS.forEach(column -> schema.column(column.name, column.type));
    if (partitioned) {
      schema.partitionKeys(COLUMNS.stream().limit(COMPARABLE).map(Column::name).toList());
    }
    catalog(warehouse).createTable(Identifier.create("db", "t"), schema.build(), false);
  }

  /** Commits every value of every column, and nulls. */
  public void append(String warehouse) throws Exception {
    var builder = table(warehouse).newBatchWriteBuilder();
    try (var write = builder.newWrite(); var commit = builder.newCommit()) {
      for (int row = 0; row < ROWS; row++) {
        GenericRow values = new GenericRow(COLUMNS.size());
        for (int i = 0; i < COLUMNS.size(); i++) {
          Object[] choices = COLUMNS.get(i).values;
          values.setField(i, row < choices.length ? choices[row] : null);
        }
        write.write(values);
      }
      commit.commit(write.prepareCommit());
    }
  }

  /** Prints all rows, then how many are found by a filter for each value. */
  public String read(String warehouse) throws Exception {
    Table table = table(warehouse);
    List<String> lines = rows(table.newReadBuilder());
    PredicateBuilder predicates = new PredicateBuilder(table.rowType());
    for (int i = 0; i < COMPARABLE; i++) {
      Column column = COLUMNS.get(i);
      for (Object value : column.values) {
        lines.add(column.name + "=" + value + ": " + rows(table.newReadBuilder().withFilter(predicates.equal(i, value))).size());
      }
      lines.add(column.name + " is null: " + rows(table.newReadBuilder().withFilter(predicates.isNull(i))).size());
    }
    return String.join("\n", lines);
  }

  private static List<String> rows(ReadBuilder builder) throws Exception {
    List<String> rows = new ArrayList<>();
    builder.newRead().executeFilter().createReader(builder.newScan().plan()).forEachRemaining(row -> rows.add(print(row)));
    rows.sort(null);
    return rows;
  }

  private static String print(InternalRow row) {
    List<Object> values = new ArrayList<>();
    for (int i = 0; i < COLUMNS.size(); i++) {
      Object value = InternalRowUtils.get(row, i, COLUMNS.get(i).type);
      if (value instanceof byte[] bytes) {
        value = Arrays.toString(bytes);
      } else if (value instanceof InternalMap bag) {
        value = Arrays.toString(bag.keyArray().toIntArray()) + Arrays.toString(bag.valueArray().toIntArray());
      } else if (value instanceof Variant variant) {
        value = variant.toJson();
      }
      values.add(value);
    }
    return values.toString();
  }
}
