package pq

import (
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/thrift"
)

// schemaRecords lists a layout's nodes depth first, as a footer does.
func schemaRecords(layout *column.Layout, options *WriteOptions) []*thrift.Record {
	records := []*thrift.Record{thrift.New().Binary(4, []byte(options.RootName)).I32(5, len(layout.Root.Children))}
	var add func(n *column.Node)
	add = func(n *column.Node) {
		records = append(records, schemaRecord(n, options))
		if wrapper, ok := repeatedGroups[n.Kind]; ok {
			records = append(records, thrift.New().I32(3, repeated).Binary(4, []byte(wrapper)).I32(5, len(n.Children)))
		}
		for _, child := range n.Children {
			add(child)
		}
	}
	for _, n := range layout.Root.Children {
		add(n)
	}
	return records
}

var repeatedGroups = map[schema.Kind]string{schema.List: "list", schema.Map: "key_value"}

func schemaRecord(n *column.Node, options *WriteOptions) *thrift.Record {
	r := thrift.New()
	if n.Leaf != nil {
		r.I32(1, int(n.Leaf.Physical))
		if n.Leaf.Physical == column.FixedBytes {
			r.I32(2, n.Leaf.Width)
		}
	}
	repetition := required
	if n.Optional {
		repetition = optional
	}
	r.I32(3, repetition).Binary(4, []byte(n.Name))
	if _, wrapped := repeatedGroups[n.Kind]; wrapped {
		r.I32(5, 1)
	} else if n.Leaf == nil {
		r.I32(5, len(n.Children))
	}
	converted, logical, details := annotation(n, options)
	if converted >= 0 {
		r.I32(6, converted)
	}
	if n.Kind == schema.Decimal {
		r.I32(7, n.Leaf.Type.Scale).I32(8, n.Leaf.Type.Precision)
	}
	if n.ID != column.NoID {
		r.I32(9, n.ID)
	}
	if logical > 0 {
		r.Struct(10, thrift.New().Struct(logical, details))
	}
	return r
}

// annotation gives both of a node's annotations, as parquet-java writes them. A
// converted type of -1 and a logical type of 0 are none.
func annotation(n *column.Node, options *WriteOptions) (converted int, logical int16, details *thrift.Record) {
	details = thrift.New()
	temporal := func(millis int, utc bool) int {
		unit := n.Leaf.Type.Precision / 3
		details.Bool(1, utc).Struct(2, thrift.New().Struct(int16(unit), thrift.New()))
		if unit == 3 {
			return -1
		}
		return millis + unit - 1
	}
	switch n.Kind {
	case schema.String:
		return convertedUTF8, logicalString, details
	case schema.Map:
		return convertedMap, logicalMap, details
	case schema.List:
		return convertedList, logicalList, details
	case schema.Decimal:
		return convertedDecimal, logicalDecimal, details.I32(1, n.Leaf.Type.Scale).I32(2, n.Leaf.Type.Precision)
	case schema.Date:
		return convertedDate, logicalDate, details
	case schema.Int8:
		return convertedInt8, logicalInteger, details.I8(1, 8).Bool(2, true)
	case schema.Int16:
		return convertedInt16, logicalInteger, details.I8(1, 16).Bool(2, true)
	case schema.UUID:
		return -1, logicalUUID, details
	case schema.Time:
		return temporal(convertedTimeMillis, options.TimeIsUTC), logicalTime, details
	case schema.Timestamp, schema.TimestampTZ:
		if n.Leaf.Physical != column.Int96 {
			return temporal(convertedTimestampMillis, n.Kind == schema.TimestampTZ), logicalTimestamp, details
		}
	case schema.Geometry, schema.Geography:
		logical, details = geospatialAnnotation(n.Leaf.Type)
		return -1, logical, details
	case schema.Variant:
		if !options.PlainVariant {
			return -1, logicalVariant, details.I8(1, 1)
		}
	default:
	}
	return -1, 0, nil
}
