package manifest

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/avro"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

// PartitionKey is equal for equal partitions of one spec, even if a column was
// widened between the readings of the two.
func PartitionKey(p *table.Partition) string {
	key := binary.AppendVarint(nil, int64(p.Spec.ID))
	for i, value := range p.Values {
		if value == nil {
			key = append(key, 0)
			continue
		}
		if schema.IsNaN(value) {
			value = math.NaN()
		}
		encoded := meta.EncodeValue(widest(p.Spec.Fields[i].Type), value)
		key = append(binary.AppendUvarint(key, uint64(len(encoded))+1), encoded...)
	}
	return string(key)
}

func widest(t schema.Type) schema.Type {
	switch t.Kind {
	case schema.Int32:
		t.Kind = schema.Int64
	case schema.Float:
		t.Kind = schema.Double
	default:
	}
	return t
}

func decodePartition(spec *meta.Spec, r *avro.Record) ([]schema.Value, error) {
	values := make([]schema.Value, len(spec.Fields))
	for i, f := range spec.Fields {
		if meta.IsVoid(f) || r == nil || !r.Has(spec.FieldIDs[i]) {
			continue
		}
		stored := r.Get(spec.FieldIDs[i])
		if stored != nil {
			stored = normalize(f.Type, r.Type().Field(spec.FieldIDs[i]).LogicalType(), stored)
		}
		values[i] = fromAvro(f.Type, stored)
		if values[i] == nil && stored != nil {
			return nil, fmt.Errorf("partition field %q holds %v, which is no %s", f.Name, stored, f.Type)
		}
	}
	return values, nil
}

// normalize gives equal values the same form, however their writers have stored them.
func normalize(t schema.Type, logicalType string, stored any) any {
	if millis, ok := stored.(int64); ok && logicalType == "timestamp-millis" {
		return millis * 1000
	}
	if digits, ok := stored.([]byte); ok && logicalType == "decimal" && !t.Kind.IsPrimitive() {
		return meta.DecodeValue(schema.Type{Kind: schema.Decimal}, digits)
	}
	return stored
}

// MissingPartitionField returns the name of a field of the spec that the manifest's Avro schema
// lacks, or "". Java reads it as null, whereas other readers go by the position of the fields.
func (m *Manifest) MissingPartitionField() string {
	stored := m.avro.Type.Field(idDataFile).Field(idPartition)
	for i, f := range m.Spec.Fields {
		if stored.Field(m.Spec.FieldIDs[i]) == nil && !meta.IsVoid(f) {
			return f.Name
		}
	}
	return ""
}

// hasOpaquePartitions reports whether the entries' partitions can only be copied, and neither encoded
// anew nor summarised. The type of a field is unknown once no schema has its column, and under a
// future transform.
func (m *Manifest) hasOpaquePartitions() bool {
	return m.Spec.CheckSupported() != nil || m.MissingPartitionField() != ""
}

// fromAvro returns a value of an unknown type as text, which is good for telling partitions apart.
func fromAvro(t schema.Type, stored any) schema.Value {
	if !t.Kind.IsPrimitive() && stored != nil {
		return fmt.Sprint(stored)
	}
	switch v := stored.(type) {
	case int64:
		return meta.FromInt(t, v)
	case bool:
		if t.Kind == schema.Boolean {
			return v
		}
	case float64:
		if t.Kind.IsFloating() {
			return v
		}
	case string:
		if t.Kind == schema.String || t.Kind == schema.UUID {
			value, _ := schema.Parse(t, v)
			return value
		}
	case []byte:
		if t.Kind == schema.Decimal || t.Kind == schema.Binary || t.Kind == schema.Fixed || t.Kind == schema.UUID {
			return meta.DecodeValue(t, v)
		}
	}
	return nil
}

func encodePartition(spec *meta.Spec, p *table.Partition) avro.Values {
	tuple := avro.Values{}
	for i, field := range spec.Fields {
		tuple[spec.FieldIDs[i]] = toAvro(field.Type, p.Values[i])
	}
	return tuple
}

func toAvro(t schema.Type, value schema.Value) any {
	if n, ok := meta.ToInt(t, value); ok {
		return n
	}
	if v, ok := value.(*big.Int); ok {
		return meta.TwosComplement(v, decimalSize(t.Precision))
	}
	return value
}

func decimalSize(precision int) int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(precision)), nil).BitLen()/8 + 1
}

func partitionFields(spec *meta.Spec) []object {
	fields := make([]object, len(spec.Fields))
	for i, f := range spec.Fields {
		id := spec.FieldIDs[i]
		fields[i] = optional(id, meta.StoredName(f.Name), avroType(f.Type, id))
		if fields[i]["name"] != f.Name {
			fields[i]["iceberg-field-name"] = f.Name
		}
	}
	return fields
}

func avroType(t schema.Type, id int) any {
	fixed := object{"type": "fixed", "name": fmt.Sprintf("fixed_%d", id)}
	switch t.Kind {
	case schema.Boolean, schema.Float, schema.Double, schema.String:
		return t.Kind.String()
	case schema.Int64:
		return "long"
	case schema.Binary, schema.Fixed: // see fixed_partitions.go
		return "bytes"
	case schema.Date:
		return object{"type": "int", "logicalType": "date"}
	case schema.Time:
		return object{"type": "long", "logicalType": "time-micros"}
	case schema.Timestamp, schema.TimestampTZ:
		logical := "timestamp-micros"
		if t.Precision > 6 {
			logical = "timestamp-nanos"
		}
		return object{"type": "long", "logicalType": logical, "adjust-to-utc": t.Kind == schema.TimestampTZ}
	case schema.Decimal:
		fixed["size"], fixed["logicalType"] = decimalSize(t.Precision), "decimal"
		fixed["precision"], fixed["scale"] = t.Precision, t.Scale
	case schema.UUID:
		fixed["size"], fixed["logicalType"] = 16, "uuid"
	default: // an int, or a void field whose column is gone
		return "int"
	}
	return fixed
}

// summary is the range of one partition field within a manifest.
type summary struct{ schema.Range }

func (s *summary) values(t schema.Type) avro.Values {
	values := avro.Values{idContainsNull: s.HasNull, idContainsNaN: s.HasNaN}
	if s.Lower == nil {
		return values
	}
	values[idLowerBound] = meta.EncodeValue(t, s.Lower)
	values[idUpperBound] = meta.EncodeValue(t, s.Upper)
	return values
}

// GroupKey returns a key that is equal for partitions that may share a manifest.
// Readers skip manifests by the range of their partitions, and Java orders the
// halves of a UUID as signed numbers where others compare bytes. Both orders
// agree among UUIDs whose halves have the same signs.
func GroupKey(p *table.Partition) string {
	key := binary.AppendVarint(nil, int64(p.Spec.ID))
	for i, f := range p.Spec.Fields {
		if id, ok := p.Values[i].([]byte); ok && f.Type.Kind == schema.UUID && len(id) == 16 {
			key = append(key, byte(i), id[0]>>7, id[8]>>7)
		}
	}
	return string(key)
}
