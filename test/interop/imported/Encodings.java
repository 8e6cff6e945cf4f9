import java.io.IOException;
import java.nio.file.Path;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.parquet.bytes.*;
import org.apache.parquet.column.*;
import org.apache.parquet.column.ParquetProperties.WriterVersion;
import org.apache.parquet.column.page.*;
import org.apache.parquet.column.values.ValuesWriter;
import org.apache.parquet.column.values.bytestreamsplit.ByteStreamSplitValuesWriter.*;
import org.apache.parquet.column.values.delta.*;
import org.apache.parquet.column.values.deltalengthbytearray.DeltaLengthByteArrayValuesWriter;
import org.apache.parquet.column.values.deltastrings.DeltaByteArrayWriter;
import org.apache.parquet.column.values.dictionary.DictionaryValuesWriter.*;
import org.apache.parquet.column.values.factory.ValuesWriterFactory;
import org.apache.parquet.column.values.plain.*;
import org.apache.parquet.column.values.rle.RunLengthBitPackingHybridValuesWriter;
import org.apache.parquet.example.data.GroupWriter;
import org.apache.parquet.example.data.simple.convert.GroupRecordConverter;
import org.apache.parquet.hadoop.*;
import org.apache.parquet.hadoop.metadata.CompressionCodecName;
import org.apache.parquet.io.*;
import org.apache.parquet.schema.PrimitiveType;
import org.apache.parquet.schema.PrimitiveType.PrimitiveTypeName;

/** Has parquet-java write any encoding that it has a writer for, and tell what a file's pages are. */
public class Encodings {
  private static final ByteBufferAllocator HEAP = new HeapByteBufferAllocator();
  private static final int SLAB = 64;
  private static final int PAGE = 1 << 20;

  /** Writes the rows of a file of one row group again, with an encoding for each top-level column. */
  public void rewrite(String from, String to, int pageVersion, int pageRows, Map<String, String> encodings)
      throws IOException {
    var factory = new ValuesWriterFactory() {
      public void initialize(ParquetProperties properties) {}

      public ValuesWriter newValuesWriter(ColumnDescriptor column) {
        return writer(Encoding.valueOf(encodings.get(column.getPath()[0])), column.getPrimitiveType());
      }
    };
    var properties = ParquetProperties.builder().withValuesWriterFactory(factory).withPageRowCountLimit(pageRows)
        .withWriterVersion(pageVersion == 1 ? WriterVersion.PARQUET_1_0 : WriterVersion.PARQUET_2_0).build();
    try (var reader = ParquetFileReader.open(new LocalInputFile(Path.of(from)))) {
      var schema = reader.getFileMetaData().getSchema();
      var compressor = new CodecFactory(new Configuration(), PAGE).getCompressor(CompressionCodecName.ZSTD);
      var pages = new ColumnChunkPageWriteStore(compressor, schema, HEAP, 64);
      var columns = properties.newColumnWriteStore(schema, pages);
      var io = new ColumnIOFactory().getColumnIO(schema);
      var consumer = io.getRecordWriter(columns);
      var rowGroup = reader.readNextRowGroup();
      var rows = io.getRecordReader(rowGroup, new GroupRecordConverter(schema));
      for (long row = 0; row < rowGroup.getRowCount(); row++) {
        new GroupWriter(consumer, schema).write(rows.read());
      }
      consumer.flush();
      columns.flush();

      var file = new ParquetFileWriter(
          new LocalOutputFile(Path.of(to)), schema, ParquetFileWriter.Mode.CREATE, 1 << 27, 0, null, properties);
      file.start();
      file.startBlock(rowGroup.getRowCount());
      pages.flushToFileWriter(file);
      file.endBlock();
      file.end(Map.of());
    }
  }

  private static ValuesWriter writer(Encoding encoding, PrimitiveType type) {
    var physical = type.getPrimitiveTypeName();
    int length = physical == PrimitiveTypeName.INT96 ? 12 : type.getTypeLength();
    return switch (encoding) {
      case PLAIN -> switch (physical) {
        case BOOLEAN -> new BooleanPlainValuesWriter();
        case INT96, FIXED_LEN_BYTE_ARRAY -> new FixedLenByteArrayPlainValuesWriter(length, SLAB, PAGE, HEAP);
        default -> new PlainValuesWriter(SLAB, PAGE, HEAP);
      };
      case RLE -> new RunLengthBitPackingHybridValuesWriter(1, SLAB, PAGE, HEAP);
      case DELTA_BINARY_PACKED -> physical == PrimitiveTypeName.INT32
          ? new DeltaBinaryPackingValuesWriterForInteger(SLAB, PAGE, HEAP)
          : new DeltaBinaryPackingValuesWriterForLong(SLAB, PAGE, HEAP);
      case DELTA_LENGTH_BYTE_ARRAY -> new DeltaLengthByteArrayValuesWriter(SLAB, PAGE, HEAP);
      case DELTA_BYTE_ARRAY -> new DeltaByteArrayWriter(SLAB, PAGE, HEAP);
      case BYTE_STREAM_SPLIT -> switch (physical) {
        case INT32 -> new IntegerByteStreamSplitValuesWriter(SLAB, PAGE, HEAP);
        case INT64 -> new LongByteStreamSplitValuesWriter(SLAB, PAGE, HEAP);
        case FLOAT -> new FloatByteStreamSplitValuesWriter(SLAB, PAGE, HEAP);
        case DOUBLE -> new DoubleByteStreamSplitValuesWriter(SLAB, PAGE, HEAP);
        default -> new FixedLenByteArrayByteStreamSplitValuesWriter(length, SLAB, PAGE, HEAP);
      };
      default -> dictionaryWriter(encoding, physical, length);
    };
  }

  private static ValuesWriter dictionaryWriter(Encoding indices, PrimitiveTypeName physical, int length) {
    var entries = indices == Encoding.RLE_DICTIONARY ? Encoding.PLAIN : indices;
    return switch (physical) {
      case INT32 -> new PlainIntegerDictionaryValuesWriter(PAGE, indices, entries, HEAP);
      case INT64 -> new PlainLongDictionaryValuesWriter(PAGE, indices, entries, HEAP);
      case FLOAT -> new PlainFloatDictionaryValuesWriter(PAGE, indices, entries, HEAP);
      case DOUBLE -> new PlainDoubleDictionaryValuesWriter(PAGE, indices, entries, HEAP);
      case BINARY -> new PlainBinaryDictionaryValuesWriter(PAGE, indices, entries, HEAP);
      default -> new PlainFixedLenArrayDictionaryValuesWriter(PAGE, length, indices, entries, HEAP);
    };
  }

  /** A line for each kind of data page in the first row group: top-level column, page version and encoding. */
  public String pages(String file) throws IOException {
    var lines = new TreeSet<String>();
    try (var reader = ParquetFileReader.open(new LocalInputFile(Path.of(file)))) {
      var rowGroup = reader.readNextRowGroup();
      for (var column : reader.getFileMetaData().getSchema().getColumns()) {
        var pages = rowGroup.getPageReader(column);
        for (var page = pages.readPage(); page != null; page = pages.readPage()) {
          lines.add(column.getPath()[0] + (page instanceof DataPageV1 first
              ? " 1 " + first.getValueEncoding() : " 2 " + ((DataPageV2) page).getDataEncoding()));
        }
      }
    }
    return String.join("\n", lines);
  }
}
