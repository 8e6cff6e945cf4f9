import java.io.*;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.util.*;
import org.apache.paimon.data.*;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.fs.Path;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.shade.org.apache.datasketches.hll.HllSketch;
import org.apache.paimon.shade.org.apache.datasketches.hll.TgtHllType;
import org.apache.paimon.shade.org.apache.datasketches.memory.Memory;
import org.apache.paimon.shade.org.apache.datasketches.theta.Sketch;
import org.apache.paimon.shade.org.apache.datasketches.theta.UpdateSketch;
import org.apache.paimon.shade.org.roaringbitmap.RoaringBitmap;
import org.apache.paimon.shade.org.roaringbitmap.longlong.Roaring64Bitmap;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.FileStoreTableFactory;
import org.apache.paimon.table.source.ScanMode;
import org.apache.paimon.types.*;
import org.apache.paimon.utils.InternalRowUtils;

/**
 * Writes seeded random lists, maps, bitmaps and sketches, and prints them so that equal content
 * gives equal text. Values come from small ranges, so that versions and retractions meet.
 */
public class AggregateHistory {
  private static final String[] WORDS = {"", "a", "b", "longer than a slot", "\uD83D\uDE00", "\uFFFD"};
  private static final double[] REALS = {Double.NaN, -0.0, 0.0, 1.5};

  private static FileStoreTable open(String folder) {
    return FileStoreTableFactory.create(LocalFileIO.create(), new Path(folder));
  }

  private static IOManager scratch(String folder) throws IOException {
    return IOManager.create(Files.createTempDirectory(java.nio.file.Path.of(folder).getParent(), "scratch").toString());
  }

  /** A column's options. Those that start with `test-` steer this class, and mean nothing to Paimon. */
  private record Settings(FileStoreTable table, String column) {
    String get(String option) {
      return table.options().getOrDefault("fields." + column + "." + option, "");
    }
  }

  public void write(String folder, int seed, int commits, int rows, int firstKey, int endKey, String kinds)
      throws Exception {
    FileStoreTable table = open(folder);
    Random random = new Random(seed);
    String[] kindNames = kinds.split(" ");
    List<DataField> fields = table.rowType().getFields();
    var builder = table.newStreamWriteBuilder();
    try (var scratch = scratch(folder); var write = builder.newWrite(); var commit = builder.newCommit()) {
      write.withIOManager(scratch);
      for (int n = 0; n < commits; n++) {
        for (int i = 0; i < rows; i++) {
          var row = new GenericRow(RowKind.fromShortString(kindNames[random.nextInt(kindNames.length)]), fields.size());
          row.setField(0, firstKey + random.nextInt(endKey - firstKey));
          for (int f = 1; f < fields.size(); f++) {
            DataField field = fields.get(f);
            var settings = new Settings(table, field.name());
            row.setField(f, random.nextInt(6) == 0 ? null : column(random, field.type(), settings));
          }
          write.write(row);
        }
        commit.commit(n, write.prepareCommit(true, n));
      }
    }
  }

  private static Object column(Random random, DataType type, Settings settings) throws IOException {
    boolean varied = settings.get("test-varied").equals("true");
    switch (settings.get("aggregate-function")) {
      case "rbm32": return bitmap32(random, varied);
      case "rbm64": return bitmap64(random, varied);
      case "hll_sketch": return hll(random, varied);
      case "theta_sketch": return theta(random, varied);
    }
    if (type instanceof ArrayType array) {
      // Java's distinct collect fails on a null row.
      boolean noNulls = settings.get("distinct").equals("true") && array.getElementType() instanceof RowType;
      Object[] items = new Object[random.nextInt(varied ? 30 : 5)];
      DataType element = array.getElementType();
      Arrays.setAll(items, i -> noNulls ? value(random, element) : maybe(random, element));
      return new GenericArray(items);
    }
    return value(random, type);
  }

  private static Object maybe(Random random, DataType type) {
    return type.isNullable() && random.nextInt(5) == 0 ? null : value(random, type);
  }

  private static Object value(Random random, DataType type) {
    int small = random.nextInt(4) - 1;
    switch (type.getTypeRoot()) {
      case BOOLEAN: return small > 0;
      case INTEGER, DATE: return small;
      case BIGINT: return (long) random.nextInt(60);
      case DOUBLE: return REALS[small + 1];
      case VARBINARY: return new byte[small + 1];
      case VARCHAR: return BinaryString.fromString(WORDS[random.nextInt(WORDS.length)]);
      case TIMESTAMP_WITHOUT_TIME_ZONE, TIMESTAMP_WITH_LOCAL_TIME_ZONE: return Timestamp.fromMicros(small * 1001L);
      case DECIMAL:
        DecimalType decimal = (DecimalType) type;
        return Decimal.fromBigDecimal(BigDecimal.valueOf(small), decimal.getPrecision(), decimal.getScale());
      case ARRAY:
        Object[] items = new Object[random.nextInt(3)];
        Arrays.setAll(items, i -> maybe(random, ((ArrayType) type).getElementType()));
        return new GenericArray(items);
      case MAP:
        Map<String, Object> keys = new LinkedHashMap<>();
        DataType keyType = ((MapType) type).getKeyType();
        for (int i = random.nextInt(4); i > 0; i--) {
          Object key = value(random, keyType);
          keys.put(print(key, keyType, false), key);
        }
        Map<Object, Object> entries = new LinkedHashMap<>();
        keys.values().forEach(key -> entries.put(key, maybe(random, ((MapType) type).getValueType())));
        return new GenericMap(entries);
      default:
        return GenericRow.of(((RowType) type).getFieldTypes().stream().map(part -> maybe(random, part)).toArray());
    }
  }

  /** Up to 2^bits, and as often small as large. */
  private static int size(Random random, int bits) {
    return random.nextInt(1 << random.nextInt(bits + 1));
  }

  private static byte[] bitmap32(Random random, boolean varied) {
    RoaringBitmap bitmap = new RoaringBitmap();
    for (int i = size(random, varied ? 14 : 5); i > 0; i--) {
      bitmap.add(random.nextInt(50) == 0 ? random.nextInt() : random.nextInt(70_000));
    }
    for (int i = random.nextInt(3); i > 0; i--) {
      long start = random.nextInt(300_000);
      bitmap.add(start, start + size(random, 17));
    }
    if (random.nextBoolean()) {
      bitmap.runOptimize();
    }
    ByteBuffer bytes = ByteBuffer.allocate(bitmap.serializedSizeInBytes());
    bitmap.serialize(bytes);
    return bytes.array();
  }

  /** Has keys that differ in each of their bytes, and so branches of every size. */
  private static byte[] bitmap64(Random random, boolean varied) throws IOException {
    Roaring64Bitmap bitmap = new Roaring64Bitmap();
    for (int i = size(random, varied ? 14 : 5); i > 0; i--) {
      bitmap.addLong(random.nextInt(70_000));
    }
    int shift = 16 + 8 * random.nextInt(6);
    for (int i = size(random, varied ? 10 : 5); i > 0; i--) {
      bitmap.addLong(random.nextInt(9) == 0 ? random.nextLong() : (long) random.nextInt(256) << shift);
    }
    if (random.nextInt(3) == 0) {
      long start = random.nextInt(300_000);
      bitmap.addRange(start, start + 1 + size(random, varied ? 16 : 6));
    }
    if (random.nextBoolean()) {
      bitmap.runOptimize();
    }
    var bytes = new ByteArrayOutputStream();
    bitmap.serialize(new DataOutputStream(bytes));
    return bytes.toByteArray();
  }

  private static byte[] hll(Random random, boolean varied) {
    int lgK = varied ? new int[] {4, 7, 8, 10, 12, 12, 12, 14}[random.nextInt(8)] : 10;
    HllSketch sketch = new HllSketch(lgK, TgtHllType.values()[random.nextInt(3)]);
    for (int i = size(random, varied ? 15 : 9); i > 0; i--) {
      sketch.update(random.nextInt(random.nextInt(9) == 0 ? 20 : 1_000_000));
    }
    return random.nextBoolean() ? sketch.toCompactByteArray() : sketch.toUpdatableByteArray();
  }

  private static byte[] theta(Random random, boolean varied) {
    var builder = UpdateSketch.builder();
    if (varied) {
      builder.setLogNominalEntries(new int[] {5, 12, 12, 13}[random.nextInt(4)]);
      builder.setP(random.nextInt(9) == 0 ? 0.5f : 1);
    }
    UpdateSketch sketch = builder.build();
    for (int i = size(random, varied ? 15 : 6); i > 0; i--) {
      sketch.update(random.nextInt(varied ? 100_000 : 300));
    }
    switch (random.nextInt(4)) {
      case 0: return sketch.toByteArray();
      case 1: return sketch.compact(false, null).toByteArray();
      case 2: return sketch.compact().toByteArrayCompressed();
      default: return sketch.compact().toByteArray();
    }
  }

  public void emptyLevelZero(String folder) throws Exception {
    FileStoreTable table = open(folder).copy(Map.of("write-only", "false"));
    var builder = table.newBatchWriteBuilder();
    try (var scratch = scratch(folder); var write = builder.newWrite(); var commit = builder.newCommit()) {
      write.withIOManager(scratch);
      write.compact(BinaryRow.EMPTY_ROW, 0, false);
      commit.commit(write.prepareCommit());
    }
  }

  /** Prints the rows to a file, since the gateway is slow with long strings. */
  public void read(String folder, String target) throws Exception {
    FileStoreTable table = open(folder);
    var builder = table.newReadBuilder();
    List<String> rows = new ArrayList<>();
    try (var reader = builder.newRead().createReader(builder.newScan().plan())) {
      reader.forEachRemaining(row -> rows.add(printRow(table, row)));
    }
    Collections.sort(rows);
    Files.write(java.nio.file.Path.of(target), rows);
  }

  /** Prints the changelog of all snapshots, each key's in order. */
  public void readChangelog(String folder, String target) throws Exception {
    FileStoreTable table = open(folder);
    Map<Integer, List<String>> byKey = new TreeMap<>();
    var snapshots = table.snapshotManager();
    for (long id = snapshots.earliestSnapshotId(); id <= snapshots.latestSnapshotId(); id++) {
      var changes = table.newSnapshotReader().withSnapshot(id).withMode(ScanMode.CHANGELOG).read();
      try (var reader = table.newRead().createReader(changes.splits())) {
        reader.forEachRemaining(row -> byKey.computeIfAbsent(row.getInt(0), key -> new ArrayList<>())
            .add(row.getRowKind().shortString() + " " + printRow(table, row)));
      }
    }
    Files.write(java.nio.file.Path.of(target), byKey.values().stream().flatMap(List::stream).toList());
  }

  private static String printRow(FileStoreTable table, InternalRow row) {
    StringJoiner text = new StringJoiner("\t");
    for (DataField field : table.rowType().getFields()) {
      Object value = InternalRowUtils.get(row, table.rowType().getFieldIndex(field.name()), field.type());
      var settings = new Settings(table, field.name());
      text.add(field.name() + "=" + (value == null ? null : printColumn(value, field.type(), settings)));
    }
    return text.toString();
  }

  private static String printColumn(Object value, DataType type, Settings settings) {
    switch (settings.get("aggregate-function")) {
      case "rbm32": return printBitmap32((byte[]) value);
      case "rbm64": return printBitmap64((byte[]) value);
      case "hll_sketch": return printHll((byte[]) value);
      case "theta_sketch": return printTheta((byte[]) value);
      default: return print(value, type, settings.get("test-unordered").equals("true"));
    }
  }

  private static String print(Object value, DataType type, boolean unordered) {
    List<String> parts = new ArrayList<>();
    if (value instanceof InternalMap map) {
      DataType keyType = ((MapType) type).getKeyType(), valueType = ((MapType) type).getValueType();
      for (int i = 0; i < map.size(); i++) {
        parts.add(print(InternalRowUtils.get(map.keyArray(), i, keyType), keyType, false) + ":"
            + print(InternalRowUtils.get(map.valueArray(), i, valueType), valueType, false));
      }
    } else if (value != null && type instanceof ArrayType array) {
      DataType element = array.getElementType();
      for (int i = 0; i < ((InternalArray) value).size(); i++) {
        parts.add(print(InternalRowUtils.get((InternalArray) value, i, element), element, false));
      }
    } else if (value != null && type instanceof RowType row) {
      for (int i = 0; i < row.getFieldCount(); i++) {
        parts.add(print(InternalRowUtils.get((InternalRow) value, i, row.getTypeAt(i)), row.getTypeAt(i), false));
      }
    } else if (value instanceof byte[] bytes) {
      return Arrays.toString(bytes);
    } else {
      return value instanceof BinaryString ? "'" + value + "'" : String.valueOf(value);
    }
    if (unordered || value instanceof InternalMap) {
      Collections.sort(parts);
    }
    return "(" + String.join(" ", parts) + ")";
  }

  private static String printBitmap32(byte[] bytes) {
    RoaringBitmap bitmap = new RoaringBitmap();
    try {
      bitmap.deserialize(ByteBuffer.wrap(bytes));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    // This reader goes by the stored offsets, which the other skips.
    var mapped = new org.apache.paimon.shade.org.roaringbitmap.buffer.ImmutableRoaringBitmap(ByteBuffer.wrap(bytes));
    boolean agrees = mapped.toRoaringBitmap().equals(bitmap);
    return bitmap.getLongCardinality() + "#" + Arrays.hashCode(bitmap.toArray()) + "#" + agrees;
  }

  /** Also looks each value up, which iteration alone would not do. */
  private static String printBitmap64(byte[] bytes) {
    Roaring64Bitmap bitmap = new Roaring64Bitmap();
    try {
      bitmap.deserialize(new DataInputStream(new ByteArrayInputStream(bytes)));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    long[] values = bitmap.toArray();
    return values.length + "#" + Arrays.hashCode(values) + "#" + Arrays.stream(values).allMatch(bitmap::contains);
  }

  /** The estimate that depends on the order of unions stands between tildes. */
  private static String printHll(byte[] bytes) {
    HllSketch sketch = HllSketch.heapify(bytes);
    byte[] plain = sketch.copyAs(TgtHllType.HLL_8).toCompactByteArray();
    var content = ByteBuffer.wrap(plain).order(ByteOrder.LITTLE_ENDIAN).position(4 * plain[0]).asIntBuffer();
    int[] words = new int[content.remaining()];
    content.get(words);
    if ((plain[7] & 3) != 2) { // coupons, and not registers
      Arrays.sort(words);
    }
    return String.format(Locale.ROOT, "2^%d#%d#%.4f#%.4f~%.6f~", sketch.getLgConfigK(), Arrays.hashCode(words),
        sketch.getCompositeEstimate(), HllSketch.wrap(Memory.wrap(bytes)).getCompositeEstimate(), sketch.getEstimate());
  }

  private static String printTheta(byte[] bytes) {
    Sketch sketch = Sketch.heapify(Memory.wrap(bytes));
    TreeSet<Long> hashes = new TreeSet<>();
    for (var each = sketch.iterator(); each.next(); ) {
      hashes.add(each.get());
    }
    return sketch.getEstimate() + "#" + sketch.getThetaLong() + "#" + hashes.hashCode() + "#" + sketch.isEmpty();
  }
}
