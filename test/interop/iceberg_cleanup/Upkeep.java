import java.io.IOException;
import java.util.*;
import org.apache.iceberg.*;
import org.apache.iceberg.data.*;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.util.SnapshotUtil;

/** Makes histories, and says through Iceberg's own API what they hold and which files they need. */
public class Upkeep {
  private static DataFile file(Table table, long id) throws IOException {
    var location = table.locationProvider().newDataLocation(UUID.randomUUID() + ".parquet");
    // Hadoop starts a process for each local file that it creates.
    var output = location.startsWith("/") ? Files.localOutput(location) : table.io().newOutputFile(location);
    var writer = Parquet.writeData(output).forTable(table).createWriterFunc(GenericParquetWriter::create).<Record>build();
    try (writer) {
      writer.write(GenericRecord.create(table.schema()).copy("id", id));
    }
    return writer.toDataFile();
  }

  /** Commits one row, with more entries in the summary. */
  public void append(Table table, long id, Map<String, String> summary) throws IOException {
    var append = table.newAppend().appendFile(file(table, id));
    summary.forEach(append::set);
    append.commit();
  }

  /** Writes a row and its manifest as a Flink checkpoint does, and commits nothing. */
  public ManifestFile prepare(Table table, long id, String name) throws IOException {
    var location = ((HasTableOperations) table).operations().metadataFileLocation(name);
    var writer = ManifestFiles.write(TableUtil.formatVersion(table), table.spec(), table.io().newOutputFile(location), 0L);
    try (writer) {
      writer.add(file(table, id));
    }
    return writer.toManifestFile();
  }

  public void commitPrepared(Table table, ManifestFile manifest) throws IOException {
    var append = table.newAppend();
    try (var files = ManifestFiles.read(manifest, table.io(), table.specs())) {
      files.forEach(append::appendFile);
    }
    append.commit();
  }

  /**
   * Each letter is a step: Append, Overwrite a file, Tag, Branch with a commit, Rollback, Stage, merge Manifests, Untag, and
   * X, a file that is deleted and added again.
   */
  public void play(Table table, int seed, String steps) throws IOException {
    var dice = new Random(seed);
    for (char step : steps.toCharArray()) {
      table.refresh();
      var all = new ArrayList<Snapshot>();
      table.snapshots().forEach(all::add);
      var name = "r" + dice.nextInt(1 << 30);
      long any = all.isEmpty() ? -1 : all.get(dice.nextInt(all.size())).snapshotId();
      switch (step) {
        case 'A' -> table.newAppend().appendFile(file(table, dice.nextInt(50))).commit();
        case 'O' -> table.newOverwrite().deleteFile(anyFile(table, dice)).addFile(file(table, dice.nextInt(50))).commit();
        case 'T' -> table.manageSnapshots().createTag(name, any).commit();
        case 'B' -> {
          table.manageSnapshots().createBranch(name, any).setMinSnapshotsToKeep(name, 1 + dice.nextInt(3)).commit();
          table.newAppend().appendFile(file(table, dice.nextInt(50))).toBranch(name).commit();
        }
        case 'R' -> {
          var line = SnapshotUtil.currentAncestorIds(table);
          table.manageSnapshots().rollbackTo(line.get(Math.min(line.size() - 1, 1 + dice.nextInt(2)))).commit();
        }
        case 'S' -> table.newAppend().appendFile(file(table, dice.nextInt(50))).set("wap.id", name).stageOnly().commit();
        case 'M' -> table.rewriteManifests().clusterBy(file -> 0).commit();
        case 'U' -> new TreeMap<>(table.refs()).entrySet().stream().filter(ref -> ref.getValue().isTag()).findFirst()
            .ifPresent(ref -> table.manageSnapshots().removeTag(ref.getKey()).commit());
        case 'X' -> {
          var file = anyFile(table, dice);
          table.newDelete().deleteFile(file).commit();
          table.newAppend().appendFile(DataFiles.builder(table.spec()).withPath(file.location())
              .withFileSizeInBytes(file.fileSizeInBytes()).withRecordCount(file.recordCount()).build()).commit();
        }
        default -> throw new IllegalArgumentException("no step " + step);
      }
    }
  }

  private static DataFile anyFile(Table table, Random dice) throws IOException {
    var files = new ArrayList<DataFile>();
    try (var tasks = table.newScan().planFiles()) {
      tasks.forEach(task -> files.add(task.file()));
    }
    files.sort(Comparator.comparing(DataFile::dataSequenceNumber).thenComparing(DataFile::recordCount));
    return files.get(dice.nextInt(files.size()));
  }

  /** A line for each snapshot: its id, a space, and its rows. */
  public String rowsBySnapshot(Table table) throws IOException {
    var lines = new ArrayList<String>();
    for (var snapshot : table.snapshots()) {
      var rows = new ArrayList<String>();
      try (var records = IcebergGenerics.read(table).useSnapshot(snapshot.snapshotId()).build()) {
        records.forEach(row -> rows.add(row.toString()));
      }
      Collections.sort(rows);
      lines.add(snapshot.snapshotId() + " " + rows);
    }
    return String.join("\n", lines);
  }

  /** A line for each file that the table needs. */
  public String reachable(Table table) throws IOException {
    var files = new TreeSet<>(ReachableFileUtil.metadataFileLocations(table, false));
    files.addAll(ReachableFileUtil.statisticsFilesLocations(table));
    files.addAll(ReachableFileUtil.manifestListLocations(table));
    for (var snapshot : table.snapshots()) {
      for (var manifest : snapshot.allManifests(table.io())) {
        if (!files.add(manifest.path())) continue;
        try (var entries = manifest.content() == ManifestContent.DATA
            ? ManifestFiles.read(manifest, table.io(), table.specs()) : ManifestFiles.readDeleteManifest(manifest, table.io(), table.specs())) {
          entries.forEach(file -> files.add(file.location()));
        }
      }
    }
    return String.join("\n", files);
  }
}
