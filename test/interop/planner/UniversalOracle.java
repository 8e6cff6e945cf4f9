import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.paimon.compact.CompactUnit;
import org.apache.paimon.io.DataFileMeta;
import org.apache.paimon.mergetree.LevelSortedRun;
import org.apache.paimon.mergetree.SortedRun;
import org.apache.paimon.mergetree.compact.CompactStrategy;
import org.apache.paimon.mergetree.compact.EarlyFullCompaction;
import org.apache.paimon.mergetree.compact.ForceUpLevel0Compaction;
import org.apache.paimon.mergetree.compact.UniversalCompaction;

/** Runs Paimon's own picker until it rests. Each line in is a case, and each line out "RUNS LEVEL". */
public class UniversalOracle {
    public String settle(String cases) {
        StringBuilder answers = new StringBuilder();
        for (String line : cases.split("\n")) {
            answers.append(settle(line.split(" "))).append('\n');
        }
        return answers.toString();
    }

    /** The words are trigger, size ratio, amplification, force-up, total and incremental size, then LEVEL:SIZE... */
    private static String settle(String[] words) {
        UniversalCompaction universal = new UniversalCompaction(
                Integer.parseInt(words[2]), Integer.parseInt(words[1]), Integer.parseInt(words[0]),
                new EarlyFullCompaction(null, optional(words[4]), optional(words[5])), null);
        CompactStrategy strategy = Boolean.parseBoolean(words[3]) ? new ForceUpLevel0Compaction(universal, null) : universal;
        List<LevelSortedRun> runs = new ArrayList<>();
        for (int i = 6; i < words.length; i++) {
            String[] parts = words[i].split(":");
            runs.add(run(Integer.parseInt(parts[0]), Long.parseLong(parts[1])));
        }
        int taken = 0;
        int level = 0;
        for (Optional<CompactUnit> unit; (unit = strategy.pick(6, runs)).isPresent(); ) {
            List<DataFileMeta> files = unit.get().files();
            taken += taken == 0 ? files.size() : files.size() - 1;
            level = unit.get().outputLevel();
            runs.subList(0, files.size()).clear();
            runs.add(0, run(level, files.stream().mapToLong(DataFileMeta::fileSize).sum()));
        }
        return taken + " " + level;
    }

    private static Long optional(String word) {
        return word.equals("None") ? null : Long.valueOf(word);
    }

    /** The picker asks a file only for its size. */
    private static LevelSortedRun run(int level, long size) {
        DataFileMeta file = (DataFileMeta) java.lang.reflect.Proxy.newProxyInstance(
                DataFileMeta.class.getClassLoader(),
                new Class<?>[] {DataFileMeta.class},
                (proxy, method, args) -> method.getName().equals("fileSize") ? size : null);
        return new LevelSortedRun(level, SortedRun.fromSingle(file));
    }
}
