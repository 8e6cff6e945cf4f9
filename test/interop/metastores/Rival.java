import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.sql.Driver;
import java.sql.DriverManager;
import java.util.Arrays;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.parquet.Parquet;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.operation.Lock;
import org.apache.paimon.table.FileStoreTable;

/** Does one thing to a table of either format, in a thread of its own, through the table's catalog. */
public class Rival {
  private final CountDownLatch stop = new CountDownLatch(1);
  private volatile boolean holding;
  private volatile int acknowledged;
  private Thread thread;
  private FutureTask<Object> task;

  /** Appends up to count ids, a commit each, until it is told to finish. */
  public void append(Object table, int first, int count) {
    start(() -> {
      do {
        appendOne(table, first + acknowledged);
      } while (++acknowledged < count && !stop.await((long) (Math.random() * 200), TimeUnit.MILLISECONDS));
      return null;
    });
  }

  /** Holds the lock that the table's commits take, until it is told to finish. */
  public void holdLock(Object table) {
    Callable<Object> hold = () -> {
      holding = true;
      return stop.await(10, TimeUnit.MINUTES);
    };
    start(() -> {
      if (table instanceof FileStoreTable paimon) {
        var catalog = paimon.catalogEnvironment();
        return Lock.fromCatalog(catalog.lockFactory().createLock(catalog.lockContext()), catalog.identifier()).runWithLock(hold);
      }
      var operations = ((HasTableOperations) table).operations();
      var lockObject = operations.getClass().getDeclaredMethod("lockObject", TableMetadata.class);
      lockObject.setAccessible(true);
      var lock = lockObject.invoke(operations, operations.current());
      invoke(lock, "lock");
      hold.call();
      return invoke(lock, "unlock");
    });
  }

  public boolean holding() throws Exception {
    rethrow();
    return holding;
  }

  public int acknowledged() throws Exception {
    rethrow();
    return acknowledged;
  }

  /** Whether it sleeps between two tries for a lock. */
  public boolean waitingForLock() throws Exception {
    rethrow();
    var stack = Arrays.toString(thread.getStackTrace());
    return stack.contains("Thread.sleep") && (stack.contains("CatalogLock.lock(") || stack.contains("MetastoreLock.acquireLock("));
  }

  /** Returns how many commits were acknowledged. */
  public int finish() throws Exception {
    stop.countDown();
    if (task != null) task.get(5, TimeUnit.MINUTES);
    return acknowledged;
  }

  /** DriverManager uses only drivers whose class its caller can see, hence the proxy. */
  public void registerDriver(String jar, String className) throws Exception {
    var loader = new URLClassLoader(new URL[] {Path.of(jar).toUri().toURL()});
    var driver = loader.loadClass(className).getConstructor().newInstance();
    DriverManager.registerDriver((Driver) Proxy.newProxyInstance(
        ClassLoader.getSystemClassLoader(), new Class<?>[] {Driver.class}, (proxy, method, args) -> {
          try {
            return method.invoke(driver, args);
          } catch (InvocationTargetException e) {
            throw e.getCause();
          }
        }));
  }

  /** Runs a statement, and returns its first value, if any. */
  public String sql(String uri, String user, String password, String text) throws Exception {
    try (var connection = DriverManager.getConnection(uri, user, password); var statement = connection.createStatement()) {
      return statement.execute(text) && statement.getResultSet().next() ? statement.getResultSet().getString(1) : null;
    }
  }

  private void start(Callable<Object> work) {
    task = new FutureTask<>(work);
    thread = new Thread(task);
    thread.setDaemon(true);
    thread.start();
  }

  private void rethrow() throws Exception {
    if (task.isDone()) task.get();
  }

  private static Object invoke(Object target, String name) throws Exception {
    var method = target.getClass().getDeclaredMethod(name);
    method.setAccessible(true);
    return method.invoke(target);
  }

  private static void appendOne(Object table, int id) throws Exception {
    if (table instanceof FileStoreTable paimon) {
      var builder = paimon.newBatchWriteBuilder();
      try (var write = builder.newWrite(); var commit = builder.newCommit()) {
        write.write(GenericRow.of(id));
        commit.commit(write.prepareCommit());
      }
      return;
    }
    var iceberg = (org.apache.iceberg.Table) table;
    var file = iceberg.io().newOutputFile(iceberg.locationProvider().newDataLocation(UUID.randomUUID() + ".parquet"));
    var writer = Parquet.writeData(file).forTable(iceberg).createWriterFunc(GenericParquetWriter::create).<Record>build();
    try (writer) {
      writer.write(GenericRecord.create(iceberg.schema()).copy("id", id));
    }
    iceberg.newAppend().appendFile(writer.toDataFile()).commit();
  }
}
