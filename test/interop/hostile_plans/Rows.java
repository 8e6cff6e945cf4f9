import java.util.*;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.paimon.table.Table;
import org.apache.paimon.table.source.DataSplit;
import org.apache.paimon.utils.InternalRowUtils;

/** Prints a table's rows as the format's own Java reader gives them, a line for each. */
public class Rows {
  /** Sorted, or with ordered in the order in which each bucket is read. */
  public String paimon(Table table, boolean ordered) throws Exception {
    var builder = table.newReadBuilder();
    var buckets = new TreeMap<String, List<String>>();
    for (var split : builder.newScan().plan().splits()) {
      var rows = buckets.computeIfAbsent(ordered ? ((DataSplit) split).bucketPath() : "", key -> new ArrayList<>());
      try (var reader = builder.newRead().createReader(split)) {
        reader.forEachRemaining(row -> {
          var values = new ArrayList<>();
          for (int i = 0; i < row.getFieldCount(); i++) values.add(InternalRowUtils.get(row, i, table.rowType().getTypeAt(i)));
          rows.add(values.toString());
        });
      }
    }
    var all = buckets.values().stream().flatMap(List::stream);
    return String.join("\n", (ordered ? all : all.sorted()).toList());
  }

  public String iceberg(org.apache.iceberg.Table table) throws Exception {
    table.refresh();
    var rows = new ArrayList<String>();
    try (var reader = IcebergGenerics.read(table).build()) {
      // A row of a file with deletes comes with its position as well.
      reader.forEach(row -> rows.add(table.schema().columns().stream().map(column -> row.getField(column.name())).toList().toString()));
    }
    Collections.sort(rows);
    return String.join("\n", rows);
  }
}
