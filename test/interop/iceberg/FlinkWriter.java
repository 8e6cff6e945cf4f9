import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

/** Runs each argument as a statement of Flink SQL, or as SET KEY=VALUE, and prints the rows of queries. */
public class FlinkWriter {
  public static void main(String[] statements) throws Exception {
    var conf = new Configuration();
    for (var key : new String[] {"rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"}) conf.setString(key, "127.0.0.1");
    conf.setString("rest.bind-port", "0");
    conf.setString("parallelism.default", "1");
    conf.setString("execution.checkpointing.interval", "200ms");
    conf.setString("restart-strategy.type", "none");
    var flink = TableEnvironment.create(conf);
    for (var statement : statements) {
      if (statement.startsWith("SET ")) {
        var setting = statement.substring(4).split("=", 2);
        flink.getConfig().set(setting[0], setting[1]);
        continue;
      }
      var result = flink.executeSql(statement);
      if (statement.startsWith("SELECT")) result.collect().forEachRemaining(row -> System.out.println("row " + row.getField(0)));
      else result.await();
    }
    System.exit(0);
  }
}
