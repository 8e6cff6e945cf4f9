import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.apache.iceberg.shaded.org.apache.parquet.hadoop.ParquetFileReader;
import org.apache.iceberg.shaded.org.apache.parquet.io.LocalInputFile;

/** Reads footers that have the VARIANT annotation, which PyArrow refuses. */
public class Footers {
  /** Counts the values that are not null, by column. */
  public Map<String, Long> values(String file) throws Exception {
    Map<String, Long> counts = new HashMap<>();
    try (var reader = ParquetFileReader.open(new LocalInputFile(Path.of(file)))) {
      for (var group : reader.getRowGroups()) {
        for (var chunk : group.getColumns()) {
          long values = chunk.getValueCount() - chunk.getStatistics().getNumNulls();
          counts.merge(chunk.getPath().toDotString(), values, Long::sum);
        }
      }
    }
    return counts;
  }
}
