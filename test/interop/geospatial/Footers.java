import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import org.apache.iceberg.shaded.org.apache.parquet.format.*;

/** What a Parquet file's footer says about its geospatial columns, field by field as it is stored. */
public class Footers {
  private static FileMetaData read(String location) throws IOException {
    byte[] file = Files.readAllBytes(Path.of(location.replaceFirst("^file:", "")));
    int length = ByteBuffer.wrap(file).order(ByteOrder.LITTLE_ENDIAN).getInt(file.length - 8);
    return Util.readFileMetaData(new ByteArrayInputStream(file, file.length - 8 - length, length));
  }

  private static boolean isGeospatial(SchemaElement element) {
    return element.isSetLogicalType() && (element.logicalType.isSetGEOMETRY() || element.logicalType.isSetGEOGRAPHY());
  }

  private static List<ColumnChunk> chunks(String location) throws IOException {
    var footer = read(location);
    var leaves = footer.schema.stream().filter(SchemaElement::isSetType).toList();
    var chunks = new ArrayList<ColumnChunk>();
    for (var group : footer.row_groups) {
      for (int i = 0; i < leaves.size(); i++) {
        if (isGeospatial(leaves.get(i))) chunks.add(group.columns.get(i));
      }
    }
    return chunks;
  }

  /** A line for each column. */
  public String columns(String location) throws IOException {
    return String.join("\n", read(location).schema.stream().filter(Footers::isGeospatial).map(Object::toString).toList());
  }

  /** Whether a chunk or its pages have a least or a greatest value. */
  public boolean hasByteBounds(String location) throws IOException {
    return chunks(location).stream().anyMatch(chunk -> {
      var s = chunk.meta_data.statistics;
      return chunk.isSetColumn_index_offset() || s.isSetMin() || s.isSetMax() || s.isSetMin_value() || s.isSetMax_value();
    });
  }

  /** A line for each chunk, with its bounding box or "null". */
  public String boxes(String location) throws IOException {
    var statistics = chunks(location).stream().map(chunk -> chunk.meta_data.geospatial_statistics);
    return String.join("\n", statistics.map(s -> String.valueOf(s == null ? null : s.bbox)).toList());
  }
}
