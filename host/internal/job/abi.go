package job

import (
	"math/big"
	"time"

	"maintd/abi"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/table"
)

// DescribeColumns gives the scalar columns in a plugin's terms.
func DescribeColumns(columns schema.Schema) []abi.Field {
	var fields []abi.Field
	for _, field := range columns.Scalars() {
		fields = append(fields, abi.Field{ID: field.ID, Name: field.Name, Type: field.Type.String()})
	}
	return fields
}

// DescribeSpec gives the partition fields in a plugin's terms.
func DescribeSpec(spec *table.Spec) []abi.PartitionField {
	var fields []abi.PartitionField
	for _, field := range spec.Fields {
		described := abi.PartitionField{Name: field.Name, Type: field.Type.String(), SourceID: field.SourceID}
		if field.Transform != nil {
			described.Transform = field.Transform.String()
		}
		fields = append(fields, described)
	}
	return fields
}

// PartitionValues gives a partition in a plugin's terms.
func PartitionValues(partition *table.Partition) []abi.PartitionValue {
	values := make([]abi.PartitionValue, len(partition.Values))
	for i, value := range partition.Values {
		values[i] = abi.PartitionValue{Display: partition.Text(i), Value: EncodeValue(value)}
	}
	return values
}

// EncodeKey is EncodeValue for a key of several values.
func EncodeKey(key []schema.Value) []byte {
	if key == nil {
		return nil
	}
	values := make([][]byte, len(key))
	for i, value := range key {
		values[i] = EncodeValue(value)
	}
	return abi.EncodeKey(values...)
}

// EncodeValue gives the ABI's order-preserving bytes, or nil for null.
func EncodeValue(value schema.Value) []byte {
	switch value := value.(type) {
	case bool:
		return abi.EncodeBool(value)
	case int64:
		return abi.EncodeInt(value)
	case float64:
		return abi.EncodeFloat(value)
	case *big.Int:
		return abi.EncodeDecimal(value)
	case time.Time:
		return abi.EncodeTimestamp(value.Unix(), int64(value.Nanosecond()))
	case string:
		return abi.EncodeBytes(value)
	case []byte:
		return abi.EncodeBytes(value)
	default:
		return nil
	}
}
