package icebergexport

import (
	"fmt"
	"math/big"
	"time"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/avro"
	iceberg "maintd/host/internal/format/iceberg/meta"
)

// partition has the values of the table's partition keys.
type partition []schema.Value

// icebergType widens the integers that Iceberg lacks.
func icebergType(t schema.Type) schema.Type {
	if t.Kind == schema.Int8 || t.Kind == schema.Int16 {
		t.Kind = schema.Int32
	}
	return t
}

func encodeBound(t schema.Type, value schema.Value) []byte {
	return iceberg.EncodeValue(icebergType(t), value)
}

// isInMillis reports whether a manifest has a partition value in milliseconds. Bounds are always in microseconds.
func isInMillis(t schema.Type) bool {
	return t.Kind == schema.Time || isTimestamp(t) && t.Precision <= 3
}

// stored returns the partition as a manifest has it.
func (p partition) stored(types []schema.Type) avro.Values {
	values := avro.Values{}
	for i, value := range p {
		if number, ok := iceberg.ToInt(types[i], value); ok && isInMillis(types[i]) {
			value = number / int64(time.Millisecond/time.Microsecond)
		} else if ok {
			value = number
		} else if _, isDecimal := value.(*big.Int); isDecimal {
			value = encodeBound(types[i], value)
		}
		values[idFirstPartitionPart+i] = value
	}
	return values
}

// readPartition undoes stored.
func readPartition(stored *avro.Record, types []schema.Type) (partition, error) {
	p := make(partition, len(types))
	for i, t := range types {
		if stored == nil || !stored.Has(idFirstPartitionPart+i) {
			return nil, fmt.Errorf("an entry lacks the partition field %d", idFirstPartitionPart+i)
		}
		switch value := stored.Get(idFirstPartitionPart + i).(type) {
		case int64:
			if isInMillis(t) {
				value *= int64(time.Millisecond / time.Microsecond)
			}
			p[i] = iceberg.FromInt(icebergType(t), value)
		case []byte:
			p[i] = iceberg.DecodeValue(t, value)
		default:
			p[i] = value
		}
	}
	return p, nil
}

// key is equal for equal partitions.
func (p partition) key(types []schema.Type) string {
	var key []byte
	for i, value := range p {
		if value != nil {
			key = fmt.Appendf(key, "=%x", encodeBound(types[i], value))
		}
		key = append(key, '/')
	}
	return string(key)
}

// valueRange is what a manifest list says of one partition field in one manifest.
type valueRange struct{ schema.Range }

// excludes is true only if the bounds rule the value out.
func (r *valueRange) excludes(value schema.Value) bool {
	if value == nil || schema.IsNaN(value) || r.Lower == nil || r.Upper == nil {
		return false
	}
	return schema.Compare(value, r.Lower) < 0 || schema.Compare(value, r.Upper) > 0
}

func (r *valueRange) stored(t schema.Type) avro.Values {
	values := avro.Values{idHasNull: r.HasNull, idHasNaN: r.HasNaN}
	if r.Lower != nil && r.Upper != nil {
		values[idLower] = encodeBound(t, r.Lower)
		values[idUpper] = encodeBound(t, r.Upper)
	}
	return values
}

func readRange(stored *avro.Record, t schema.Type) valueRange {
	bound := func(id int) schema.Value {
		if data, ok := stored.Get(id).([]byte); ok {
			return iceberg.DecodeValue(icebergType(t), data)
		}
		return nil
	}
	return valueRange{schema.Range{
		HasNull: stored.Get(idHasNull) == true, HasNaN: stored.Get(idHasNaN) == true,
		Lower: bound(idLower), Upper: bound(idUpper),
	}}
}
