import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.table.FileStoreTable;

/** Writes to a table of (id INT, p STRING, v INT), and counts its files, through Paimon's own API. */
public class PaimonTotals {
  private int nextId;
  private volatile boolean stop;
  private CompletableFuture<Void> writer;

  /** Makes commits of new ids in random partitions, of which one is null if nulls is set. */
  public void append(FileStoreTable table, long seed, int commits, boolean nulls) throws Exception {
    var random = new Random(seed);
    for (int i = 0; i < commits; i++) {
      var builder = table.newBatchWriteBuilder();
      try (var write = builder.newWrite(); var commit = builder.newCommit()) {
        for (int rows = 2 + random.nextInt(5); rows > 0; rows--) {
          int p = random.nextInt(3);
          write.write(GenericRow.of(nextId++, p == 2 && nulls ? null : BinaryString.fromString("p" + p), i));
        }
        commit.commit(write.prepareCommit());
      }
    }
  }

  public void startWriting(FileStoreTable table) {
    writer = CompletableFuture.runAsync(() -> {
      try {
        for (long seed = 0; !stop; seed++) append(table, seed, 1, false);
      } catch (Exception e) {
        throw new IllegalStateException(e);
      }
    });
  }

  /** Returns how many ids were committed. */
  public int stopWriting() {
    stop = true;
    writer.join();
    return nextId;
  }

  /** For each snapshot, a line of its id and the number and size of the files that a full scan finds. */
  public List<String> scanEverySnapshot(FileStoreTable table) {
    var lines = new ArrayList<String>();
    var snapshots = table.snapshotManager();
    for (long id = snapshots.earliestSnapshotId(); id <= snapshots.latestSnapshotId(); id++) {
      var files = table.store().newScan().withSnapshot(id).plan().files();
      lines.add(id + " " + files.size() + " " + files.stream().mapToLong(entry -> entry.file().fileSize()).sum());
    }
    return lines;
  }
}
