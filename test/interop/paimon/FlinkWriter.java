import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

/** Runs each line of its input as Flink SQL in a Paimon catalog, and prints the rows. A second argument has more options. */
public class FlinkWriter {
  public static void main(String[] args) throws Exception {
    Configuration settings = new Configuration();
    for (String key : new String[] {"rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"}) {
      settings.setString(key, "127.0.0.1");
    }
    settings.setString("parallelism.default", "1");
    settings.setString("execution.runtime-mode", "batch");
    settings.setString("table.dml-sync", "true");
    TableEnvironment flink = TableEnvironment.create(settings);
    flink.executeSql("CREATE CATALOG lake WITH ('type' = 'paimon', 'warehouse' = '" + args[0] + "'" + (args.length > 1 ? args[1] : "") + ")");
    flink.useCatalog("lake");
    var input = new java.util.Scanner(System.in);
    for (int done = 1; input.hasNextLine(); done++) {
      String statement = input.nextLine();
      var result = flink.executeSql(statement);
      if (statement.startsWith("SELECT") || statement.startsWith("SHOW")) {
        result.collect().forEachRemaining(row -> System.out.println("row " + row));
      }
      System.out.println("done " + done);
    }
    System.exit(0);
  }
}
