import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.table.Table;
import org.apache.paimon.table.sink.*;

public class Appender {
    /** Commits the numbers from first on, one at a time, in a thread of its own. */
    public CompletableFuture<Void> start(Table table, int first, int count) {
        return CompletableFuture.runAsync(() -> {
            for (int id = first; id < first + count; id++) {
                BatchWriteBuilder builder = table.newBatchWriteBuilder();
                try (BatchTableWrite write = builder.newWrite(); BatchTableCommit commit = builder.newCommit()) {
                    write.write(GenericRow.of(id));
                    List<CommitMessage> messages = write.prepareCommit();
                    commit.commit(messages);
                } catch (Exception e) {
                    throw new IllegalStateException(e);
                }
            }
        }, task -> new Thread(task).start());
    }
}
