import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.*;
import org.apache.paimon.data.*;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.fs.Path;
import org.apache.paimon.shade.org.apache.parquet.format.*;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.source.DataSplit;
import org.apache.paimon.types.RowKind;

/** Fills a table of (region, id, version, amount, note), changes it, and tells where its files keep their pages. */
public class LargeBucket {
  /** Region and id ascend together, so the rows have one order whichever of them is the key. */
  private static GenericRow row(RowKind kind, long id, int version, long regionIds) {
    long mixed = (id + version) * 0x9E3779B97F4A7C15L;
    BinaryString region = BinaryString.fromString("region-" + id / regionIds);
    BinaryString note = BinaryString.fromString("note " + Long.toHexString(mixed >>> 16));
    return GenericRow.ofKind(kind, region, id, version, id % 1000 + version, note);
  }

  /** Writes the even ids below twice `rows`, and compacts them to the top level. */
  public void fill(FileStoreTable table, String scratchFolder, long rows, long regionIds) throws Exception {
    var builder = table.copy(Map.of("write-only", "false")).newBatchWriteBuilder();
    try (var scratch = IOManager.create(scratchFolder); var write = builder.newWrite(); var commit = builder.newCommit()) {
      write.withIOManager(scratch);
      for (long n = 0; n < rows; n++) {
        write.write(row(RowKind.INSERT, 2 * n, 0, regionIds));
      }
      write.compact(BinaryRow.EMPTY_ROW, 0, true);
      commit.commit(write.prepareCommit());
    }
  }

  /** Makes one commit to level 0. */
  public void change(FileStoreTable table, String scratchFolder, List<Number> upserts, List<Number> deletes, int version, long regionIds)
      throws Exception {
    var builder = table.newBatchWriteBuilder();
    try (var scratch = IOManager.create(scratchFolder); var write = builder.newWrite(); var commit = builder.newCommit()) {
      write.withIOManager(scratch);
      for (Number id : upserts) {
        write.write(row(RowKind.INSERT, id.longValue(), version, regionIds));
      }
      for (Number id : deletes) {
        write.write(row(RowKind.DELETE, id.longValue(), version, regionIds));
      }
      commit.commit(write.prepareCommit());
    }
  }

  private static boolean isIntact(InternalRow row, long regionIds) {
    GenericRow wanted = row(row.getRowKind(), row.getLong(1), row.getInt(2), regionIds);
    return row.getString(0).equals(wanted.getString(0)) && row.getLong(3) == wanted.getLong(3) && row.getString(4).equals(wanted.getString(4));
  }

  /** Returns lines of "kind id version" for the changelog after a snapshot, once each row's other columns are checked. */
  public String changelog(FileStoreTable table, long after, long regionIds) throws Exception {
    String between = after + "," + table.snapshotManager().latestSnapshotId();
    var builder = table.copy(Map.of("incremental-between", between, "incremental-between-scan-mode", "changelog")).newReadBuilder();
    StringBuilder lines = new StringBuilder();
    builder.newRead().createReader(builder.newScan().plan()).forEachRemaining(row -> lines.append(
        (isIntact(row, regionIds) ? row.getRowKind().shortString() : "garbled") + " " + row.getLong(1) + " " + row.getInt(2) + "\n"));
    return lines.toString();
  }

  /** Returns lines of "id version" for the rows that are not as `fill` left them: -1 if gone, -2 if repeated or garbled. */
  public String differences(FileStoreTable table, long rows, long regionIds) throws Exception {
    var builder = table.newReadBuilder();
    BitSet seen = new BitSet();
    StringBuilder lines = new StringBuilder();
    builder.newRead().createReader(builder.newScan().plan()).forEachRemaining(row -> {
      int id = (int) row.getLong(1);
      int version = seen.get(id) || !isIntact(row, regionIds) ? -2 : row.getInt(2);
      seen.set(id);
      if (version != 0) {
        lines.append(id + " " + version + "\n");
      }
    });
    for (int id = 0; id < 2 * rows; id += 2) {
      if (!seen.get(id)) {
        lines.append(id + " -1\n");
      }
    }
    return lines.toString();
  }

  /**
   * Returns a line for each page of the live files: "file size column start end firstRow endRow low high". A dictionary
   * page has the rows of its row group. The bounds are the column index's for ids and for the numbers of regions,
   * and otherwise 0 to -1.
   */
  public String pages(FileStoreTable table) throws Exception {
    StringBuilder lines = new StringBuilder();
    for (DataSplit split : table.newSnapshotReader().read().dataSplits()) {
      for (var file : split.dataFiles()) {
        try (var in = table.fileIO().newInputStream(new Path(split.bucketPath(), file.fileName()))) {
          in.seek(file.fileSize() - 8);
          in.seek(file.fileSize() - 8 - Integer.reverseBytes(new java.io.DataInputStream(in).readInt()));
          long groupStart = 0;
          for (RowGroup group : Util.readFileMetaData(in).row_groups) {
            for (ColumnChunk chunk : group.columns) {
              in.seek(chunk.offset_index_offset);
              List<PageLocation> pages = Util.readOffsetIndex(in).page_locations;
              in.seek(chunk.column_index_offset);
              ColumnIndex index = Util.readColumnIndex(in);
              String column = chunk.meta_data.path_in_schema.get(0);
              String name = file.fileName() + " " + file.fileSize() + " " + column;
              if (chunk.meta_data.isSetDictionary_page_offset()) {
                long start = chunk.meta_data.dictionary_page_offset;
                lines.append(line(name, start, pages.get(0).offset, groupStart, groupStart + group.num_rows, 0, -1));
              }
              for (int i = 0; i < pages.size(); i++) {
                PageLocation page = pages.get(i);
                long endRow = i + 1 < pages.size() ? pages.get(i + 1).first_row_index : group.num_rows;
                long low = bound(column, index.min_values.get(i), 0);
                long high = bound(column, index.max_values.get(i), -1);
                long end = page.offset + page.compressed_page_size;
                lines.append(line(name, page.offset, end, groupStart + page.first_row_index, groupStart + endRow, low, high));
              }
            }
            groupStart += group.num_rows;
          }
        }
      }
    }
    return lines.toString();
  }

  private static long bound(String column, ByteBuffer value, long otherwise) {
    return switch (column) {
      case "id" -> value.order(ByteOrder.LITTLE_ENDIAN).getLong();
      case "region" -> value.get(value.limit() - 1) - '0';
      default -> otherwise;
    };
  }

  private static String line(String name, long... numbers) {
    StringBuilder line = new StringBuilder(name);
    for (long number : numbers) {
      line.append(" ").append(number);
    }
    return line + "\n";
  }
}
