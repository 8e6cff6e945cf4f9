import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.*;
import java.net.*;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.Callable;
import org.apache.iceberg.*;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.deletes.BaseDVFileWriter;
import org.apache.iceberg.deletes.PositionDelete;
import org.apache.iceberg.io.*;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.puffin.Puffin;
import org.apache.iceberg.types.Types;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.deletionvectors.BitmapDeletionVector;
import org.apache.paimon.deletionvectors.append.BaseAppendDeleteFileMaintainer;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.fs.Path;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.io.CompactIncrement;
import org.apache.paimon.io.DataIncrement;
import org.apache.paimon.schema.FileSystemSchemaManager;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.FileStoreTableFactory;
import org.apache.paimon.table.sink.CommitMessageImpl;
import org.apache.paimon.table.source.ScanMode;
import org.apache.paimon.types.DataTypes;
import org.apache.paimon.types.RowKind;

/**
 * Writes the starting tables, and reads all that a table retains. A request is a line with a JSON list of verb, format, local
 * folder, the location that the folder stands for, and an argument. The reply is a line with a JSON object.
 */
public class Judge {
  static final String OLD = "2001-01-01", NEW = "2999-01-01";
  static final ObjectMapper JSON = new ObjectMapper();

  public static void main(String[] args) throws IOException {
    var server = new ServerSocket(0, 50, InetAddress.getByName("127.0.0.1"));
    System.out.println("port " + server.getLocalPort());
    while (true) {
      Socket client = server.accept();
      new Thread(() -> answer(client)).start();
    }
  }

  static void answer(Socket client) {
    try (client) {
      String[] words = JSON.readValue(new BufferedReader(new InputStreamReader(client.getInputStream())).readLine(), String[].class);
      var view = new View();
      Format format = words[1].equals("paimon") ? new Paimon(words[2]) : new Iceberg(new MappedIO(words[2], words[3]));
      try {
        if (words[0].equals("write")) {
          format.write(words[4]);
        } else {
          format.read(view, words[4]);
        }
      } catch (Throwable e) {
        view.put("table", "unreadable: " + e);
      }
      client.getOutputStream().write(JSON.writeValueAsBytes(view));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  static class View extends TreeMap<String, String> {
    void add(String name, Callable<Object> read) {
      try {
        put(name, read.call().toString());
      } catch (Throwable e) {
        put(name, "unreadable: " + e);
      }
    }
  }

  /** Both formats get one history: two appends, the tag `kept`, the branch `side`, an overwrite and two more appends. */
  interface Format {
    void write(String kind) throws Exception;

    void read(View view, String metadata) throws Exception;
  }

  record Paimon(String folder) implements Format {
    FileStoreTable open() {
      return FileStoreTableFactory.create(LocalFileIO.create(), new Path(folder));
    }

    public void write(String kind) throws Exception {
      var schema = org.apache.paimon.schema.Schema.newBuilder().column("id", DataTypes.INT()).column("v", DataTypes.INT())
          .column("dt", DataTypes.STRING()).partitionKeys("dt").option("write-only", "true").option("partition.expiration-time", "7 d");
      switch (kind) {
        case "keyed" -> schema.primaryKey("id", "dt").option("bucket", "1");
        case "lookup" -> schema.primaryKey("id", "dt").option("bucket", "1").option("changelog-producer", "lookup")
            .option("deletion-vectors.enabled", "true").option("deletion-vectors.merge-on-read", "true");
        case "vectors" -> schema.option("deletion-vectors.enabled", "true");
        case "tagged" -> schema.option("tag.automatic-creation", "process-time").option("tag.create-success-file", "true");
        default -> {}
      }
      new FileSystemSchemaManager(LocalFileIO.create(), new Path(folder)).createTable(schema.build());
      commit(open(), false, OLD, 1, 2);
      commit(open(), false, NEW, 3, 4);
      open().createTag("kept", 1);
      open().createBranch("side", "kept");
      commit(open().switchToBranch("side"), false, OLD, 9);
      var overwriting = commit(open(), true, NEW, 5, 6);
      commit(open(), false, OLD, 10);
      commit(open(), false, NEW, kind.equals("keyed") ? new int[] {5, -6, 7} : new int[] {7, 8});
      if (kind.equals("tagged")) {
        open().createTag("stale", 2, Duration.ofMillis(1));
      } else if (kind.equals("vectors")) {
        deleteFirstRow(open(), overwriting);
      } else if (kind.equals("lookup")) {
        // A large run with a vector, and then changes to it.
        commit(open(), false, NEW, java.util.stream.IntStream.range(20, 3000).toArray());
        compact(overwriting, true);
        commit(open(), false, NEW, 21);
        compact(overwriting, false);
        commit(open(), false, NEW, 5, -6, 11);
      }
    }

    void compact(CommitMessageImpl bucket, boolean full) throws Exception {
      var builder = open().copy(Map.of("write-only", "false", "partition.expiration-check-interval", "9999 d")).newBatchWriteBuilder();
      try (var scratch = IOManager.create(folder + "-scratch"); var write = builder.newWrite(); var commit = builder.newCommit()) {
        write.withIOManager(scratch);
        write.compact(bucket.partition(), bucket.bucket(), full);
        commit.commit(write.prepareCommit());
      }
    }

    /** A negative id is a delete. */
    static CommitMessageImpl commit(FileStoreTable table, boolean overwrite, String dt, int... ids) throws Exception {
      var builder = overwrite ? table.newBatchWriteBuilder().withOverwrite() : table.newBatchWriteBuilder();
      try (var write = builder.newWrite(); var commit = builder.newCommit()) {
        for (int id : ids) {
          write.write(GenericRow.ofKind(id < 0 ? RowKind.DELETE : RowKind.INSERT, Math.abs(id), ids.length, BinaryString.fromString(dt)));
        }
        var messages = write.prepareCommit();
        commit.commit(messages);
        return (CommitMessageImpl) messages.get(0);
      }
    }

    static void deleteFirstRow(FileStoreTable table, CommitMessageImpl written) throws Exception {
      var vectors = BaseAppendDeleteFileMaintainer.forUnawareAppend(
          table.store().newIndexFileHandler(), table.snapshotManager().latestSnapshot(), written.partition());
      var vector = new BitmapDeletionVector();
      vector.delete(0);
      vectors.notifyNewDeletionVector(written.newFilesIncrement().newFiles().get(0).fileName(), vector);
      var added = DataIncrement.indexIncrement(vectors.persist().stream().map(entry -> entry.indexFile()).toList());
      try (var commit = table.newBatchWriteBuilder().newCommit()) {
        commit.commit(List.of(
            new CommitMessageImpl(written.partition(), written.bucket(), written.totalBuckets(), added, CompactIncrement.emptyIncrement())));
      }
    }

    public void read(View view, String metadata) throws Exception {
      var main = open();
      var branches = new ArrayList<>(main.branchManager().branches());
      branches.add("main");
      for (String branch : branches) {
        var table = branch.equals("main") ? main : main.switchToBranch(branch);
        var snapshots = table.snapshotManager();
        long latest = snapshots.latestSnapshotId();
        for (long next = snapshots.earliestSnapshotId(); next <= latest; next++) {
          long id = next;
          view.add("snapshot " + id + " of " + branch, () -> rows(table, snapshots.snapshot(id)));
        }
        view.put(branch, view.get("snapshot " + latest + " of " + branch));
        for (String tag : table.tagManager().allTagNames()) {
          view.add("tag " + tag + " of " + branch, () -> rows(table, table.tagManager().getOrThrow(tag).trimToSnapshot()));
        }
      }
      if ("lookup".equals(main.options().get("changelog-producer"))) {
        view.add("changelog", () -> changes(main));
      }
      view.add("statistics", () -> main.statistics().map(statistics -> statistics.mergedRecordCount().toString()).orElse("none"));
    }

    /** Sorted, as the partitions come in any order. */
    static List<String> changes(FileStoreTable table) throws IOException {
      var changes = new ArrayList<String>();
      for (long id = 1; id <= table.snapshotManager().latestSnapshotId(); id++) {
        try (var reader = table.newRead().createReader(table.newSnapshotReader().withMode(ScanMode.CHANGELOG).withSnapshot(id).read())) {
          reader.forEachRemaining(row -> changes.add(row.getRowKind().shortString() + row.getInt(0) + "/" + row.getInt(1)));
        }
      }
      Collections.sort(changes);
      return changes;
    }

    static List<String> rows(FileStoreTable table, org.apache.paimon.Snapshot snapshot) throws IOException {
      var rows = new ArrayList<String>();
      try (var reader = table.newRead().createReader(table.newSnapshotReader().withSnapshot(snapshot).read())) {
        reader.forEachRemaining(row -> rows.add(row.getInt(0) + "/" + row.getInt(1) + "/" + row.getString(2)));
      }
      Collections.sort(rows);
      return rows;
    }
  }

  /** Keeps the files of a table at any location in a local folder. */
  record MappedIO(String folder, String location) implements FileIO {
    File local(String path) {
      path = path.replaceFirst("^file:/+", "/");
      if (!path.startsWith(location + "/")) {
        throw new IllegalArgumentException(path + " is outside the table");
      }
      return new File(folder + path.substring(location.length()));
    }

    public InputFile newInputFile(String path) {
      return new MappedFile(path, local(path));
    }

    public OutputFile newOutputFile(String path) {
      return new MappedFile(path, local(path));
    }

    public void deleteFile(String path) {
      local(path).delete();
    }
  }

  record MappedFile(String location, File file) implements InputFile, OutputFile {
    public long getLength() { return file.length(); }
    public boolean exists() { return file.exists(); }
    public SeekableInputStream newStream() { return Files.localInput(file).newStream(); }
    public PositionOutputStream create() { return Files.localOutput(file).create(); }
    public PositionOutputStream createOrOverwrite() { return Files.localOutput(file).createOrOverwrite(); }
    public InputFile toInputFile() { return this; }
  }

  /** Lays versions out as HadoopCatalog does. */
  static class Iceberg implements Format, TableOperations {
    final MappedIO io;
    final Table table = new BaseTable(this, "t");
    TableMetadata current;
    int version;

    Iceberg(MappedIO io) { this.io = io; }
    public TableMetadata current() { return current; }
    public TableMetadata refresh() { return current; }
    public FileIO io() { return io; }
    public String metadataFileLocation(String name) { return io.location + "/metadata/" + name; }
    public LocationProvider locationProvider() { return LocationProviders.locationsFor(io.location, Map.of()); }
    String versionFile(int number) { return metadataFileLocation("v" + number + ".metadata.json"); }
    java.nio.file.Path hint() { return io.local(metadataFileLocation("version-hint.text")).toPath(); }

    public void commit(TableMetadata base, TableMetadata next) {
      TableMetadataParser.write(next, io.newOutputFile(versionFile(++version)));
      current = TableMetadataParser.read(io, versionFile(version));
    }

    public void write(String kind) throws IOException {
      var schema = new Schema(Types.NestedField.optional(1, "id", Types.IntegerType.get()),
          Types.NestedField.optional(2, "v", Types.IntegerType.get()), Types.NestedField.optional(3, "dt", Types.StringType.get()));
      var properties = Map.of("format-version", kind.endsWith("vectors") ? "3" : "2");
      commit(null, TableMetadata.newTableMetadata(schema, PartitionSpec.builderFor(schema).identity("dt").build(), io.location, properties));
      table.newAppend().appendFile(file(OLD, 1, 2)).commit();
      long first = table.currentSnapshot().snapshotId();
      table.newAppend().appendFile(file(NEW, 3, 4)).commit();
      table.manageSnapshots().createTag("kept", first).createBranch("side", first).commit();
      table.newAppend().appendFile(file(OLD, 9)).toBranch("side").commit();
      var overwriting = file(NEW, 5, 6);
      table.newReplacePartitions().addFile(overwriting).commit();
      table.newAppend().appendFile(file(OLD, 10)).commit();
      var newest = file(NEW, 7, 8);
      table.newAppend().appendFile(newest).commit();
      switch (kind) {
        case "deletes" -> table.newRowDelta().addDeletes(position(overwriting, 0)).addDeletes(equality(OLD, 2)).commit();
        case "vectors" -> table.newRowDelta().addDeletes(position(overwriting, 0)).commit();
        case "upserts", "upserts-vectors" -> {
          table.newRowDelta().addDeletes(position(overwriting, 0)).addDeletes(equality(OLD, 2)).commit();
          table.newRowDelta().addDeletes(equality(NEW, 6)).addDeletes(equality(NEW, 7)).addRows(file(NEW, 6)).commit();
          table.newRowDelta().validateFromSnapshot(table.currentSnapshot().snapshotId()).addDeletes(position(newest, 1)).commit();
        }
        default -> {}
      }
      java.nio.file.Files.writeString(hint(), String.valueOf(version));
    }

    /** Deletes a row of a file in the new partition: by a position delete file or, in version 3, by a vector. */
    DeleteFile position(DataFile file, long row) throws IOException {
      if (current.formatVersion() < 3) {
        var positions = Parquet.writeDeletes(output()).withSpec(table.spec()).withPartition(partition(NEW)).<Record>buildPositionWriter();
        try (positions) {
          positions.write(PositionDelete.<Record>create().set(file.location(), row));
        }
        return positions.toDeleteFile();
      }
      var vectors = new BaseDVFileWriter(OutputFileFactory.builderFor(table, 1, 1).format(FileFormat.PUFFIN).build(), path -> null);
      try (vectors) {
        vectors.delete(file.location(), row, table.spec(), partition(NEW));
      }
      return vectors.result().deleteFiles().get(0);
    }

    DeleteFile equality(String dt, int id) throws IOException {
      var key = table.schema().select("id");
      var equalities = Parquet.writeDeletes(output()).rowSchema(key).withSpec(table.spec()).withPartition(partition(dt))
          .equalityFieldIds(1).createWriterFunc(GenericParquetWriter::create).<Record>buildEqualityWriter();
      try (equalities) {
        equalities.write(GenericRecord.create(key).copy("id", id));
      }
      return equalities.toDeleteFile();
    }

    OutputFile output() {
      return io.newOutputFile(locationProvider().newDataLocation(UUID.randomUUID() + ".parquet"));
    }

    StructLike partition(String dt) {
      return GenericRecord.create(table.spec().partitionType()).copy("dt", dt);
    }

    DataFile file(String dt, int... ids) throws IOException {
      var writer = Parquet.writeData(output()).forTable(table).withPartition(partition(dt))
          .createWriterFunc(GenericParquetWriter::create).<Record>build();
      try (writer) {
        for (int id : ids) {
          writer.write(GenericRecord.create(table.schema()).copy("id", id, "v", ids.length, "dt", dt));
        }
      }
      return writer.toDataFile();
    }

    public void read(View view, String metadata) throws IOException {
      if (metadata.isEmpty()) {
        version = Integer.parseInt(java.nio.file.Files.readString(hint()).trim());
        while (io.local(versionFile(version + 1)).exists()) {
          version++;
        }
        metadata = versionFile(version);
      }
      current = TableMetadataParser.read(io, metadata);
      // Sequence numbers, unlike ids, are the same in every run.
      table.snapshots().forEach(snapshot -> view.add("snapshot " + snapshot.sequenceNumber(), () -> rows(snapshot)));
      table.refs().forEach((name, ref) -> view.put(name, view.get("snapshot " + table.snapshot(ref.snapshotId()).sequenceNumber())));
      view.add("statistics", this::statistics);
    }

    List<String> rows(Snapshot snapshot) throws IOException {
      var rows = new ArrayList<String>();
      try (var records = IcebergGenerics.read(table).useSnapshot(snapshot.snapshotId()).build()) {
        records.forEach(row -> rows.add(row.get(0) + "/" + row.get(1) + "/" + row.get(2)));
      }
      Collections.sort(rows);
      return rows;
    }

    List<String> statistics() throws IOException {
      var found = new ArrayList<String>();
      for (var file : table.statisticsFiles()) {
        try (var reader = Puffin.read(io.newInputFile(file.path())).build()) {
          reader.fileMetadata().blobs().forEach(blob -> found.add(blob.properties().get("ndv")));
        }
      }
      table.partitionStatisticsFiles().forEach(file -> found.add("partitions " + (io.local(file.path()).length() == file.fileSizeInBytes())));
      return found;
    }
  }
}
