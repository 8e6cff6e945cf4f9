import static org.apache.iceberg.types.Types.NestedField.optional;

import java.util.*;
import java.util.concurrent.*;
import org.apache.iceberg.*;
import org.apache.iceberg.actions.BinPackRewriteFilePlanner;
import org.apache.iceberg.actions.RewriteFileGroup;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.inmemory.InMemoryCatalog;
import org.apache.iceberg.shaded.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.util.ContentFileUtil;

/**
 * Prints one line of JSON for each seed below its argument: a random table of metadata-only files,
 * random options, and what Iceberg's bin-pack planner makes of them.
 */
public class PlannerOracle {
  private static final Schema SCHEMA =
      new Schema(optional(1, "a", Types.IntegerType.get()), optional(2, "b", Types.IntegerType.get()));
  private static final long DEFAULT_TARGET = 512L << 20;

  private final Random random;
  private final long target;
  private final List<DataFile> dataFiles = new ArrayList<>();
  private final Set<String> withVector = new HashSet<>();
  private Table table;
  private int nextName;

  public static void main(String[] args) throws Exception {
    // Otherwise manifests are read in parallel, and the order of files varies.
    System.setProperty("iceberg.scan.plan-in-worker-pool", "false");
    ObjectMapper json = new ObjectMapper();
    // A commit spends most of its time asleep, polling its workers.
    ExecutorService pool = Executors.newFixedThreadPool(12);
    try {
      List<Future<String>> lines = new ArrayList<>();
      for (int i = 0; i < Integer.parseInt(args[0]); i++) {
        int seed = i;
        lines.add(pool.submit(() -> json.writeValueAsString(new PlannerOracle(seed).run(seed))));
      }
      for (Future<String> line : lines) {
        System.out.println(line.get());
      }
    } finally {
      pool.shutdownNow();
    }
  }

  private PlannerOracle(int seed) {
    random = new Random(new SplittableRandom(seed).nextLong());
    target = oneIn(6) ? DEFAULT_TARGET : 1000 + random.nextLong(1L << (8 + random.nextInt(26)));
  }

  private Map<String, Object> run(int seed) throws Exception {
    Map<String, String> options = options();
    buildTable(options.containsKey("target-file-size-bytes"));

    Map<String, Object> result = new LinkedHashMap<>();
    result.put("seed", seed);
    result.put("options", options);
    result.put("table_target", table.properties().get(TableProperties.WRITE_TARGET_FILE_SIZE_BYTES));
    result.put("spec_id", table.spec().specId());
    result.put("spec_ids", table.specs().keySet());
    result.put("partition_fields", table.spec().fields().size());
    result.put("files", scan());
    BinPackRewriteFilePlanner planner = new BinPackRewriteFilePlanner(table);
    try {
      planner.init(options);
    } catch (IllegalArgumentException e) {
      result.put("error", e.getMessage());
      return result;
    }
    var plan = planner.plan();
    List<Object> groups = new ArrayList<>();
    plan.groups().forEach(group -> groups.add(describe(group)));
    result.put("plan", Map.of("total_group_count", plan.totalGroupCount(), "groups", groups));
    return result;
  }

  private static Map<String, Object> describe(RewriteFileGroup group) {
    return Map.of(
        "index", group.info().globalIndex(),
        "partition_index", group.info().partitionIndex(),
        "partition", values(group.info().partition()),
        "files", group.fileScanTasks().stream().map(task -> task.file().location()).toList(),
        "expected_output_files", group.expectedOutputFiles(),
        "split_size", group.inputSplitSize(),
        "max_output_size", group.maxOutputFileSize(),
        "output_spec_id", group.outputSpecId());
  }

  private List<Object> scan() throws Exception {
    List<Object> files = new ArrayList<>();
    try (var tasks = table.newScan().planFiles()) {
      for (FileScanTask task : tasks) {
        long deletedRows =
            task.deletes().stream().filter(ContentFileUtil::isFileScoped).mapToLong(DeleteFile::recordCount).sum();
        files.add(
            Map.of(
                "path", task.file().location(),
                "spec_id", task.file().specId(),
                "partition", values(task.file().partition()),
                "size", task.length(),
                "rows", task.file().recordCount(),
                "delete_files", task.deletes().size(),
                "deleted_rows", deletedRows));
      }
    }
    return files;
  }

  private static List<Integer> values(StructLike partition) {
    List<Integer> values = new ArrayList<>();
    for (int i = 0; i < partition.size(); i++) {
      values.add(partition.get(i, Integer.class));
    }
    return values;
  }

  private void buildTable(boolean targetIsAnOption) {
    boolean vectors = oneIn(4);
    Map<String, String> properties = new HashMap<>();
    properties.put("format-version", vectors ? "3" : "2");
    properties.put("write.avro.compression-codec", "uncompressed");
    if (targetIsAnOption || target != DEFAULT_TARGET) {
      properties.put(TableProperties.WRITE_TARGET_FILE_SIZE_BYTES, "" + (targetIsAnOption ? 3 * target : target));
    }
    InMemoryCatalog catalog = new InMemoryCatalog();
    catalog.initialize("oracle", Map.of());
    catalog.createNamespace(Namespace.of("db"));
    PartitionSpec spec =
        oneIn(3) ? PartitionSpec.unpartitioned() : PartitionSpec.builderFor(SCHEMA).identity("a").build();
    table = catalog.createTable(TableIdentifier.of("db", "t"), SCHEMA, spec, properties);

    for (int commits = oneIn(50) ? 0 : 1 + random.nextInt(3); commits > 0; commits--) {
      append();
      if (oneIn(2)) {
        delete(vectors);
      }
      if (oneIn(5)) {
        String column = pick("a", "b");
        boolean present = table.spec().fields().stream().anyMatch(field -> field.name().equals(column));
        (present ? table.updateSpec().removeField(column) : table.updateSpec().addField(column)).commit();
      }
    }
  }

  private void append() {
    AppendFiles append = table.newFastAppend();
    PartitionSpec spec = table.spec();
    int smallOneIn = 1 + random.nextInt(6);
    for (int n = 1 + random.nextInt(25); n > 0; n--) {
      DataFiles.Builder builder =
          DataFiles.builder(spec)
              .withPath("d" + nextName++ + ".parquet")
              .withFileSizeInBytes(oneIn(smallOneIn) ? 1 + random.nextLong(target / 8) : fileSize())
              .withRecordCount(oneIn(30) ? 0 : pick(10, 100, 1 + random.nextInt(1000)));
      if (spec.isPartitioned()) {
        PartitionData partition = new PartitionData(spec.partitionType());
        for (int i = 0; i < partition.size(); i++) {
          partition.set(i, oneIn(5) ? null : (Integer) random.nextInt(2 + 2 / partition.size()));
        }
        builder.withPartition(partition);
      }
      DataFile file = builder.build();
      dataFiles.add(file);
      append.appendFile(file);
    }
    append.commit();
  }

  /** Half of the sizes lie on a threshold or one byte from it. */
  private long fileSize() {
    if (oneIn(2)) {
      return 1 + random.nextLong(target * pick(1, 2, 5));
    }
    return (long) (target * pick(0.25, 0.5, 0.75, 1.0, 1.1, 1.8, 2.2, 2.75)) + random.nextInt(3) - 1;
  }

  private void delete(boolean vectors) {
    RowDelta delta = table.newRowDelta().validateFromSnapshot(table.currentSnapshot().snapshotId());
    for (int n = 1 + random.nextInt(6); n > 0; n--) {
      DataFile data = dataFiles.get(random.nextInt(dataFiles.size()));
      long rows = data.recordCount();
      FileMetadata.Builder builder =
          FileMetadata.deleteFileBuilder(table.specs().get(data.specId()))
              .withPartition(data.partition())
              .withPath("x" + nextName++ + ".parquet")
              .withFileSizeInBytes(100)
              .withRecordCount(Math.max(1, pick(rows * 3 / 10, rows * 3 / 10 - 1, random.nextLong(rows + 5))));
      if (oneIn(3) || vectors && !withVector.add(data.location())) {
        builder.ofEqualityDeletes(2);
      } else if (vectors) {
        builder.ofPositionDeletes().withFormat(FileFormat.PUFFIN).withReferencedDataFile(data.location());
        builder.withContentOffset(4).withContentSizeInBytes(40);
      } else {
        builder.ofPositionDeletes().withReferencedDataFile(oneIn(3) ? null : data.location());
      }
      delta.addDeletes(builder.build());
    }
    delta.commit();
  }

  private Map<String, String> options() {
    Map<String, Object> valid = new TreeMap<>();
    valid.put("target-file-size-bytes", target);
    valid.put("min-file-size-bytes", pick(0L, target - 1, target / 2, random.nextLong(target)));
    valid.put("max-file-size-bytes", pick(target + 1, Long.MAX_VALUE, target + 1 + random.nextLong(2 * target)));
    valid.put("min-input-files", 1 + random.nextInt(8));
    valid.put("rewrite-all", pick("true", "TRUE", "false", "yes", "1", "", " true"));
    valid.put("max-file-group-size-bytes", pick(1L, target, 2 * target, 1 + random.nextLong(8 * target)));
    valid.put("max-file-group-input-files", 1 + random.nextInt(8));
    valid.put("delete-file-threshold", pick(0, 1, 1, 2, 3));
    valid.put("delete-ratio-threshold", pick("1", "0.3", "1e-2", ".5", "" + (1 - random.nextDouble())));
    valid.put("max-files-to-rewrite", 1 + random.nextInt(25));
    valid.put("rewrite-job-order", pick("none", "bytes-asc", "bytes-desc", "files-asc", "FILES_DESC", "Bytes_Asc"));
    valid.put("output-spec-id", pick(0, 0, 0, 1));

    Map<String, String> options = new TreeMap<>();
    valid.forEach(
        (name, value) -> {
          if (oneIn(4)) {
            options.put(name, "" + value);
          }
        });
    if (oneIn(5)) {
      String name = pick(valid.keySet().toArray(String[]::new));
      String odd = pick("0", "-1", "", "many", "1.5", "NaN", "2147483648", "9223372036854775808", "" + target);
      options.put(name, odd);
    }
    return options;
  }

  private boolean oneIn(int n) {
    return random.nextInt(n) == 0;
  }

  @SafeVarargs
  private <T> T pick(T... choices) {
    return choices[random.nextInt(choices.length)];
  }
}
