import com.fasterxml.jackson.databind.ObjectMapper;
import java.math.BigDecimal;
import java.net.InetAddress;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import py4j.GatewayServer;
import scala.jdk.javaapi.CollectionConverters;

/** Serves one local Spark to harness/spark.py. The argument is a file with the clients' token. */
public final class SparkGateway {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final DateTimeFormatter MICROS = DateTimeFormatter.ofPattern("uuuu-MM-dd'T'HH:mm:ss.SSSSSS");

  private final Map<String, ClassLoader> loaders = new ConcurrentHashMap<>();
  private final SparkSession root =
      SparkSession.builder()
          .master("local[2]")
          .config("spark.driver.bindAddress", "127.0.0.1")
          .config("spark.driver.host", "127.0.0.1")
          .config("spark.ui.enabled", false)
          .config(
              "spark.sql.extensions",
              "org.apache.paimon.spark.extensions.PaimonSparkSessionExtensions,"
                  + "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions")
          .config("spark.sql.session.timeZone", "UTC")
          .config("spark.sql.datetime.java8API.enabled", true)
          // One task a stage, so that an INSERT writes one file a partition.
          .config("spark.default.parallelism", 1)
          .config("spark.sql.shuffle.partitions", 1)
          // On a few rows, these cost more than they save.
          .config("spark.sql.adaptive.enabled", false)
          .config("spark.sql.codegen.wholeStage", false)
          .config("spark.sql.artifact.isolation.enabled", false)
          .config("spark.broadcast.compress", false)
          .config("spark.shuffle.compress", false)
          .config("spark.sql.ui.retainedExecutions", 1)
          .config("spark.ui.retainedJobs", 10)
          .config("spark.ui.retainedStages", 10)
          .getOrCreate();

  public static void main(String[] args) throws Exception {
    GatewayServer server =
        new GatewayServer.GatewayServerBuilder(new SparkGateway())
            .javaAddress(InetAddress.getByName("127.0.0.1"))
            .javaPort(0)
            .authToken(Files.readString(Path.of(args[0])))
            .build();
    server.start();
    System.out.println("port " + server.getListeningPort());
  }

  /** Returns a session with settings and catalogs of its own, active on the caller's connection. */
  public SparkSession newSession() {
    SparkSession session = root.newSession();
    SparkSession.setActiveSession(session);
    return session;
  }

  /** Returns the statement's rows as JSON, which harness/rows.py decodes. */
  public byte[] sql(SparkSession session, String statement) throws Exception {
    SparkSession.setActiveSession(session);
    return JSON.writeValueAsBytes(encodeAll(session.sql(statement).collectAsList()));
  }

  /** Returns an instance of a class that was compiled into a folder after this JVM started. */
  public Object instantiate(String folder, String className) throws Exception {
    URL[] urls = {Path.of(folder).toUri().toURL()};
    ClassLoader loader = loaders.computeIfAbsent(folder, key -> new URLClassLoader(urls));
    return loader.loadClass(className).getConstructor().newInstance();
  }

  private static List<Object> encodeAll(Iterable<?> values) {
    List<Object> encoded = new ArrayList<>();
    values.forEach(value -> encoded.add(encode(value)));
    return encoded;
  }

  private static Object encode(Object value) {
    if (value instanceof Float || value instanceof Double) {
      return Map.of("float", Double.toString(((Number) value).doubleValue()));
    } else if (value instanceof BigDecimal decimal) {
      return Map.of("decimal", decimal.toPlainString());
    } else if (value == null || value instanceof Number || value instanceof Boolean) {
      return value;
    } else if (value instanceof byte[] bytes) {
      return Map.of("bytes", HexFormat.of().formatHex(bytes));
    } else if (value instanceof Instant instant) {
      return MICROS.format(instant.atOffset(ZoneOffset.UTC)) + "Z";
    } else if (value instanceof LocalDateTime local) {
      return MICROS.format(local);
    } else if (value instanceof Row row) {
      return encode(row.toSeq());
    } else if (value instanceof scala.collection.Map<?, ?> map) {
      List<Object> entries = new ArrayList<>();
      map.foreach(entry -> entries.add(Arrays.asList(encode(entry._1()), encode(entry._2()))));
      return Map.of("map", entries);
    } else if (value instanceof scala.collection.Iterable<?> list) {
      return encodeAll(CollectionConverters.asJava(list));
    }
    return value.toString(); // Strings, dates, intervals and variants.
  }
}
