import java.io.*;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.parquet.Parquet;

/**
 * Appends the ids 0, 1, ... to db.t, one a commit, until its input is closed, and prints each acknowledged one.
 * Arguments: the catalog's name, a mode, and the catalog's properties as key=value.
 * The mode `slow` delays each publishing rename; `held` appends once, and holds its first rename until a line comes.
 */
public class Appender {
  private static final BufferedReader INPUT = new BufferedReader(new InputStreamReader(System.in));
  private static volatile String mode;
  private static volatile boolean stop;

  /** Stalls between Iceberg's check that a version is free and the rename, as a pause of the JVM would. */
  public static class Stalling extends LocalFileSystem {
    @Override
    public boolean rename(Path from, Path to) throws IOException {
      if (to.getName().endsWith(".metadata.json") && mode.equals("held")) {
        mode = "released";
        System.out.println("holding " + to.getName());
        INPUT.readLine();
      } else if (to.getName().endsWith(".metadata.json") && mode.equals("slow")) {
        java.util.concurrent.locks.LockSupport.parkNanos(new Random().nextInt(20_000_000));
      }
      return super.rename(from, to);
    }
  }

  public static void main(String[] args) throws Exception {
    mode = args[1];
    var properties = new HashMap<String, String>();
    for (var pair : Arrays.copyOfRange(args, 2, args.length)) properties.put(pair.split("=", 2)[0], pair.split("=", 2)[1]);
    var conf = new Configuration();
    conf.set("fs.file.impl", Stalling.class.getName());
    var table = CatalogUtil.buildIcebergCatalog(args[0], properties, conf).loadTable(TableIdentifier.of("db", "t"));
    stop = mode.equals("held");
    if (!stop) new Thread(() -> stop = INPUT.lines().count() >= 0).start();
    int id = 0;
    do {
      var file = table.io().newOutputFile(table.locationProvider().newDataLocation(UUID.randomUUID() + ".parquet"));
      var writer = Parquet.writeData(file).forTable(table).createWriterFunc(GenericParquetWriter::create).<Record>build();
      try (writer) {
        writer.write(GenericRecord.create(table.schema()).copy("id", id));
      }
      table.newAppend().appendFile(writer.toDataFile()).commit();
      System.out.println("acknowledged " + id++);
    } while (!stop);
    System.exit(0);
  }
}
