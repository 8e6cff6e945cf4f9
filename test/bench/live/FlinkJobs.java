import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Scanner;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.functions.ScalarFunction;

/**
 * Runs streaming jobs side by side. Each line of input has an id, a checkpoint interval and statements of Flink SQL,
 * with tabs between them. Prints "ended ID" after the last statement, and then the cause if one has failed.
 */
public class FlinkJobs {
  /** The SQL function LINE_OF(file, n), with which a job replays a file at the pace of a generated sequence. */
  public static class LineOf extends ScalarFunction {
    private transient List<String> lines;

    public String eval(String file, Long n) throws IOException {
      if (lines == null) lines = Files.readAllLines(Path.of(file));
      return lines.get(n.intValue());
    }
  }

  public static void main(String[] args) {
    for (var input = new Scanner(System.in); input.hasNextLine(); ) {
      String[] job = input.nextLine().split("\t");
      new Thread(() -> System.out.println("ended " + job[0] + " " + failureOf(job))).start();
    }
  }

  private static String failureOf(String[] job) {
    var settings = new Configuration();
    for (String key : new String[] {"rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"}) {
      settings.setString(key, "127.0.0.1");
    }
    settings.setString("rest.bind-port", "0");
    settings.setString("parallelism.default", "1");
    settings.setString("execution.checkpointing.interval", job[1]);
    settings.setString("restart-strategy.type", "none"); // A restart would hide a failed commit.
    settings.setString("heartbeat.timeout", "10 min");
    settings.setString("classloader.check-leaked-classloader", "false"); // S3A's clients outlive a job.
    settings.setString("table.exec.sink.upsert-materialize", "NONE");
    settings.setString("table.dml-sync", "true"); // Otherwise a CALL returns while its job runs.
    try {
      var flink = TableEnvironment.create(settings);
      flink.createTemporarySystemFunction("LINE_OF", LineOf.class);
      for (int i = 2; i < job.length; i++) {
        flink.executeSql(job[i]).await();
      }
      return "";
    } catch (Throwable failure) {
      failure.printStackTrace();
      Throwable cause = failure;
      while (cause.getCause() != null) cause = cause.getCause();
      return cause.toString().replace('\n', ' ');
    }
  }
}
