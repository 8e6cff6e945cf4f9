import java.nio.file.Files;
import java.util.*;
import org.apache.paimon.Snapshot;
import org.apache.paimon.Snapshot.CommitKind;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.fs.Path;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.manifest.*;
import org.apache.paimon.stats.Statistics;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.FileStoreTableFactory;
import org.apache.paimon.table.source.TableScan;
import org.apache.paimon.types.RowKind;

/** Writes and reads histories of a write-only table (id INT, v INT, p INT or DATE), partitioned by p. */
public class CleanupHistory {
  private static FileStoreTable open(String folder, String branch) {
    FileStoreTable main = FileStoreTableFactory.create(LocalFileIO.create(), new Path(folder));
    return branch.equals("main") ? main : main.switchToBranch(branch);
  }

  private static List<String> branches(String folder) {
    List<String> names = new ArrayList<>(new TreeSet<>(open(folder, "main").branchManager().branches()));
    names.add("main");
    return names;
  }

  /** Commits each id by itself, as a batch or, given a user, as a stream. */
  public void append(String folder, String user, List<Integer> ids) throws Exception {
    FileStoreTable table = open(folder, "main");
    for (int id : ids) {
      String name = user == null ? UUID.randomUUID().toString() : user;
      long identifier = user == null ? Long.MAX_VALUE : id;
      try (var write = table.newWrite(name); var commit = table.newCommit(name)) {
        write.write(GenericRow.of(id, id, 0));
        commit.commit(identifier, write.prepareCommit(true, identifier));
      }
    }
  }

  /** Compacts the one bucket of a table in one checkpoint, as a dedicated streaming job does. */
  public void compactAsStream(String folder, boolean commitsEmptyAppends) throws Exception {
    FileStoreTable table = open(folder, "main");
    var partition = table.newSnapshotReader().partitions().get(0);
    FileStoreTable compacting = table.copy(Map.of("write-only", "false"));
    try (var write = compacting.newWrite("compactor"); var commit = table.newCommit("compactor")) {
      write.compact(partition, 0, true);
      commit.ignoreEmptyCommit(!commitsEmptyAppends).commit(1, write.prepareCommit(true, 1));
    }
  }

  /** Takes random steps, none of which removes a manifest or a data file. */
  public void play(String folder, int seed, int steps) throws Exception {
    Random random = new Random(seed);
    for (int step = 0; step < steps; step++) {
      String branch = random.nextInt(3) > 0 ? "main" : pick(random, branches(folder));
      FileStoreTable table = open(folder, branch);
      var snapshots = table.snapshotManager();
      Snapshot head = snapshots.latestSnapshot();
      List<String> tags = new ArrayList<>(new TreeSet<>(table.tagManager().allTagNames()));
      String name = "n" + seed + "x" + step;
      int choice = head == null ? 0 : random.nextInt(22);
      if (choice < 12) {
        write(table, random, choice == 9 || choice == 10, choice == 8, choice != 11);
      } else if (choice < 15) {
        table.createTag(name, head.id());
        if (choice == 14) {
          table.createBranch(name, name);
        }
      } else if (choice == 15 && !tags.isEmpty()) {
        // Java's own deletion would not spare the files of other branches.
        table.fileIO().delete(table.tagManager().tagPath(pick(random, tags)), false);
      } else if (choice == 16 && !branch.equals("main")) {
        open(folder, "main").deleteBranch(branch);
      } else if (choice == 17 && head.id() > snapshots.earliestSnapshotId()) {
        table.rollbackTo(head.id() - 1);
      } else if ((choice == 18 || choice == 19) && !tags.isEmpty()) {
        try (var commit = table.newCommit(name)) {
          commit.rollbackToAsLatest(table.tagManager().getOrThrow(pick(random, tags)));
        }
      } else {
        try (var commit = table.newBatchWriteBuilder().newCommit()) {
          if (choice % 2 == 0) {
            commit.updateStatistics(new Statistics(head.id(), head.schemaId(), 1L, 1L, Map.of()));
          } else {
            commit.compactManifests();
          }
        }
      }
    }
  }

  private static <T> T pick(Random random, List<T> items) {
    return items.get(random.nextInt(items.size()));
  }

  /** The writer may compact, but the committer is write-only and so expires nothing. */
  private static void write(FileStoreTable table, Random random, boolean compact, boolean overwrite, boolean commits) throws Exception {
    boolean keyed = !table.primaryKeys().isEmpty(), dynamic = keyed && table.coreOptions().bucket() == -1;
    var builder = table.newBatchWriteBuilder();
    if (overwrite) {
      builder.withOverwrite();
    }
    var writing = table.copy(Map.of("write-only", String.valueOf(!compact && !table.coreOptions().needLookup())));
    try (var scratch = IOManager.create(Files.createTempDirectory("cleanup").toString());
        var write = writing.newWrite("writer");
        var commit = builder.newCommit()) {
      write.withIOManager(scratch).withIgnorePreviousFiles(overwrite);
      for (int i = 0; i < 6; i++) {
        int id = random.nextInt(24);
        var row = GenericRow.ofKind(keyed && random.nextInt(5) == 0 ? RowKind.DELETE : RowKind.INSERT, id, random.nextInt(1000), id % 2);
        if (dynamic) {
          write.write(row, 0);
        } else {
          write.write(row);
        }
      }
      if (compact && (keyed || table.coreOptions().bucket() > 0)) {
        for (var bucket : table.newSnapshotReader().bucketEntries()) {
          write.compact(bucket.partition(), bucket.bucket(), true);
        }
      }
      var messages = write.prepareCommit(true, Long.MAX_VALUE);
      if (commits) {
        commit.commit(messages);
      }
    }
  }

  /** A line for every snapshot and tag with its rows, and for every id with what a stream reads from there. */
  public String readEverything(String folder) throws Exception {
    StringJoiner lines = new StringJoiner("\n");
    for (String branch : branches(folder)) {
      FileStoreTable table = open(folder, branch);
      var snapshots = table.snapshotManager();
      for (long id = snapshots.earliestSnapshotId(); id <= snapshots.latestSnapshotId(); id++) {
        lines.add(branch + " snapshot " + id + "=" + rows(table, table.newSnapshotReader().withSnapshot(id).read()));
      }
      for (String tag : table.tagManager().allTagNames()) {
        var snapshot = table.tagManager().getOrThrow(tag).trimToSnapshot();
        lines.add(branch + " tag " + tag + "=" + rows(table, table.newSnapshotReader().withSnapshot(snapshot).read()));
      }
      Long firstChangelog = table.changelogManager().earliestLongLivedChangelogId();
      for (long id = firstChangelog == null ? snapshots.earliestSnapshotId() : firstChangelog; id <= snapshots.latestSnapshotId(); id++) {
        Snapshot from = snapshots.snapshotExists(id) ? snapshots.snapshot(id) : table.changelogManager().changelog(id);
        // A branch's first snapshot comes from a tag, which keeps no changelog.
        if (branch.equals("main") || from.changelogManifestList() == null || !open(folder, branch).tagManager().tagExists(branch)
            || table.tagManager().getOrThrow(branch).id() != id) {
          var stream = table.newStreamScan();
          stream.restore(id);
          lines.add(branch + " stream " + id + "=" + rows(table, stream.plan()));
        }
      }
    }
    return lines.toString();
  }

  private static List<String> rows(FileStoreTable table, TableScan.Plan plan) throws Exception {
    List<String> rows = new ArrayList<>();
    try (var reader = table.newRead().createReader(plan)) {
      reader.forEachRemaining(row -> rows.add(row.getRowKind().shortString() + row.getInt(0) + ":" + row.getInt(1)));
    }
    Collections.sort(rows);
    return rows;
  }

  /** The names of the files that Java's own readers of metadata find a use for. */
  public String neededFiles(String folder) throws Exception {
    Set<String> names = new TreeSet<>();
    for (String branch : branches(folder)) {
      FileStoreTable table = open(folder, branch);
      List<Snapshot> whole = new ArrayList<>(table.snapshotManager().safelyGetAllSnapshots());
      List<Snapshot> changelogs = new ArrayList<>(table.changelogManager().safelyGetAllChangelogs());
      boolean streamsDeltas = !changelogs.isEmpty() && table.coreOptions().changelogProducer().toString().equals("none");
      List<Snapshot> streamed = new ArrayList<>(whole);
      streamed.addAll(changelogs);
      for (Snapshot snapshot : streamed) {
        if (snapshot.changelogManifestList() != null && table.store().manifestListFactory().create().exists(snapshot.changelogManifestList())) {
          entries(table, snapshot.changelogManifestList(), names).forEach(entry -> add(entry, names));
        }
        if (streamsDeltas) {
          entries(table, snapshot.baseManifestList(), names);
          entries(table, snapshot.deltaManifestList(), names).stream()
              .filter(entry -> snapshot.commitKind() != CommitKind.COMPACT).forEach(entry -> add(entry, names));
        }
      }
      whole.addAll(table.tagManager().taggedSnapshots());
      for (Snapshot snapshot : whole) {
        List<ManifestEntry> entries = entries(table, snapshot.baseManifestList(), names);
        entries.addAll(entries(table, snapshot.deltaManifestList(), names));
        FileEntry.mergeEntries(entries).forEach(entry -> add(entry, names));
        if (snapshot.indexManifest() != null) {
          names.add(snapshot.indexManifest());
          table.store().newIndexFileHandler().readManifest(snapshot.indexManifest()).forEach(entry -> names.add(entry.indexFile().fileName()));
        }
        if (snapshot.statistics() != null) {
          names.add(snapshot.statistics());
        }
      }
    }
    return String.join("\n", names);
  }

  private static void add(ManifestEntry entry, Set<String> names) {
    names.add(entry.fileName());
    names.addAll(entry.file().extraFiles());
  }

  private static List<ManifestEntry> entries(FileStoreTable table, String list, Set<String> names) {
    List<ManifestEntry> entries = new ArrayList<>();
    names.add(list);
    for (ManifestFileMeta manifest : table.store().manifestListFactory().create().read(list)) {
      names.add(manifest.fileName());
      names.addAll(manifest.extraFiles() == null ? List.of() : manifest.extraFiles());
      entries.addAll(table.store().manifestFileFactory().create().read(manifest.fileName()));
    }
    return entries;
  }
}
