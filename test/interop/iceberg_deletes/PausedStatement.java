import java.util.concurrent.*;
import org.apache.iceberg.events.Listeners;
import org.apache.iceberg.events.ScanEvent;
import org.apache.spark.sql.SparkSession;

/** Runs one statement in Spark, and holds it once it has chosen the snapshot to read. */
public class PausedStatement {
  private final CompletableFuture<Void> paused = new CompletableFuture<>();
  private final CompletableFuture<Void> resumed = new CompletableFuture<>();
  private FutureTask<Void> running;

  public void begin(SparkSession session, String statement) throws Exception {
    running = new FutureTask<>(() -> {
      SparkSession.setActiveSession(session);
      session.sql(statement).collect();
      return null;
    });
    var thread = new Thread(running);
    // Iceberg calls its listeners on the thread that plans a scan.
    Listeners.register(event -> {
      if (Thread.currentThread() == thread && paused.complete(null)) resumed.join();
    }, ScanEvent.class);
    thread.setDaemon(true);
    thread.start();
    while (!paused.isDone()) {
      if (running.isDone()) throw new IllegalStateException("the statement has planned no scan: " + finish());
      Thread.sleep(10);
    }
  }

  /** Returns why the statement failed, or null. */
  public String finish() throws InterruptedException {
    resumed.complete(null);
    try {
      running.get();
      return null;
    } catch (ExecutionException failure) {
      var causes = new StringBuilder();
      for (var cause = failure.getCause(); cause != null; cause = cause.getCause()) causes.append(cause).append('\n');
      return causes.toString();
    }
  }
}
