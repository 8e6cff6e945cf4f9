import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.*;
import org.apache.paimon.data.*;
import org.apache.paimon.fs.Path;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.schema.*;
import org.apache.paimon.table.*;
import org.apache.paimon.types.*;

/** Writes and reads a Paimon table with geospatial columns, which Spark 4.0 lacks. */
public class PaimonShapes {
  private static FileStoreTable open(String folder) {
    return FileStoreTableFactory.create(LocalFileIO.create(), new Path(folder));
  }

  public void create(String folder, Map<String, String> options) throws Exception {
    Schema schema = Schema.newBuilder()
        .column("id", DataTypes.INT())
        .column("shape", DataTypes.GEOMETRY())
        .column("place", DataTypes.GEOGRAPHY("It's a (local, odd) CRS", EdgeAlgorithm.VINCENTY))
        .column("stops", DataTypes.ARRAY(DataTypes.GEOMETRY("srid:3857")))
        .options(new HashMap<>(options)).option("write-only", "true").build();
    new FileSystemSchemaManager(LocalFileIO.create(), new Path(folder)).createTable(schema);
  }

  private static byte[] point(double x, double y) {
    return ByteBuffer.allocate(21).order(ByteOrder.LITTLE_ENDIAN).put((byte) 1).putInt(1).putDouble(x).putDouble(y).array();
  }

  /** Commits ten rows, from an id on. */
  public void write(String folder, int first) throws Exception {
    var builder = open(folder).newBatchWriteBuilder();
    try (var write = builder.newWrite(); var commit = builder.newCommit()) {
      for (int id = first; id < first + 10; id++) {
        var stops = new GenericArray(new Object[] {point(id, 0), null});
        write.write(GenericRow.of(id, id % 4 == 0 ? null : point(first, id), point(-id, first), id % 3 == 0 ? null : stops));
      }
      commit.commit(write.prepareCommit());
    }
  }

  /** Has Java merge all files of a table with a primary key. */
  public void compact(String folder) throws Exception {
    var builder = open(folder).copy(Map.of("write-only", "false")).newBatchWriteBuilder();
    try (var write = builder.newWrite(); var commit = builder.newCommit()) {
      write.compact(BinaryRow.EMPTY_ROW, 0, true);
      commit.commit(write.prepareCommit());
    }
  }

  /** The rows as sorted lines. With a column's position, only those from files in which it may be null. */
  public String read(String folder, Integer nullIn) throws Exception {
    var table = open(folder);
    var builder = table.newReadBuilder();
    if (nullIn != null) builder.withFilter(new org.apache.paimon.predicate.PredicateBuilder(table.rowType()).isNull(nullIn));
    var hex = HexFormat.of();
    var lines = new ArrayList<String>();
    builder.newRead().createReader(builder.newScan().plan()).forEachRemaining(row -> lines.add(String.join(" ",
        "" + row.getInt(0), row.isNullAt(1) ? "-" : hex.formatHex(row.getBinary(1)), hex.formatHex(row.getBinary(2)),
        row.isNullAt(3) ? "-" : hex.formatHex(row.getArray(3).getBinary(0)) + row.getArray(3).isNullAt(1))));
    Collections.sort(lines);
    return String.join("\n", lines);
  }

  public List<String> files(String folder) {
    var paths = new ArrayList<String>();
    for (var split : open(folder).newSnapshotReader().read().dataSplits()) {
      split.dataFiles().forEach(file -> paths.add(split.bucketPath() + "/" + file.fileName()));
    }
    return paths;
  }

  /** The first file's null counts, and whether it has a bound of a geospatial column. */
  public String statistics(String folder) {
    var stats = open(folder).store().newScan().plan().files().get(0).file().valueStats();
    boolean hasBounds = false;
    for (int i = 1; i <= 2; i++) hasBounds |= !stats.minValues().isNullAt(i) || !stats.maxValues().isNullAt(i);
    return stats.nullCounts().getLong(1) + " " + stats.nullCounts().getLong(2) + " " + hasBounds;
  }
}
