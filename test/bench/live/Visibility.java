import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.paimon.Snapshot;
import org.apache.paimon.manifest.FileKind;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.source.ScanMode;

/** Reads from a table's snapshots when the rows of each commit left level 0, and so became visible. */
public class Visibility {
  /** Gives "COMMITTED VISIBLE" in milliseconds for each commit, oldest first. VISIBLE is 0 if some rows are not. */
  public String delays(FileStoreTable table) throws Exception {
    Map<String, Long> committedAt = new HashMap<>(); // Of the files at level 0.
    Map<Long, Long> visibleAt = new TreeMap<>();
    for (var snapshots = table.snapshotManager().snapshots(); snapshots.hasNext(); ) {
      Snapshot snapshot = snapshots.next();
      for (var entry : table.store().newScan().withSnapshot(snapshot).withKind(ScanMode.DELTA).plan().files()) {
        if (entry.level() > 0) {
          continue;
        }
        if (entry.kind() == FileKind.ADD) {
          committedAt.put(entry.fileName(), snapshot.timeMillis());
        } else {
          visibleAt.put(committedAt.remove(entry.fileName()), snapshot.timeMillis());
        }
      }
    }
    committedAt.values().forEach(committed -> visibleAt.put(committed, 0L));
    List<String> lines = new ArrayList<>();
    visibleAt.forEach((committed, visible) -> lines.add(committed + " " + visible));
    return String.join("\n", lines);
  }
}
