import java.util.*;
import java.util.concurrent.*;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.fs.Path;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.FileStoreTableFactory;
import org.apache.paimon.table.sink.*;

/**
 * Two streams that update one table of (id, fast, fast_value, slow, slow_value). Each numbers its
 * own records, so those of the slow one fall ever further behind.
 */
public class TwoWriters {
  private final List<Stream> streams = new ArrayList<>();
  private final Random random = new Random(1);
  private volatile boolean stopping;
  private Future<?> running;

  private class Stream {
    final StreamTableWrite write;
    final StreamTableCommit commit;
    final int column, rows;
    int checkpoint;

    Stream(FileStoreTable table, int column, int rows) {
      var builder = table.newStreamWriteBuilder();
      this.write = builder.newWrite();
      this.commit = builder.newCommit();
      this.column = column;
      this.rows = rows;
    }

    void checkpoint() throws Exception {
      checkpoint++;
      // The fast one gets a lead, since Java's reader orders equal sequence numbers by chance.
      int lead = column == 1 && checkpoint == 1 ? 20_000 : 0;
      for (int i = 0; i < lead + rows; i++) {
        // The keys drift, so that each merge meets some that only the old run has had.
        GenericRow row = GenericRow.of(10 * checkpoint + random.nextInt(40), null, null, null, null);
        row.setField(column, checkpoint);
        row.setField(column + 1, random.nextInt());
        write.write(row);
      }
      commit.commit(checkpoint, write.prepareCommit(true, checkpoint));
    }
  }

  public void open(String folder) {
    FileStoreTable table = FileStoreTableFactory.create(LocalFileIO.create(), new Path(folder));
    streams.add(new Stream(table, 3, 20));
    streams.add(new Stream(table, 1, 60));
  }

  public void checkpoint() throws Exception {
    for (Stream stream : streams) {
      stream.checkpoint();
    }
  }

  /** Goes on in the background. */
  public void start(int pauseMillis) {
    FutureTask<Void> task = new FutureTask<>(() -> {
      while (!stopping) {
        checkpoint();
        Thread.sleep(pauseMillis);
      }
      return null;
    });
    running = task;
    new Thread(task).start();
  }

  public void close() throws Exception {
    stopping = true;
    if (running != null) {
      running.get();
    }
    for (Stream stream : streams) {
      stream.write.close();
      stream.commit.close();
    }
  }
}
