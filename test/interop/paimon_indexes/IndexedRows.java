import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.paimon.CoreOptions;
import org.apache.paimon.catalog.CatalogContext;
import org.apache.paimon.catalog.CatalogFactory;
import org.apache.paimon.catalog.Identifier;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.Decimal;
import org.apache.paimon.data.GenericMap;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.data.Timestamp;
import org.apache.paimon.data.serializer.InternalRowSerializer;
import org.apache.paimon.fileindex.FileIndexCommon;
import org.apache.paimon.fileindex.FileIndexFormat;
import org.apache.paimon.fileindex.FileIndexReader;
import org.apache.paimon.fileindex.FileIndexer;
import org.apache.paimon.fileindex.bitmap.BitmapIndexResult;
import org.apache.paimon.format.FileFormat;
import org.apache.paimon.format.FormatReaderContext;
import org.apache.paimon.fs.ByteArraySeekableStream;
import org.apache.paimon.fs.Path;
import org.apache.paimon.io.DataFileIndexWriter;
import org.apache.paimon.io.DataFileMeta;
import org.apache.paimon.manifest.ManifestEntry;
import org.apache.paimon.options.Options;
import org.apache.paimon.predicate.CompareUtils;
import org.apache.paimon.predicate.FieldRef;
import org.apache.paimon.predicate.Predicate;
import org.apache.paimon.predicate.PredicateBuilder;
import org.apache.paimon.predicate.SortValue.NullOrdering;
import org.apache.paimon.predicate.SortValue.SortDirection;
import org.apache.paimon.predicate.TopN;
import org.apache.paimon.schema.Schema;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.Table;
import org.apache.paimon.table.source.ReadBuilder;
import org.apache.paimon.types.DataField;
import org.apache.paimon.types.DataType;
import org.apache.paimon.types.DataTypes;
import org.apache.paimon.types.MapType;
import org.apache.paimon.types.RowKind;
import org.apache.paimon.types.RowType;
import org.apache.paimon.utils.InternalRowUtils;
import org.apache.paimon.utils.RoaringBitmap32;

/** Writes seeded rows of every type, and judges a table's file indexes with Paimon's own classes. */
public class IndexedRows {
  private record Column(String name, DataType type, Function<Random, Object> draw) {}

  private static final List<Column> COLUMNS =
      List.of(
          new Column("flag", DataTypes.BOOLEAN(), Random::nextBoolean),
          new Column("tiny", DataTypes.TINYINT(), r -> (byte) r.nextInt()),
          new Column("small", DataTypes.SMALLINT(), r -> (short) number(r, 16)),
          new Column("whole", DataTypes.INT(), r -> (int) number(r, 32)),
          new Column("big", DataTypes.BIGINT(), r -> number(r, 64)),
          new Column("f", DataTypes.FLOAT(), r -> (float) real(r)),
          new Column("d", DataTypes.DOUBLE(), IndexedRows::real),
          new Column("dec9", DataTypes.DECIMAL(9, 2), r -> decimal(number(r, 30), 9)),
          new Column("dec18", DataTypes.DECIMAL(18, 2), r -> decimal(number(r, 60), 18)),
          new Column("dec30", DataTypes.DECIMAL(30, 2), r -> decimal(number(r, 64), 30)),
          new Column("day", DataTypes.DATE(), r -> (int) number(r, 17)),
          new Column("time0", DataTypes.TIME(0), r -> r.nextInt(86_400) * 1000),
          new Column("time6", DataTypes.TIME(6), r -> r.nextInt(86_400_000)),
          new Column("ts0", DataTypes.TIMESTAMP(0), r -> Timestamp.fromEpochMillis(number(r, 32) * 1000)),
          new Column("ts3", DataTypes.TIMESTAMP(3), r -> Timestamp.fromEpochMillis(number(r, 42))),
          new Column("ts4", DataTypes.TIMESTAMP(4), r -> Timestamp.fromMicros(number(r, 45) * 100)),
          new Column("ts6", DataTypes.TIMESTAMP(6), r -> Timestamp.fromMicros(number(r, 52))),
          new Column("ts9", DataTypes.TIMESTAMP(9), r -> Timestamp.fromEpochMillis(number(r, 42), r.nextInt(2000))),
          new Column("ltz3", DataTypes.TIMESTAMP_LTZ_MILLIS(), r -> Timestamp.fromEpochMillis(number(r, 42))),
          new Column("ltz6", DataTypes.TIMESTAMP_WITH_LOCAL_TIME_ZONE(6), r -> Timestamp.fromMicros(number(r, 52))),
          new Column("chars", DataTypes.CHAR(8), IndexedRows::text),
          new Column("é😀", DataTypes.STRING(), IndexedRows::text),
          new Column("bin", DataTypes.BYTES(), r -> BigInteger.valueOf(number(r, 64)).toByteArray()),
          new Column("same", DataTypes.INT(), r -> 0),
          new Column("no_number", DataTypes.BIGINT(), r -> null),
          new Column("no_text", DataTypes.STRING(), r -> null),
          new Column("counts", DataTypes.MAP(DataTypes.STRING(), DataTypes.INT()), r -> map(r, () -> r.nextInt(9) - 4)),
          new Column("labels", DataTypes.MAP(DataTypes.STRING(), DataTypes.STRING()), r -> map(r, () -> text(r))));

  private static final List<String> MAP_KEYS = List.of("a", "b c", "absent");

  /** Half are a few small numbers, so that values repeat. */
  private static long number(Random random, int bits) {
    return random.nextBoolean() ? random.nextInt(11) - 5 : random.nextLong() >> (64 - bits);
  }

  private static double real(Random random) {
    double[] odd = {0.0, -0.0, Double.NaN, Double.longBitsToDouble(-1L), 1 / 0.0, -1 / 0.0};
    return random.nextInt(10) == 0 ? odd[random.nextInt(odd.length)] : number(random, 40) / 7.0;
  }

  private static Decimal decimal(long unscaled, int precision) {
    return Decimal.fromBigDecimal(BigDecimal.valueOf(unscaled, 2), precision, 2);
  }

  private static BinaryString text(Random random) {
    String[] letters = {"a", "b", "Z", " ", "\0", "é", "\uffee", "😀"};
    StringBuilder text = new StringBuilder();
    for (int i = random.nextInt(6); i > 0; i--) {
      text.append(letters[random.nextInt(letters.length)]);
    }
    return BinaryString.fromString(text.toString());
  }

  private static GenericMap map(Random random, Supplier<Object> value) {
    Map<Object, Object> entries = new HashMap<>();
    for (String key : List.of("a", "b c", "other")) {
      if (random.nextBoolean()) {
        entries.put(BinaryString.fromString(key), random.nextInt(5) == 0 ? null : value.get());
      }
    }
    return new GenericMap(entries);
  }

  /** Names every column, and some keys of each map, on which Java can build a kind of index. */
  public List<String> indexable(String kind) {
    List<String> names = new ArrayList<>(List.of("id"));
    for (Column column : COLUMNS) {
      boolean isMap = column.type instanceof MapType;
      DataType type = isMap ? ((MapType) column.type).getValueType() : column.type;
      try {
        FileIndexer.create(kind, type, new Options()).createWriter().serializedBytes();
      } catch (RuntimeException unsupported) {
        continue;
      }
      names.addAll(isMap ? MAP_KEYS.stream().map(key -> column.name + "[" + key + "]").toList() : List.of(column.name));
    }
    return names;
  }

  public void create(String warehouse, Map<String, String> options) throws Exception {
    Schema.Builder schema = Schema.newBuilder().options(options).option("write-only", "true");
    schema.column("id", DataTypes.INT().notNull());
    COLUMNS.forEach(column -> schema.column(column.name, column.type));
    CatalogFactory.createCatalog(CatalogContext.create(new Path(warehouse)))
        .createTable(Identifier.create("db", "t"), schema.build(), false);
  }

  /** Commits the ids from..to as a streaming writer. With a primary key, it deletes some of them instead. */
  public void append(Table table, int seed, int from, int to) throws Exception {
    Random random = new Random(seed);
    var builder = table.copy(Map.of("write-only", "true")).newStreamWriteBuilder();
    try (var write = builder.newWrite(); var commit = builder.newCommit()) {
      for (int id = from; id < to; id++) {
        boolean deletes = !table.primaryKeys().isEmpty() && random.nextInt(10) == 0;
        GenericRow row = new GenericRow(deletes ? RowKind.DELETE : RowKind.INSERT, 1 + COLUMNS.size());
        row.setField(0, id);
        for (int i = 0; i < COLUMNS.size(); i++) {
          row.setField(1 + i, random.nextInt(8) == 0 ? null : COLUMNS.get(i).draw.apply(random));
        }
        write.write(row);
      }
      commit.commit(seed, write.prepareCommit(true, seed));
    }
  }

  /**
   * Has Java index the rows of each live file, and says for each "KIND NAME" how the file's own index differs:
   * "same", "equivalent" if it has other bytes but the right rows, "missing", "unexpected" or "wrong".
   */
  public List<Map<String, String>> compare(FileStoreTable table) throws Exception {
    List<Map<String, String>> verdicts = new ArrayList<>();
    for (ManifestEntry entry : table.store().newScan().plan().files()) {
      DataFileMeta file = entry.file();
      var paths = table.store().pathFactory().createDataFilePathFactory(entry.partition(), entry.bucket());
      var schema = table.schemaManager().schema(file.schemaId());
      RowType type = schema.logicalRowType();
      var options = new CoreOptions(schema.options()).indexColumnsOptions();
      List<InternalRow> rows = storedRows(table, type, paths.toPath(file), file.fileSize());
      var writer = DataFileIndexWriter.create(table.fileIO(), null, type, options);
      rows.forEach(writer::write);

      byte[] bytes = file.embeddedIndex();
      if (!file.extraFiles().isEmpty()) {
        try (var in = table.fileIO().newInputStream(paths.toAlignedPath(file.fileName() + ".index", file))) {
          bytes = in.readAllBytes();
        }
      }
      Map<String, byte[]> ours = Map.of();
      if (bytes != null) {
        ours = flatten(FileIndexFormat.createReader(new ByteArraySeekableStream(bytes), type).readAll());
        if (bytes.length > options.fileIndexInManifestThreshold() != (file.embeddedIndex() == null)) {
          throw new AssertionError(file.fileName() + " has its index of " + bytes.length + " bytes in the wrong place");
        }
      }
      Map<String, String> verdict = new TreeMap<>();
      ours.keySet().forEach(index -> verdict.put(index, "unexpected"));
      for (var javas : flatten(writer.serializeMaintainers()).entrySet()) {
        String[] kindAndName = javas.getKey().split(" ", 2);
        byte[] body = ours.get(javas.getKey());
        verdict.put(javas.getKey(), judge(kindAndName[0], kindAndName[1], body, javas.getValue(), type, rows));
      }
      verdicts.add(verdict);
    }
    return verdicts;
  }

  private static Map<String, byte[]> flatten(Map<String, Map<String, byte[]>> byName) {
    Map<String, byte[]> bodies = new HashMap<>();
    byName.forEach((name, byKind) -> byKind.forEach((kind, body) -> bodies.put(kind + " " + name, body)));
    return bodies;
  }

  /** Reads a file as it is, with its retractions and its deleted rows. */
  private static List<InternalRow> storedRows(FileStoreTable table, RowType type, Path path, long size)
      throws Exception {
    var serializer = new InternalRowSerializer(type);
    List<InternalRow> rows = new ArrayList<>();
    FileFormat.fromIdentifier("parquet", new Options())
        .createReaderFactory(type, type, List.of())
        .createReader(new FormatReaderContext(table.fileIO(), path, size, null, null))
        .forEachRemaining(row -> rows.add(serializer.toBinaryRow(row).copy()));
    return rows;
  }

  private static String judge(
      String kind, String name, byte[] ours, byte[] javas, RowType type, List<InternalRow> rows) {
    if (ours == null) {
      return "missing";
    } else if (Arrays.equals(ours, javas)) {
      return "same";
    } else if (kind.equals("bloom-filter") || !isExact(kind, ours, name, type, rows)) {
      return "wrong";
    }
    // Java orders the bitmaps of a bitmap index by its hash table.
    return kind.equals("bitmap") && ours.length == javas.length ? "same" : "equivalent";
  }

  /** Looks up null and the values of the rows: all of them, or in a large file about 2,000. */
  private static boolean isExact(String kind, byte[] body, String name, RowType rowType, List<InternalRow> rows) {
    Map<String, DataField> fields = new HashMap<>();
    rowType.getFields().forEach(field -> fields.put(field.name(), field));
    DataType type = FileIndexCommon.getFieldType(fields, name);
    Map<Object, RoaringBitmap32> wanted = new HashMap<>();
    wanted.put(null, new RoaringBitmap32());
    for (int row = 0; row < rows.size(); row++) {
      Object value = valueOf(rows.get(row), rowType, name, type);
      wanted.computeIfAbsent(value, absent -> new RoaringBitmap32()).add(row);
    }
    FieldRef field = new FieldRef(0, name, type);
    FileIndexReader reader =
        FileIndexer.create(kind, field.type(), new Options())
            .createReader(new ByteArraySeekableStream(body), 0, body.length);
    Random sample = new Random(0);
    for (Object value : wanted.keySet()) {
      if (value == null || sample.nextInt(wanted.size()) < 2000) {
        var found = value == null ? reader.visitIsNull(field) : reader.visitEqual(field, value);
        if (!((BitmapIndexResult) found).get().equals(wanted.get(value))) {
          return false;
        }
      }
    }
    return true;
  }

  private static Object valueOf(InternalRow row, RowType rowType, String name, DataType type) {
    String[] parts = name.split("[\\[\\]]");
    int at = rowType.getFieldIndex(parts[0]);
    if (parts.length == 1 || row.isNullAt(at)) {
      return InternalRowUtils.get(row, at, type);
    }
    var map = row.getMap(at);
    for (int i = 0; i < map.size(); i++) {
      if (map.keyArray().getString(i).toString().equals(parts[1])) {
        return InternalRowUtils.get(map.valueArray(), i, type);
      }
    }
    return null;
  }

  /**
   * Reads with filters on some columns, with and without file indexes. It returns the filters whose rows differ
   * as "wrong", and as "unused" the columns for which indexes never kept the reader from a row.
   */
  public Map<String, List<String>> filter(Table table, List<String> names) throws Exception {
    Table with = table.copy(Map.of("file-index.read.enabled", "true"));
    Table without = table.copy(Map.of("file-index.read.enabled", "false"));
    List<String> wrong = new ArrayList<>();
    List<String> unused = new ArrayList<>();
    for (String name : names) {
      int[] projection = name.equals("id") ? new int[] {0} : new int[] {0, table.rowType().getFieldIndex(name)};
      boolean isUsed = false;
      for (Predicate filter : filtersOn(table, name)) {
        // Paimon's filters only narrow what is read. The engine above applies them.
        RowType type = table.rowType().project(projection);
        List<InternalRow> narrowed = read(with.newReadBuilder().withFilter(filter), type);
        List<InternalRow> plain = read(without.newReadBuilder().withFilter(filter), type);
        List<Integer> wanted = matchingIds(plain, table.rowType(), projection, filter);
        if (!matchingIds(narrowed, table.rowType(), projection, filter).equals(wanted)) {
          wrong.add(filter.toString());
        }
        isUsed |= narrowed.size() < plain.size();
      }
      if (!isUsed) {
        unused.add(name);
      }
    }
    return Map.of("wrong", wrong, "unused", unused);
  }

  private static List<Integer> matchingIds(List<InternalRow> rows, RowType type, int[] projection, Predicate filter) {
    int last = projection.length - 1;
    GenericRow whole = new GenericRow(type.getFieldCount());
    List<Integer> ids = new ArrayList<>();
    for (InternalRow row : rows) {
      whole.setField(projection[last], InternalRowUtils.get(row, last, type.getTypeAt(projection[last])));
      if (filter.test(whole)) {
        ids.add(row.getInt(0));
      }
    }
    ids.sort(null);
    return ids;
  }

  /** Compares with values of the table's rows, and with others that are absent. */
  private static List<Predicate> filtersOn(Table table, String name) throws Exception {
    RowType type = table.rowType();
    int at = type.getFieldIndex(name);
    Random random = new Random(name.hashCode());
    List<Object> present = new ArrayList<>();
    for (InternalRow row : read(table.newReadBuilder(), type.project(new int[] {at}))) {
      present.add(InternalRowUtils.get(row, 0, type.getTypeAt(at)));
    }
    present.removeIf(Objects::isNull);
    Collections.shuffle(present, random);
    List<Object> values = new ArrayList<>(present.subList(0, Math.min(present.size(), 3)));
    COLUMNS.stream()
        .filter(column -> column.name.equals(name))
        .flatMap(column -> Stream.generate(() -> column.draw.apply(random)).limit(50))
        .filter(value -> value != null && present.stream().noneMatch(other -> Objects.deepEquals(value, other)))
        .limit(2)
        .forEach(values::add);
    PredicateBuilder b = new PredicateBuilder(type);
    List<Predicate> filters = new ArrayList<>(List.of(b.isNull(at), b.isNotNull(at)));
    if (!values.isEmpty()) {
      Supplier<Object> any = () -> values.get(random.nextInt(values.size()));
      values.forEach(value -> filters.add(b.equal(at, value)));
      filters.add(b.in(at, values));
      filters.add(b.notIn(at, values));
      filters.add(b.notEqual(at, any.get()));
      filters.add(b.lessThan(at, any.get()));
      filters.add(b.lessOrEqual(at, any.get()));
      filters.add(b.greaterThan(at, any.get()));
      filters.add(b.greaterOrEqual(at, any.get()));
      filters.add(b.between(at, any.get(), any.get()));
    }
    return filters;
  }

  /** Returns the columns whose top or bottom rows the reader gets wrong, or finds only by reading more rows. */
  public List<String> topN(Table table, List<String> names, int limit) throws Exception {
    List<String> failed = new ArrayList<>();
    for (String name : names) {
      int at = table.rowType().getFieldIndex(name);
      RowType type = table.rowType().project(new int[] {at});
      DataType valueType = type.getTypeAt(0);
      Function<List<InternalRow>, List<Object>> values =
          rows -> new ArrayList<>(rows.stream().map(row -> InternalRowUtils.get(row, 0, valueType)).toList());
      List<Object> all = values.apply(read(table.newReadBuilder(), type));
      for (SortDirection direction : SortDirection.values()) {
        Comparator<Object> order = (a, b) -> CompareUtils.compareLiteral(valueType, a, b);
        order = Comparator.nullsLast(direction == SortDirection.ASCENDING ? order : order.reversed());
        TopN top = new TopN(new FieldRef(at, name, valueType), direction, NullOrdering.NULLS_LAST, limit);
        List<Object> found = values.apply(read(table.newReadBuilder().withTopN(top), type));
        all.sort(order);
        found.sort(order);
        if (!found.equals(all.subList(0, limit))) {
          failed.add(name + " " + direction);
        }
      }
    }
    return failed;
  }

  private static List<InternalRow> read(ReadBuilder builder, RowType type) throws Exception {
    var serializer = new InternalRowSerializer(type);
    List<InternalRow> rows = new ArrayList<>();
    builder.withReadType(type).newRead().createReader(builder.newScan().plan())
        .forEachRemaining(row -> rows.add(serializer.toBinaryRow(row).copy()));
    return rows;
  }
}
