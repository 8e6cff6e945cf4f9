import java.util.List;
import org.apache.paimon.data.BinaryString;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.io.DataFileMeta;
import org.apache.paimon.table.Table;
import org.apache.paimon.table.sink.BatchTableCommit;
import org.apache.paimon.table.sink.BatchTableWrite;
import org.apache.paimon.table.sink.BatchWriteBuilder;
import org.apache.paimon.table.sink.CommitMessage;
import org.apache.paimon.table.sink.CommitMessageImpl;

/** Writes to a table of (id INT, v INT, s STRING, p INT) without Spark. */
public class RangeWriter {
    public void append(Table table, int from, int to, int partition) throws Exception {
        BatchWriteBuilder builder = table.newBatchWriteBuilder();
        try (BatchTableWrite write = builder.newWrite();
                BatchTableCommit commit = builder.newCommit()) {
            for (int id = from; id < to; id++) {
                String text = Long.toHexString(id * 0x9E3779B97F4A7C15L);
                write.write(GenericRow.of(id, id * 10, BinaryString.fromString(text), partition));
            }
            commit.commit(write.prepareCommit());
        }
    }

    /** Writes, and does not commit, one value of v for a whole row range of an unpartitioned table. */
    public List<CommitMessage> prepareUpdate(Table table, long firstRowId, int rows, int value) throws Exception {
        try (BatchTableWrite write = table.newBatchWriteBuilder().newWrite()) {
            write.withWriteType(table.rowType().project("v"));
            for (int row = 0; row < rows; row++) {
                write.write(GenericRow.of(value));
            }
            List<CommitMessage> messages = write.prepareCommit();
            List<DataFileMeta> files = ((CommitMessageImpl) messages.get(0)).newFilesIncrement().newFiles();
            files.replaceAll(file -> file.assignFirstRowId(firstRowId));
            return messages;
        }
    }

    /** Commits with the checks that MERGE INTO asks for. */
    public void commitUpdate(Table table, List<CommitMessage> messages, long plannedOn) throws Exception {
        try (BatchTableCommit commit = table.newBatchWriteBuilder().newCommit()) {
            commit.commit(List.of(((CommitMessageImpl) messages.get(0)).withCheckFromSnapshot(plannedOn)));
        }
    }
}
