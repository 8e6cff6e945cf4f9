import java.time.Duration;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

/**
 * Streams the numbers 1 to N into a Paimon table, with checkpoints that outlive the process.
 * Arguments: the warehouse, N, a folder for checkpoints, and optionally one to restore from.
 */
public class FlinkCounter {
  public static void main(String[] args) throws Exception {
    Configuration settings = new Configuration();
    for (String key : new String[] {"rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"}) {
      settings.setString(key, "127.0.0.1");
    }
    settings.setString("parallelism.default", "1");
    settings.setString("heartbeat.timeout", Duration.ofMinutes(10).toMillis() + " ms");
    settings.setString("execution.checkpointing.interval", "500 ms");
    settings.setString("execution.checkpointing.dir", "file://" + args[2]);
    settings.setString("execution.checkpointing.num-retained", "1000");
    settings.setString("execution.checkpointing.externalized-checkpoint-retention", "RETAIN_ON_CANCELLATION");
    // Paimon's sink fails once on purpose if it had to commit what a checkpoint held.
    settings.setString("restart-strategy.type", "fixed-delay");
    settings.setString("restart-strategy.fixed-delay.attempts", "1");
    if (args.length > 3) {
      settings.setString("execution.state-recovery.path", "file://" + args[3]);
    }
    TableEnvironment flink = TableEnvironment.create(settings);
    flink.executeSql("CREATE CATALOG lake WITH ('type' = 'paimon', 'warehouse' = '" + args[0] + "')");
    flink.executeSql("CREATE TEMPORARY TABLE numbers (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '100',"
        + " 'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '" + args[1] + "')");
    flink.executeSql("INSERT INTO lake.db.t SELECT n, n, 0 FROM numbers").await();
    System.exit(0);
  }
}
