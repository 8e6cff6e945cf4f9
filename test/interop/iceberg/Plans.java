import java.io.IOException;
import java.util.*;
import org.apache.iceberg.*;
import org.apache.iceberg.actions.BinPackRewriteFilePlanner;
import org.apache.iceberg.expressions.Expression;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.types.Conversions;
import org.apache.iceberg.types.Types;

/** Fills a table of (id, kind, day) with files that exist only in its metadata, and plans on it. */
public class Plans {
  public void fill(Table table, long seed) {
    var random = new Random(seed);
    int files = 0;
    for (int commit = 0; commit < 6; commit++) {
      if (commit > 0 && random.nextInt(5) == 0) evolve(table, random);
      var append = random.nextBoolean() ? table.newAppend() : table.newFastAppend();
      for (int n = 3 + random.nextInt(15); n > 0; n--) append.appendFile(file(table, random, files++));
      append.commit();
    }
    table.newDelete().deleteFile(path(table, random.nextInt(files))).commit();
  }

  private static void evolve(Table table, Random random) {
    var term = List.of(Expressions.ref("kind"), Expressions.month("day"), Expressions.truncate("id", 500)).get(random.nextInt(3));
    var name = term instanceof org.apache.iceberg.expressions.NamedReference ? "kind" : term.ref().name().equals("id") ? "id_trunc_500" : "day_month";
    boolean present = table.spec().fields().stream().anyMatch(f -> f.name().equals(name));
    (present ? table.updateSpec().removeField(name) : table.updateSpec().addField(name, term)).commit();
  }

  private static String path(Table table, int n) {
    return table.location() + "/data/" + n + ".parquet";
  }

  private static DataFile file(Table table, Random random, int n) {
    int low = random.nextInt(2) * 500 + random.nextInt(400), day = 20_454 + random.nextInt(2) * 31;
    String kind = new String[] {"a", "b", null}[random.nextInt(3)];
    var row = org.apache.iceberg.data.GenericRecord.create(table.schema());
    row.set(0, low);
    row.set(1, kind);
    row.set(2, day);
    var partition = new PartitionKey(table.spec(), table.schema());
    partition.partition(row);
    var integer = Types.IntegerType.get();
    var metrics = random.nextInt(6) == 0 ? new Metrics(10L) : new Metrics(10L, null, Map.of(1, 10L), Map.of(1, 0L), null,
        Map.of(1, Conversions.toByteBuffer(integer, low)), Map.of(1, Conversions.toByteBuffer(integer, low + 99)));
    long size = 1 + random.nextInt(random.nextInt(5) == 0 ? 2_500_000 : 500_000);
    return DataFiles.builder(table.spec()).withPath(path(table, n)).withPartition(partition).withFileSizeInBytes(size).withMetrics(metrics).build();
  }

  private static final Map<String, Expression> FILTERS = Map.of(
      "", Expressions.alwaysTrue(),
      "id >= 450", Expressions.greaterThanOrEqual("id", 450),
      "KIND = 'a'", Expressions.equal("KIND", "a"),
      "kind IS NULL OR id < 200", Expressions.or(Expressions.isNull("kind"), Expressions.lessThan("id", 200)),
      "day < '2026-02-01' AND id IN (50, 700)", Expressions.and(Expressions.lessThan("day", "2026-02-01"), Expressions.in("id", 50, 700)),
      "NOT (kind = 'b')", Expressions.not(Expressions.equal("kind", "b")));

  /** The plan as JSON. */
  public String plan(Table table, String where, long snapshot, Map<String, String> options) throws IOException {
    var planner = new BinPackRewriteFilePlanner(table, FILTERS.get(where), snapshot, false);
    planner.init(options);
    var plan = planner.plan();
    var groups = new ArrayList<String>();
    try (var planned = plan.groups()) {
      for (var group : planned) {
        var files = group.fileScanTasks().stream().map(task -> '"' + task.file().location() + '"').toList();
        groups.add(String.format(
            "{\"files\": %s, \"bytes\": %d, \"expected_output_files\": %d, \"split_size\": %d, \"max\": %d, \"spec\": %d}",
            files, group.inputFilesSizeInBytes(), group.expectedOutputFiles(), group.inputSplitSize(), group.maxOutputFileSize(), group.outputSpecId()));
      }
    }
    return String.format("{\"total_group_count\": %d, \"groups\": %s}", plan.totalGroupCount(), groups);
  }
}
