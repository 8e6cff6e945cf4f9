package pq

import (
	"errors"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/thrift"
)

var errSchema = errors.New("the schema in its footer is malformed")

// element is a node of the footer's schema, before its lists and maps are made out.
type element struct {
	thrift.Struct
	children []*element
}

func (e *element) name() string     { return string(e.Bytes(4)) }
func (e *element) isRepeated() bool { return e.Int(3) == repeated }
func (e *element) isGroup() bool    { return len(e.children) > 0 || !e.Has(1) }

func (e *element) logical() (int16, thrift.Struct) {
	union := e.Struct.Struct(10)
	return union.Member(), union.Struct(union.Member())
}

func (e *element) converted() int64 {
	if !e.Has(6) {
		return -1
	}
	return e.Int(6)
}

type schemaParser struct {
	rest   []thrift.Struct
	leaves []*column.Leaf
}

func parseSchema(records []thrift.Struct) (*column.Layout, error) {
	p := schemaParser{rest: records}
	root, err := p.element(0)
	if err != nil {
		return nil, err
	}
	if len(p.rest) > 0 {
		return nil, errSchema
	}
	node := &column.Node{ID: column.NoID, Kind: schema.Struct}
	if node.Children, err = p.fields(root.children, place{}); err != nil {
		return nil, err
	}
	return &column.Layout{Root: node, Leaves: p.leaves}, nil
}

func (p *schemaParser) element(depth int) (*element, error) {
	if depth > 2*schema.MaxDepth+4 {
		return nil, fault.Unsupportedf("its columns are nested more than %d levels deep, which is maintd's limit", schema.MaxDepth)
	}
	if len(p.rest) == 0 {
		return nil, errSchema
	}
	e := &element{Struct: p.rest[0]}
	p.rest = p.rest[1:]
	for range e.Int(5) {
		child, err := p.element(depth + 1)
		if err != nil {
			return nil, err
		}
		e.children = append(e.children, child)
	}
	return e, nil
}

// place is a path and the levels reached on it.
type place struct {
	path     []string
	def, rep int16
}

func (at place) enter(e *element) place {
	at.path = append(slices.Clip(at.path), e.name())
	if e.Int(3) != required {
		at.def++
	}
	if e.isRepeated() {
		at.rep++
	}
	return at
}

func (p *schemaParser) fields(elements []*element, parent place) ([]*column.Node, error) {
	nodes := make([]*column.Node, len(elements))
	for i, e := range elements {
		node, err := p.node(e, parent.enter(e))
		if err != nil {
			return nil, err
		}
		if e.isRepeated() { // outside a list's group, it is a required list of itself
			node = &column.Node{Name: node.Name, ID: node.ID, Kind: schema.List, Def: parent.def, Children: []*column.Node{node}}
		}
		nodes[i] = node
	}
	return nodes, nil
}

func (p *schemaParser) node(e *element, at place) (*column.Node, error) {
	n := &column.Node{Name: e.name(), ID: column.NoID, Kind: schema.Struct, Optional: e.Int(3) == optional, Def: at.def}
	if e.Has(9) {
		n.ID = int(e.Int(9))
	}
	if !e.isGroup() {
		return n, p.leaf(n, e, at)
	}
	var err error
	logical, _ := e.logical()
	wrapsRepeated := len(e.children) == 1 && e.children[0].isRepeated()
	switch converted := e.converted(); {
	case wrapsRepeated && (logical == logicalList || converted == convertedList):
		n.Kind = schema.List
		entry := e.children[0]
		if isLegacyElement(entry, n.Name) {
			n.Children = make([]*column.Node, 1)
			n.Children[0], err = p.node(entry, at.enter(entry))
		} else {
			n.Children, err = p.fields(entry.children, at.enter(entry))
		}
	case wrapsRepeated && (logical == logicalMap || converted == convertedMap || converted == convertedMapKeyValue):
		n.Kind = schema.Map
		entry := e.children[0]
		if len(entry.children) == 0 || len(entry.children) > 2 {
			return nil, errSchema
		}
		n.Children, err = p.fields(entry.children, at.enter(entry))
	default:
		n.Children, err = p.fields(e.children, at)
	}
	return n, err
}

// isLegacyElement applies the specification's rules for two-level lists, in
// which the repeated field is the element itself.
func isLegacyElement(entry *element, listName string) bool {
	return len(entry.children) != 1 || entry.children[0].isRepeated() ||
		entry.name() == "array" || entry.name() == listName+"_tuple"
}

func (p *schemaParser) leaf(n *column.Node, e *element, at place) error {
	physical := column.Physical(e.Int(1))
	if physical < column.Boolean || physical > column.FixedBytes || physical == column.FixedBytes && e.Int(2) <= 0 {
		return errSchema
	}
	if physical == column.FixedBytes && e.Int(2) > maxPageBytes {
		return fault.Unsupportedf("its column %s has values of %d bytes, and maintd's limit is 1 GiB", n.Name, e.Int(2))
	}
	n.Leaf = &column.Leaf{
		Index: len(p.leaves), ID: n.ID, Path: at.path, MaxDef: at.def, MaxRep: at.rep,
		Physical: physical, Width: physical.Width(int(e.Int(2))),
	}
	n.Leaf.Type, n.Leaf.Unsigned = leafType(e, n.Leaf)
	n.Leaf.Annotated = annotatedKind(e, n.Leaf)
	n.Kind = n.Leaf.Type.Kind
	p.leaves = append(p.leaves, n.Leaf)
	return nil
}

var unannotated = [...]schema.Kind{
	schema.Boolean, schema.Int32, schema.Int64, schema.Timestamp, schema.Float, schema.Double, schema.Binary, schema.Fixed,
}

func leafType(e *element, l *column.Leaf) (t schema.Type, unsigned bool) {
	logical, details := e.logical()
	converted := e.converted()
	if converted >= 0 && (logical != logicalDecimal || converted != convertedDecimal) {
		logical = 0 // where the two disagree, parquet-java believes the older
	}
	isInt := l.Physical == column.Int32 || l.Physical == column.Int64
	temporal := func(kind schema.Kind, precision int) schema.Type {
		if !isInt || precision < 3 || precision > 9 {
			return schema.Type{Name: "time in an unknown unit"}
		}
		return schema.Type{Kind: kind, Precision: precision}
	}
	switch {
	case l.Physical == column.Int96:
		t = schema.Type{Kind: schema.Timestamp, Precision: 9}
	case logical == logicalDecimal || converted == convertedDecimal:
		t = schema.Type{Kind: schema.Decimal, Scale: int(e.Int(7)), Precision: int(e.Int(8))}
		if logical == logicalDecimal {
			t.Scale, t.Precision = int(details.Int(1)), int(details.Int(2))
		}
		if t.Scale < 0 || !isInt && l.Physical < column.ByteArray {
			t = schema.Type{Name: "malformed decimal"}
		}
	case logical == logicalTime:
		t = temporal(schema.Time, 3*int(details.Struct(2).Member()))
	case logical == logicalTimestamp:
		t = temporal(schema.Timestamp, 3*int(details.Struct(2).Member()))
	case converted == convertedTimeMillis || converted == convertedTimeMicros:
		t = temporal(schema.Time, 3+3*int(converted-convertedTimeMillis))
	case converted == convertedTimestampMillis || converted == convertedTimestampMicros:
		t = temporal(schema.Timestamp, 3+3*int(converted-convertedTimestampMillis))
	case (logical == logicalDate || converted == convertedDate) && l.Physical == column.Int32:
		t.Kind = schema.Date
	case (logical == logicalString || converted == convertedUTF8) && l.Physical == column.ByteArray:
		t.Kind = schema.String
	case logical == logicalFloat16:
		t.Name = "float16"
	case converted == convertedInterval:
		t.Name = "interval"
	default:
		t = schema.Type{Kind: unannotated[l.Physical], Length: l.Width}
		unsigned = logical == logicalInteger && !details.Bool(2) || converted >= convertedUint8 && converted <= convertedUint64
		isNarrow := func(bits, as int64) bool {
			return l.Physical == column.Int32 && !unsigned && (converted == as || logical == logicalInteger && details.Int(1) == bits)
		}
		if isNarrow(8, convertedInt8) {
			t.Kind = schema.Int8
		} else if isNarrow(16, convertedInt16) {
			t.Kind = schema.Int16
		}
	}
	return t, unsigned
}
