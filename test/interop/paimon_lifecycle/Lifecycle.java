import java.time.*;
import java.time.format.*;
import java.util.*;
import java.util.concurrent.CompletableFuture;
import org.apache.paimon.data.*;
import org.apache.paimon.fs.Path;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.io.*;
import org.apache.paimon.partition.PartitionTimeExtractor;
import org.apache.paimon.schema.*;
import org.apache.paimon.table.*;
import org.apache.paimon.table.sink.*;
import org.apache.paimon.types.DataTypes;

/** Writes tables of (id, dt, dt1), and runs Paimon's own partition expiry and automatic tags on them. */
public class Lifecycle {
  private static FileStoreTable open(String folder) {
    return FileStoreTableFactory.create(LocalFileIO.create(), new Path(folder));
  }

  public void create(String folder, List<String> partitionKeys, Map<String, String> options) throws Exception {
    Schema schema = Schema.newBuilder().column("id", DataTypes.INT()).column("dt", DataTypes.STRING()).column("dt1", DataTypes.INT())
        .partitionKeys(new ArrayList<>(partitionKeys)).options(new HashMap<>(options)).option("write-only", "true").build();
    new FileSystemSchemaManager(LocalFileIO.create(), new Path(folder)).createTable(schema);
  }

  /** Parses a line "id|dt|dt1", in which an empty value is null. */
  private static GenericRow row(String line) {
    String[] values = line.split("\\|", -1);
    return GenericRow.of(Integer.valueOf(values[0]), values[1].isEmpty() ? null : BinaryString.fromString(values[1]),
        values[2].isEmpty() ? null : Integer.valueOf(values[2]));
  }

  private static List<CommitMessage> prepare(BatchWriteBuilder builder, String lines) throws Exception {
    try (var write = builder.newWrite()) {
      for (String line : lines.split("\n")) {
        write.write(row(line));
      }
      return write.prepareCommit();
    }
  }

  /** Commits rows, in files that claim to have been written some hours ago. */
  public void write(String folder, String lines, boolean overwrite, int hoursAgo) throws Exception {
    var builder = overwrite ? open(folder).newBatchWriteBuilder().withOverwrite() : open(folder).newBatchWriteBuilder();
    List<CommitMessage> messages = prepare(builder, lines);
    for (CommitMessage message : messages) {
      for (DataFileMeta file : ((CommitMessageImpl) message).newFilesIncrement().newFiles()) {
        var created = file.getClass().getDeclaredField("creationTime");
        created.setAccessible(true);
        created.set(file, Timestamp.fromLocalDateTime(LocalDateTime.now().minusHours(hoursAgo)));
      }
    }
    try (var commit = builder.newCommit()) {
      commit.commit(messages);
    }
  }

  /** Commits an entry in the partition of each value of dt, and only one file. */
  public void name(String folder, String values) throws Exception {
    var builder = open(folder).newBatchWriteBuilder();
    var sample = (CommitMessageImpl) prepare(builder, "0|sample|0").get(0);
    List<CommitMessage> messages = new ArrayList<>();
    for (String value : values.split("\n")) {
      messages.add(new CommitMessageImpl(BinaryRow.singleColumn(value), sample.bucket(), sample.totalBuckets(), sample.newFilesIncrement(), CompactIncrement.emptyIncrement()));
    }
    try (var commit = builder.newCommit()) {
      commit.commit(messages);
    }
  }

  /** Starts to commit one row after another to the partition of each value of dt. */
  public CompletableFuture<Void> keepWriting(String folder, int commits, String first, String second) {
    return CompletableFuture.runAsync(() -> {
      try {
        for (int id = 0; id < commits; id++) {
          write(folder, id + "|" + first + "|0\n" + id + "|" + second + "|0", false, 0);
          if (id % 20 == 10) {
            Thread.sleep(1000); // Without a pause, the writer may win every race.
          }
        }
      } catch (Exception e) {
        throw new IllegalStateException(e);
      }
    });
  }

  /** Returns a line for each value: its time, or "-" if it has none. */
  public String times(String formatter, String values) {
    var extractor = new PartitionTimeExtractor(null, formatter);
    StringJoiner times = new StringJoiner("\n");
    for (String value : values.split("\n")) {
      try {
        times.add(extractor.extract(List.of("dt"), List.of(value)).format(DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm:ss")).replace("+", ""));
      } catch (DateTimeParseException e) {
        times.add("-");
      }
    }
    return times.toString();
  }

  public void expirePartitions(String folder) {
    FileStoreTable table = open(folder).copy(Map.of("partition.expiration-check-interval", "0 s"));
    table.store().newPartitionExpire("java", table).expire(Long.MAX_VALUE);
  }

  public void tag(String folder) {
    FileStoreTable table = open(folder);
    table.store().newTagAutoManager(table).run();
  }

  public void createTag(String folder, String name, long snapshot, int hoursRetained) {
    open(folder).createTag(name, snapshot, hoursRetained == 0 ? null : Duration.ofHours(hoursRetained));
  }

  public void createBranch(String folder, String name, String tag) {
    open(folder).createBranch(name, tag);
  }

  public void expireSnapshots(String folder) {
    open(folder).newExpireSnapshots().config(org.apache.paimon.options.ExpireConfig.builder().snapshotRetainMin(1).snapshotRetainMax(1).snapshotMaxDeletes(1000).build()).expire();
  }

  /** Returns a line "name|snapshot|retention" for each tag. */
  public String tags(String folder) {
    return String.join("\n", open(folder).tagManager().tagObjects().stream()
        .map(tag -> tag.getRight() + "|" + tag.getLeft().id() + "|" + tag.getLeft().getTagTimeRetained()).sorted().toList());
  }

  /** Returns the rows as sorted lines, under options that may choose a tag or a branch. */
  public String read(String folder, Map<String, String> options) throws Exception {
    FileStoreTable table = open(folder);
    table = options.containsKey("branch") ? table.switchToBranch(options.get("branch")) : table.copy(new HashMap<>(options));
    var builder = table.newReadBuilder();
    List<String> rows = new ArrayList<>();
    builder.newRead().createReader(builder.newScan().plan()).forEachRemaining(row ->
        rows.add(row.getInt(0) + "|" + (row.isNullAt(1) ? "" : row.getString(1)) + "|" + (row.isNullAt(2) ? "" : row.getInt(2))));
    Collections.sort(rows);
    return String.join("\n", rows);
  }

  /** Returns the number of live files, and their size. */
  public String totals(String folder) {
    var files = open(folder).store().newScan().plan().files();
    return files.size() + " " + files.stream().mapToLong(entry -> entry.file().fileSize()).sum();
  }
}
