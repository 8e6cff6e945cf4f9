import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.file.Files;
import java.util.*;
import org.apache.paimon.KeyValue;
import org.apache.paimon.KeyValueFileStore;
import org.apache.paimon.data.*;
import org.apache.paimon.deletionvectors.DeletionVector;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.fs.Path;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.manifest.ManifestEntry;
import org.apache.paimon.mergetree.Levels;
import org.apache.paimon.schema.SchemaChange;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.FileStoreTableFactory;
import org.apache.paimon.types.*;
import org.apache.paimon.utils.InternalRowUtils;

/** Writes seeded random records to a primary-key table, and reads, checks and compacts it. */
public class KeyedHistory {
  private static final String[] WORDS = {"", " ", "\u2003", "\u00a0", "a", "b", "a,b", "b|c||a", "é", "\uD83D\uDE00", "\uFFFD"};

  private static FileStoreTable open(String folder) {
    return FileStoreTableFactory.create(LocalFileIO.create(), new Path(folder));
  }

  private static IOManager scratch(String folder) throws Exception {
    return IOManager.create(Files.createTempDirectory(java.nio.file.Path.of(folder).getParent(), "scratch").toString());
  }

  public void write(String folder, int seed, int commits, int rows, int firstKey, int endKey, String kinds) throws Exception {
    FileStoreTable table = open(folder);
    Random random = new Random(seed);
    String[] kindNames = kinds.split(" ");
    List<DataField> fields = table.rowType().getFields();
    var builder = table.newStreamWriteBuilder();
    try (var scratch = scratch(folder); var write = builder.newWrite(); var commit = builder.newCommit()) {
      write.withIOManager(scratch);
      for (int n = 0; n < commits; n++) {
        for (int i = 0; i < rows; i++) {
          int key = firstKey + random.nextInt(endKey - firstKey);
          GenericRow row = new GenericRow(RowKind.fromShortString(kindNames[random.nextInt(kindNames.length)]), fields.size());
          for (int f = 0; f < fields.size(); f++) {
            DataField field = fields.get(f);
            row.setField(f, field.name().equals("id") && field.type() instanceof IntType ? key
                : table.partitionKeys().contains(field.name()) ? key % 2
                : table.primaryKeys().contains(field.name()) ? value(new Random(key * 7919L / (f + 1)), field.type())
                : field.name().startsWith("version") ? (random.nextInt(5) == 0 && field.type().isNullable() ? null : (Object) random.nextInt(6))
                : maybe(random, field.type()));
            // A late version can leave a blank list, which Java erases whenever it next rewrites a settled file.
            if (table.coreOptions().needLookup() && "listagg".equals(table.options().get("fields." + field.name() + ".aggregate-function"))
                && !row.isNullAt(f) && row.getString(f).toString().isBlank()) {
              row.setField(f, null);
            }
          }
          write.write(row);
        }
        commit.commit(n, write.prepareCommit(true, n));
      }
    }
  }

  private static Object maybe(Random random, DataType type) {
    return type.isNullable() && random.nextInt(4) == 0 ? null : value(random, type);
  }

  /** Numbers are never zero, so that a product can be retracted, and often large enough to overflow. */
  private static Object value(Random random, DataType type) {
    long odd = (random.nextBoolean() ? random.nextLong() : random.nextInt(9) - 4) | 1;
    switch (type.getTypeRoot()) {
      case BOOLEAN: return random.nextBoolean();
      case TINYINT: return (byte) odd;
      case SMALLINT: return (short) odd;
      case INTEGER: return (int) odd;
      case DATE: return (int) (odd % 30000);
      case BIGINT: return odd;
      case FLOAT: return (float) real(random);
      case DOUBLE: return real(random);
      case VARBINARY: return BigInteger.valueOf(odd).toByteArray();
      case VARCHAR: return BinaryString.fromString(WORDS[random.nextInt(WORDS.length)] + (random.nextBoolean() ? "" : "same prefix " + odd % 99));
      case TIMESTAMP_WITHOUT_TIME_ZONE, TIMESTAMP_WITH_LOCAL_TIME_ZONE: return Timestamp.fromMicros(odd % 1_000_000_000_000_000L);
      case DECIMAL:
        DecimalType decimal = (DecimalType) type;
        int bits = decimal.getPrecision() > 18 && random.nextBoolean() ? (int) (decimal.getPrecision() * 3.32) : 10;
        BigInteger digits = new BigInteger(bits, random).multiply(BigInteger.valueOf(Long.signum(odd)));
        return Decimal.fromBigDecimal(new BigDecimal(digits, decimal.getScale()), decimal.getPrecision(), decimal.getScale());
      case ARRAY:
        Object[] items = new Object[random.nextInt(3)];
        Arrays.setAll(items, i -> maybe(random, ((ArrayType) type).getElementType()));
        return new GenericArray(items);
      case MAP:
        Map<Object, Object> entries = new LinkedHashMap<>();
        for (int i = random.nextInt(3); i > 0; i--) {
          entries.put(value(random, ((MapType) type).getKeyType()), maybe(random, ((MapType) type).getValueType()));
        }
        return new GenericMap(entries);
      default:
        return GenericRow.of(((RowType) type).getFieldTypes().stream().map(part -> maybe(random, part)).toArray());
    }
  }

  private static double real(Random random) {
    double[] special = {Double.NaN, -0.0, 0.0, Double.POSITIVE_INFINITY};
    return random.nextInt(20) == 0 ? special[random.nextInt(4)] : random.nextGaussian() * Math.pow(10, random.nextInt(6));
  }

  public void changeSchema(String folder) throws Exception {
    open(folder).schemaManager().commitChanges(
        SchemaChange.renameColumn("renamed", "new_name"), SchemaChange.dropColumn("dropped"),
        SchemaChange.updateColumnType("widened", DataTypes.BIGINT()));
    open(folder).schemaManager().commitChanges(
        SchemaChange.addColumn("dropped", DataTypes.STRING(), null, SchemaChange.Move.first("dropped")));
  }

  /** Prints the rows to a file, since the gateway is slow with long strings. */
  public void read(String folder, String target) throws Exception {
    FileStoreTable table = open(folder);
    var builder = table.newReadBuilder();
    List<String> rows = new ArrayList<>();
    try (var reader = builder.newRead().createReader(builder.newScan().plan())) {
      reader.forEachRemaining(row -> rows.add(print(row, table.rowType())));
    }
    Collections.sort(rows);
    Files.write(java.nio.file.Path.of(target), rows);
  }

  private static String print(Object value, DataType type) {
    StringJoiner parts = new StringJoiner(" ", "(", ")");
    if (value instanceof InternalMap map) {
      return print(map.keyArray(), new ArrayType(((MapType) type).getKeyType())) + print(map.valueArray(), new ArrayType(((MapType) type).getValueType()));
    } else if (value != null && type instanceof ArrayType array) {
      for (int i = 0; i < ((InternalArray) value).size(); i++) {
        parts.add(print(InternalRowUtils.get((InternalArray) value, i, array.getElementType()), array.getElementType()));
      }
    } else if (value != null && type instanceof RowType row) {
      for (int i = 0; i < row.getFieldCount(); i++) {
        parts.add(row.getFieldNames().get(i) + "=" + print(InternalRowUtils.get((InternalRow) value, i, row.getTypeAt(i)), row.getTypeAt(i)));
      }
    } else {
      return value instanceof byte[] bytes ? Arrays.toString(bytes) : value instanceof BinaryString ? "'" + value + "'" : String.valueOf(value);
    }
    return parts.toString();
  }

  /** Fails unless each bucket is a valid tree, and each entry says what its file holds. */
  public List<Integer> checkedLevels(String folder) throws Exception {
    FileStoreTable table = open(folder);
    KeyValueFileStore store = (KeyValueFileStore) table.store();
    Comparator<InternalRow> order = store.newKeyComparator();
    Map<List<Object>, List<org.apache.paimon.io.DataFileMeta>> buckets = new HashMap<>();
    List<Integer> levels = new ArrayList<>();
    for (ManifestEntry entry : store.newScan().plan().files()) {
      var file = entry.file();
      buckets.computeIfAbsent(List.of(entry.partition(), entry.bucket()), key -> new ArrayList<>()).add(file);
      levels.add(file.level());
      var files = store.newReaderFactoryBuilder().build(entry.partition(), entry.bucket(), DeletionVector.emptyFactory());
      LongSummaryStatistics sequences = new LongSummaryStatistics();
      long[] retractions = {0};
      try (var reader = files.createRecordReader(file)) {
        reader.forEachRemaining((KeyValue record) -> {
          sequences.accept(record.sequenceNumber());
          retractions[0] += record.isAdd() ? 0 : 1;
          check((sequences.getCount() == 1) == (order.compare(record.key(), file.minKey()) == 0), "first key", file);
          check((sequences.getCount() == file.rowCount()) == (order.compare(record.key(), file.maxKey()) == 0), "last key", file);
        });
      }
      check(sequences.getMin() == file.minSequenceNumber() && sequences.getMax() == file.maxSequenceNumber(), "sequence range", file);
      check(sequences.getCount() == file.rowCount() && retractions[0] == file.deleteRowCount().get(), "count", file);
    }
    buckets.values().forEach(files -> new Levels(order, files, 2));
    return levels;
  }

  private static void check(boolean holds, String what, Object file) {
    if (!holds) {
      throw new AssertionError("wrong " + what + " in " + file);
    }
  }

  /** Prints what a streaming reader gets from a snapshot on, in its order, and returns the next snapshot. */
  public long readChanges(String folder, long from, String target) throws Exception {
    FileStoreTable table = open(folder).copy(Map.of("scan.mode", "from-snapshot", "scan.snapshot-id", String.valueOf(from)));
    var builder = table.newReadBuilder();
    var scan = builder.newStreamScan();
    long end = table.snapshotManager().latestSnapshotId() + 1;
    List<String> changes = new ArrayList<>();
    do {
      try (var reader = builder.newRead().createReader(scan.plan())) {
        reader.forEachRemaining(row -> changes.add(row.getRowKind().shortString() + print(row, table.rowType())));
      }
    } while (scan.checkpoint() < end);
    Files.write(java.nio.file.Path.of(target), changes);
    return end;
  }

  /** Compacts as a dedicated job does. */
  public void compact(String folder, boolean full) throws Exception {
    compact(folder, full, Map.of("write-only", "false"));
  }

  public void compactAndExpire(String folder) throws Exception {
    compact(folder, true, Map.of("write-only", "false", "snapshot.num-retained.min", "1", "snapshot.num-retained.max", "1"));
  }

  private static void compact(String folder, boolean full, Map<String, String> options) throws Exception {
    FileStoreTable table = open(folder).copy(options);
    var builder = table.newBatchWriteBuilder();
    try (var scratch = scratch(folder); var write = builder.newWrite(); var commit = builder.newCommit()) {
      write.withIOManager(scratch);
      for (var bucket : table.store().newScan().readBucketEntries()) {
        write.compact(bucket.partition(), bucket.bucket(), full);
      }
      commit.commit(write.prepareCommit());
    }
  }
}
