import java.time.Duration;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

/**
 * Streams the numbers 1 to N into a Paimon table of sums by n % 100, and fails on any restart.
 * Arguments: the warehouse, and N.
 */
public class FlinkUpserter {
  public static void main(String[] args) throws Exception {
    Configuration settings = new Configuration();
    for (String key : new String[] {"rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"}) {
      settings.setString(key, "127.0.0.1");
    }
    settings.setString("parallelism.default", "1");
    settings.setString("restart-strategy.type", "none");
    settings.setString("heartbeat.timeout", Duration.ofMinutes(10).toMillis() + " ms");
    settings.setString("execution.checkpointing.interval", "300 ms");
    settings.setString("table.exec.sink.upsert-materialize", "NONE");
    TableEnvironment flink = TableEnvironment.create(settings);
    flink.executeSql("CREATE CATALOG lake WITH ('type' = 'paimon', 'warehouse' = '" + args[0] + "')");
    flink.executeSql("CREATE TEMPORARY TABLE numbers (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '500',"
        + " 'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '" + args[1] + "')");
    flink.executeSql("INSERT INTO lake.db.t SELECT n % 100, CAST(n AS BIGINT), 1, n FROM numbers").await();
    System.exit(0);
  }
}
