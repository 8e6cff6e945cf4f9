import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.UUID;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.io.DataWriter;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.shaded.org.apache.parquet.schema.Type;
import org.apache.iceberg.variants.PhysicalType;
import org.apache.iceberg.variants.Variant;
import org.apache.iceberg.variants.VariantMetadata;
import org.apache.iceberg.variants.VariantValue;
import org.apache.iceberg.variants.Variants;
import org.apache.paimon.data.GenericArray;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.data.variant.GenericVariant;
import org.apache.paimon.table.Table;
import org.apache.paimon.types.DataField;
import org.apache.paimon.types.DataType;
import org.apache.paimon.types.DataTypes;
import org.apache.paimon.types.RowType;
import org.apache.paimon.utils.JsonSerdeUtil;

/** Writes variants of every type through both formats' Java APIs, and reads them with their exact types. */
public class RandomVariants {
  // The last two are in one order in UTF-8, and in the other in Java's strings.
  private static final List<String> NAMES =
      List.of("a", "A", "b.c", "value", "typed_value", "d", "e", "f", "g", "é", "\uD83D\uDE00", "\uFF21");
  private static final VariantMetadata METADATA = Variants.metadata(NAMES);
  private static final List<PhysicalType> ICEBERG_TYPES =
      Arrays.stream(PhysicalType.values()).filter(type -> type.compareTo(PhysicalType.ARRAY) < 0).toList();
  private static final List<PhysicalType> PAIMON_TYPES =
      ICEBERG_TYPES.stream().filter(type -> !type.name().matches("TIME|UUID|.*_NANOS")).toList();

  /** Values of one style mostly have the same type in the same place. */
  private record Source(Random random, List<PhysicalType> types, int style, int oneOddIn) {
    VariantValue value() {
      return value(style, 0);
    }

    VariantValue value(int place, int depth) {
      Random usual = new Random(place * 0x9E3779B97F4A7C15L);
      boolean isOdd = random.nextInt(oneOddIn) == 0;
      Random chooser = isOdd ? random : usual;
      int kind = depth == 0 && !isOdd ? 0 : chooser.nextInt(7);
      if (kind == 0 && depth < 3) {
        var object = Variants.object(METADATA);
        for (String name : NAMES) {
          if (random.nextInt(depth + 1) == 0 && random.nextInt(5) > 0) {
            object.put(name, value(place * 31 + name.hashCode(), depth + 1));
          }
        }
        return object;
      }
      if (kind == 1 && depth < 3) {
        var array = Variants.array();
        for (int n = random.nextInt(4); n > 0; n--) {
          array.add(value(place * 31 + 1, depth + 1));
        }
        return array;
      }
      return scalar(types.get(chooser.nextInt(types.size())), chooser.nextInt(4));
    }

    VariantValue scalar(PhysicalType type, int scale) {
      long number = random.nextLong() >> random.nextInt(64);
      return switch (type) {
        case NULL -> Variants.ofNull();
        case BOOLEAN_TRUE, BOOLEAN_FALSE -> Variants.of(random.nextBoolean());
        case INT8 -> Variants.of((byte) number);
        case INT16 -> Variants.of((short) number);
        case INT32, DATE -> Variants.of(type, (int) number);
        case FLOAT -> Variants.of(number / 7f);
        case DOUBLE -> Variants.of(number / 7d);
        case DECIMAL4 -> Variants.of(type, BigDecimal.valueOf(number % 1_000_000_000, scale));
        case DECIMAL8 -> Variants.of(type, BigDecimal.valueOf(number % 1_000_000_000_000_000_000L, scale));
        case DECIMAL16 -> Variants.of(type, new BigDecimal(BigInteger.valueOf(number).shiftLeft(40), scale));
        case STRING -> Variants.of("é".repeat(random.nextInt(40)));
        case BINARY -> Variants.of(ByteBuffer.wrap(BigInteger.valueOf(number).toByteArray()));
        case UUID -> Variants.ofUUID(new UUID(number, random.nextLong()));
        case TIME -> Variants.of(type, Math.floorMod(number, 86_400_000_000L));
        default -> Variants.of(type, (number >> 16) * (random.nextBoolean() ? 1000 : 1));
      };
    }
  }

  private static VariantValue typical(List<PhysicalType> types, int style) {
    return new Source(new Random(style), types, style, Integer.MAX_VALUE).value();
  }

  /** Appends one file to a table of id, v, and a struct, a list and a map of variants. */
  public void writeIceberg(org.apache.iceberg.Table table, int firstId, int rows, int style, boolean isShredded)
      throws Exception {
    var toSchema =
        Class.forName("org.apache.iceberg.parquet.ParquetVariantUtil")
            .getDeclaredMethod("toParquetSchema", VariantValue.class);
    toSchema.setAccessible(true);
    Object shredding = isShredded ? toSchema.invoke(null, withoutEmpty(typical(ICEBERG_TYPES, style))) : null;
    var file = table.io().newOutputFile(table.locationProvider().newDataLocation(UUID.randomUUID() + ".parquet"));
    DataWriter<Record> writer =
        Parquet.writeData(file)
            .forTable(table)
            .withSpec(PartitionSpec.unpartitioned())
            .variantShreddingFunc((id, name) -> (Type) shredding)
            .createWriterFunc(GenericParquetWriter::create)
            .build();
    Random random = new Random(firstId);
    Source source = new Source(random, ICEBERG_TYPES, style, 6);
    try (writer) {
      for (int id = firstId; id < firstId + rows; id++) {
        List<Variant> variants = new ArrayList<>();
        for (int i = 0; i < 6; i++) {
          variants.add(random.nextInt(8) == 0 ? null : Variant.of(METADATA, source.value()));
        }
        Record struct = GenericRecord.create(table.schema().findType("s").asStructType());
        struct.set(0, variants.get(1));
        Map<String, Variant> map = new HashMap<>();
        map.put("k", variants.get(2));
        Record row = GenericRecord.create(table.schema());
        row.set(0, id);
        row.set(1, variants.get(0));
        row.set(2, id % 5 == 0 ? null : struct);
        row.set(3, id % 7 == 0 ? null : variants.subList(3, 3 + id % 4));
        row.set(4, id % 3 == 0 ? Map.of() : map);
        writer.write(row);
      }
    }
    table.newAppend().appendFile(writer.toDataFile()).commit();
  }

  /** Parquet has no empty groups. */
  private static VariantValue withoutEmpty(VariantValue value) {
    if (value.type() == PhysicalType.ARRAY) {
      var array = Variants.array();
      array.add(value.asArray().numElements() == 0 ? Variants.of("") : withoutEmpty(value.asArray().get(0)));
      return array;
    }
    if (value.type() != PhysicalType.OBJECT) {
      return value;
    }
    var object = Variants.object(METADATA);
    value.asObject().fieldNames().forEach(name -> object.put(name, withoutEmpty(value.asObject().get(name))));
    return object.numFields() == 0 ? Variants.of("") : object;
  }

  public String readIceberg(org.apache.iceberg.Table table) throws Exception {
    List<String> rows = new ArrayList<>();
    try (var records = IcebergGenerics.read(table).build()) {
      records.forEach(record -> rows.add(show(record)));
    }
    return String.join("\n", rows);
  }

  private static String show(Object value) {
    List<String> parts = new ArrayList<>();
    if (value instanceof Record record) {
      for (int i = 0; i < record.size(); i++) {
        parts.add(show(record.get(i)));
      }
    } else if (value instanceof List<?> list) {
      list.forEach(element -> parts.add(show(element)));
    } else if (value instanceof Map<?, ?> map) {
      map.forEach((key, entry) -> parts.add(key + "=" + show(entry)));
    } else if (value instanceof Variant variant) {
      return show(variant.value());
    } else if (!(value instanceof VariantValue part)) {
      return String.valueOf(value);
    } else if (part.type() == PhysicalType.OBJECT) {
      Map<String, String> fields = new TreeMap<>();
      part.asObject().fieldNames().forEach(name -> fields.put(name, show(part.asObject().get(name))));
      return fields.toString();
    } else if (part.type() == PhysicalType.ARRAY) {
      for (int i = 0; i < part.asArray().numElements(); i++) {
        parts.add(show(part.asArray().get(i)));
      }
    } else {
      return HexFormat.of().formatHex(bytesOf(part));
    }
    return parts.toString();
  }

  private static byte[] bytesOf(VariantValue value) {
    ByteBuffer buffer = ByteBuffer.allocate(value.sizeInBytes()).order(ByteOrder.LITTLE_ENDIAN);
    value.writeTo(buffer, 0);
    return buffer.array();
  }

  /** Returns a value for variant.shreddingSchema that suits the column v in one style. */
  public String paimonShredding(int style) {
    DataType type = paimonType(withoutEmpty(typical(PAIMON_TYPES, style)), new Random(style));
    return JsonSerdeUtil.toFlatJson(new RowType(List.of(new DataField(0, "v", type))));
  }

  private static DataType paimonType(VariantValue value, Random random) {
    return switch (value.type()) {
      case OBJECT -> {
        List<DataField> fields = new ArrayList<>();
        for (String name : value.asObject().fieldNames()) {
          fields.add(new DataField(fields.size(), name, paimonType(value.asObject().get(name), random)));
        }
        yield new RowType(fields);
      }
      case ARRAY -> DataTypes.ARRAY(paimonType(value.asArray().get(0), random));
      case BOOLEAN_TRUE, BOOLEAN_FALSE -> DataTypes.BOOLEAN();
      case INT8 -> DataTypes.TINYINT();
      case INT16 -> DataTypes.SMALLINT();
      case INT32 -> DataTypes.INT();
      case INT64 -> DataTypes.BIGINT();
      case FLOAT -> DataTypes.FLOAT();
      case DOUBLE -> DataTypes.DOUBLE();
      case DECIMAL4 -> DataTypes.DECIMAL(9, 2);
      case DECIMAL8 -> DataTypes.DECIMAL(18, 1);
      case DECIMAL16 -> DataTypes.DECIMAL(38, 3);
      case STRING -> DataTypes.STRING();
      case BINARY -> DataTypes.BYTES();
      case DATE -> DataTypes.DATE();
      case TIMESTAMPTZ -> DataTypes.TIMESTAMP_WITH_LOCAL_TIME_ZONE(random.nextBoolean() ? 6 : 9);
      case TIMESTAMPNTZ -> DataTypes.TIMESTAMP(random.nextBoolean() ? 6 : 9);
      default -> DataTypes.VARIANT();
    };
  }

  /** Commits one file to a table of id, v, and a struct and a list of variants, with a job's own options. */
  public void writePaimon(Table table, int firstId, int rows, int style, Map<String, String> options)
      throws Exception {
    byte[] metadata = new byte[METADATA.sizeInBytes()];
    METADATA.writeTo(ByteBuffer.wrap(metadata).order(ByteOrder.LITTLE_ENDIAN), 0);
    Random random = new Random(firstId * 31L + style);
    Source source = new Source(random, PAIMON_TYPES, style, 6);
    var builder = table.copy(options).newBatchWriteBuilder();
    try (var write = builder.newWrite();
        var commit = builder.newCommit()) {
      for (int id = firstId; id < firstId + rows; id++) {
        Object[] variants = new Object[5];
        for (int i = 0; i < variants.length; i++) {
          variants[i] = random.nextInt(8) == 0 ? null : new GenericVariant(bytesOf(source.value()), metadata);
        }
        Object struct = id % 5 == 0 ? null : GenericRow.of(variants[1]);
        write.write(GenericRow.of(id, variants[0], struct, new GenericArray(Arrays.copyOfRange(variants, 2, 2 + id % 4))));
      }
      commit.commit(write.prepareCommit());
    }
  }

  public String readPaimon(Table table) throws Exception {
    List<String> rows = new ArrayList<>();
    var builder = table.newReadBuilder();
    try (var reader = builder.newRead().createReader(builder.newScan().plan())) {
      reader.forEachRemaining(row -> rows.add(showPaimon(row)));
    }
    return String.join("\n", rows);
  }

  private static String showPaimon(InternalRow row) {
    List<Object> parts = new ArrayList<>(List.of(row.getInt(0)));
    parts.add(row.isNullAt(1) ? null : showPaimon(row.getVariant(1)));
    if (!row.isNullAt(2)) {
      InternalRow struct = row.getRow(2, 1);
      parts.add("s=" + (struct.isNullAt(0) ? null : showPaimon(struct.getVariant(0))));
    }
    var list = row.getArray(3);
    for (int i = 0; i < list.size(); i++) {
      parts.add(list.isNullAt(i) ? null : showPaimon(list.getVariant(i)));
    }
    return parts.toString();
  }

  private static String showPaimon(org.apache.paimon.data.variant.Variant any) {
    GenericVariant variant = new GenericVariant(any.value(), any.metadata());
    Map<Object, String> parts = new TreeMap<>();
    switch (variant.getType()) {
      case OBJECT -> {
        for (int i = 0; i < variant.objectSize(); i++) {
          String name = variant.getFieldAtIndex(i).key;
          parts.put("." + name, showPaimon(variant.getFieldByKey(name)));
        }
      }
      case ARRAY -> {
        for (int i = 0; i < variant.arraySize(); i++) {
          parts.put(i, showPaimon(variant.getElementAtIndex(i)));
        }
      }
      default -> {
        return HexFormat.of().formatHex(variant.value());
      }
    }
    return variant.getType() + parts.toString();
  }
}
