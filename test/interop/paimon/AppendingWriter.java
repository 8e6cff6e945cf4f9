import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.fs.Path;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.table.FileStoreTableFactory;
import org.apache.paimon.table.Table;

/**
 * Appends the ids 0, 1, 2 ... to a table, a commit each, and prints those that Paimon acknowledged.
 * Arguments: the table's folder, and how the rename of a snapshot is held up.
 *
 * <ul>
 *   <li>prompt: not at all. A line of input stops the writer.
 *   <li>slow: by up to 20 ms. A line of input stops the writer.
 *   <li>gated: the first one until a line of input. There is one commit.
 * </ul>
 */
public class AppendingWriter {
  private static final BufferedReader INPUT = new BufferedReader(new InputStreamReader(System.in));

  /** Runs Paimon's own rename, with a pause between its look at the target and its move. */
  private static class PausingFileIO extends LocalFileIO {
    private final String mode;
    private Path renamingTo;
    private boolean gateOpen;

    PausingFileIO(String mode) {
      this.mode = mode;
    }

    @Override
    public boolean rename(Path source, Path target) throws IOException {
      renamingTo = target.getName().startsWith("snapshot-") ? target : null;
      try {
        return super.rename(source, target);
      } finally {
        renamingTo = null;
      }
    }

    @Override
    public File toFile(Path path) {
      File file = super.toFile(path);
      if (!path.equals(renamingTo)) {
        return file;
      }
      return new File(file.getPath()) {
        @Override
        public boolean exists() {
          boolean exists = super.exists();
          pause();
          return exists;
        }
      };
    }

    private void pause() {
      if (mode.equals("slow")) {
        LockSupport.parkNanos(ThreadLocalRandom.current().nextLong(20_000_000));
      } else if (mode.equals("gated") && !gateOpen) {
        gateOpen = true;
        System.out.println("paused");
        try {
          INPUT.readLine();
        } catch (IOException e) {
          throw new UncheckedIOException(e);
        }
      }
    }
  }

  public static void main(String[] args) throws Exception {
    Table table = FileStoreTableFactory.create(new PausingFileIO(args[1]), new Path(args[0]));
    int id = 0;
    do {
      var builder = table.newBatchWriteBuilder();
      try (var write = builder.newWrite(); var commit = builder.newCommit()) {
        write.write(GenericRow.of(id));
        commit.commit(write.prepareCommit());
      }
      System.out.println("acknowledged " + id++);
      Thread.sleep(ThreadLocalRandom.current().nextLong(80));
    } while (!args[1].equals("gated") && !INPUT.ready());
    System.exit(0);
  }
}
