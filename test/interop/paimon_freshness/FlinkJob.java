import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.types.Row;

/**
 * Runs statements of Flink SQL as a streaming job that may not restart, so that any failure ends the program.
 * Arguments: the checkpoint interval, and the statements. A SELECT prints "change KIND FIELD..." for each record.
 */
public class FlinkJob {
  public static void main(String[] args) {
    try {
      run(args);
    } catch (Throwable failure) {
      failure.printStackTrace();
      System.exit(1);
    }
    System.exit(0);
  }

  private static void run(String[] args) throws Exception {
    var settings = new Configuration();
    for (String key : new String[] {"rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"}) {
      settings.setString(key, "127.0.0.1");
    }
    settings.setString("rest.bind-port", "0");
    settings.setString("parallelism.default", "1");
    settings.setString("restart-strategy.type", "none");
    settings.setString("heartbeat.timeout", "10 min");
    settings.setString("execution.checkpointing.interval", args[0]);
    settings.setString("table.exec.sink.upsert-materialize", "NONE");
    var flink = StreamTableEnvironment.create(StreamExecutionEnvironment.getExecutionEnvironment(settings));
    for (int i = 1; i < args.length; i++) {
      if (!args[i].startsWith("SELECT")) {
        flink.executeSql(args[i]).await();
        continue;
      }
      flink.toChangelogStream(flink.sqlQuery(args[i]), Schema.derived(), ChangelogMode.all())
          .executeAndCollect()
          .forEachRemaining(FlinkJob::print);
    }
  }

  private static void print(Row row) {
    var line = new StringBuilder("change ").append(row.getKind().shortString());
    for (int i = 0; i < row.getArity(); i++) {
      line.append(' ').append(row.getField(i));
    }
    System.out.println(line);
  }
}
