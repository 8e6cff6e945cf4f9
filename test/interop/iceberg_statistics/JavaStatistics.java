import java.io.IOException;
import java.util.*;
import org.apache.datasketches.common.Family;
import org.apache.datasketches.memory.Memory;
import org.apache.datasketches.theta.CompactSketch;
import org.apache.datasketches.theta.SetOperation;
import org.apache.datasketches.theta.UpdateSketch;
import org.apache.iceberg.*;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.InternalRecordWrapper;
import org.apache.iceberg.puffin.Puffin;
import org.apache.iceberg.types.Conversions;
import org.apache.iceberg.util.ByteBuffers;

/** Reads a table's statistics, and computes them again, with Iceberg and DataSketches. */
public class JavaStatistics {
  /**
   * For each sketch of the current snapshot: its ndv property, its estimate, the estimate of a sketch that Java
   * builds from the rows, and that of their union with so many further values.
   */
  public Map<String, List<Long>> sketches(Table table, int further) throws IOException {
    var snapshot = table.currentSnapshot();
    var file = table.statisticsFiles().stream().filter(f -> f.snapshotId() == snapshot.snapshotId()).findAny().get();
    var found = new TreeMap<String, List<Long>>();
    var input = Puffin.read(table.io().newInputFile(file.path()));
    try (var reader = input.withFileSize(file.fileSizeInBytes()).withFooterSize(file.fileFooterSizeInBytes()).build()) {
      var blobs = reader.fileMetadata().blobs();
      if (!GenericBlobMetadata.from(blobs).equals(file.blobMetadata())) {
        throw new IllegalStateException("the table's metadata differs from the file's footer");
      }
      for (var blob : reader.readAll(blobs)) {
        if (blob.first().sequenceNumber() != snapshot.sequenceNumber()) {
          throw new IllegalStateException("a blob has another sequence number than its snapshot");
        }
        var name = table.schema().findColumnName(blob.first().inputFields().get(0));
        var stored = CompactSketch.wrap(Memory.wrap(ByteBuffers.toByteArray(blob.second())));
        var own = sketch(table, name);
        var trimmed = SetOperation.builder().buildUnion().union(own, own);
        for (int i = 0; i < further; i++) own.update("further " + i);
        var union = SetOperation.builder().buildUnion().union(stored, own);
        var ndv = Long.parseLong(blob.first().properties().get("ndv"));
        found.put(name, List.of(ndv, (long) stored.getEstimate(), (long) trimmed.getEstimate(), (long) union.getEstimate()));
      }
    }
    return found;
  }

  private static UpdateSketch sketch(Table table, String column) throws IOException {
    var sketch = UpdateSketch.builder().setFamily(Family.QUICKSELECT).build();
    var wrapper = new InternalRecordWrapper(table.schema().asStruct());
    var field = table.schema().findField(column);
    var accessor = table.schema().accessorForField(field.fieldId());
    try (var rows = IcebergGenerics.read(table).build()) {
      for (var row : rows) {
        var value = accessor.get(wrapper.wrap(row));
        if (value != null) sketch.update(ByteBuffers.toByteArray(Conversions.toByteBuffer(field.type(), value)));
      }
    }
    return sketch;
  }

  /** The rows of the current snapshot's partition statistics, in their order. */
  public List<String> partitions(Table table) throws IOException {
    table.refresh();
    var lines = new ArrayList<String>();
    var type = Partitioning.partitionType(table);
    try (var rows = table.newPartitionStatisticsScan().scan()) {
      for (var row : rows) {
        var cells = new ArrayList<Object>();
        for (int i = 0; i < type.fields().size(); i++) {
          var value = row.partition().get(i, Object.class);
          cells.add(value instanceof java.nio.ByteBuffer bytes ? HexFormat.of().formatHex(ByteBuffers.toByteArray(bytes)) : value);
        }
        for (int i = 1; i < row.size(); i++) cells.add(row.get(i, Object.class));
        lines.add(cells.toString());
      }
    }
    return lines;
  }

  /** Has Java publish the current snapshot's partition statistics anew, from an ancestor's or from nothing. */
  public List<String> recompute(Table table, boolean incremental) throws IOException {
    table.refresh();
    var update = table.updatePartitionStatistics();
    for (var file : table.partitionStatisticsFiles()) {
      if (!incremental || file.snapshotId() == table.currentSnapshot().snapshotId()) update.removePartitionStatistics(file.snapshotId());
    }
    update.commit();
    table.refresh();
    table.updatePartitionStatistics().setPartitionStatistics(PartitionStatsHandler.computeAndWriteStatsFile(table)).commit();
    return partitions(table);
  }

  /** What Java would compute from nothing; the table keeps its files. */
  public List<String> fromScratch(Table table) throws IOException {
    table.refresh();
    var kept = List.copyOf(table.partitionStatisticsFiles());
    var lines = recompute(table, false);
    var update = table.updatePartitionStatistics();
    kept.forEach(update::setPartitionStatistics);
    update.commit();
    return lines;
  }
}
