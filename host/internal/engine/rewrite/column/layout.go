// Package column is the form in which rows travel through a rewrite: batches of
// leaf columns, each with Parquet's definition and repetition levels.
package column

import (
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
)

// Physical is a Parquet storage type, numbered as in a footer.
type Physical int

// The storage types.
const (
	Boolean Physical = iota
	Int32
	Int64
	Int96
	Float
	Double
	ByteArray
	FixedBytes
)

// NoID is the id of a node that carries none.
const NoID = -1 << 31

// MaxDecimalPrecision is the most digits that either table format allows.
const MaxDecimalPrecision = 38

// Leaf describes one stored column.
type Leaf struct {
	Index int // among the leaves of its layout
	ID    int // NoID for the parts of a variant
	Path  []string
	// Type is what the values mean. For times and timestamps its precision is
	// that of the stored unit: 3, 6 or 9.
	Type           schema.Type
	Unsigned       bool // only in files that others wrote
	Physical       Physical
	Width          int // bytes a value; 0 for ByteArray
	MaxDef, MaxRep int16
	// Annotated is the exact kind of a typed column of a variant, where a file's Type does not tell
	// int8 from int32, say. It is Opaque for an annotation that no variant type has.
	Annotated schema.Kind
}

// Node is a field at any depth. A list has one child and a map two, whatever
// groups the file wraps them in.
type Node struct {
	Name     string
	ID       int
	Kind     schema.Kind
	Optional bool
	// Def is the definition level from which on the field is not null. A list or
	// map has an entry from Def+1 on.
	Def int16
	// Rep counts the lists and maps that the field is in. Only NewLayout sets it.
	Rep      int16
	Default  schema.Value
	Children []*Node
	Leaf     *Leaf // of a node with no children
}

// Leaves returns the stored columns under a node.
func (n *Node) Leaves() []*Leaf {
	if n.Leaf != nil {
		return []*Leaf{n.Leaf}
	}
	var leaves []*Leaf
	for _, child := range n.Children {
		leaves = append(leaves, child.Leaves()...)
	}
	return leaves
}

// Layout is a schema as Parquet stores it.
type Layout struct {
	Root    *Node
	Leaves  []*Leaf
	Storage Storage // only NewLayout sets it
}

// Scalar returns the leaf of a primitive field that is in no list or map, or nil.
func (l *Layout) Scalar(id int) *Leaf {
	for _, leaf := range l.Leaves {
		if leaf.ID == id && leaf.MaxRep == 0 {
			return leaf
		}
	}
	return nil
}

// Scalars is Scalar for all ids at once.
func (l *Layout) Scalars() map[int]*Leaf {
	scalars := make(map[int]*Leaf, len(l.Leaves))
	for _, leaf := range slices.Backward(l.Leaves) {
		if leaf.MaxRep == 0 {
			scalars[leaf.ID] = leaf
		}
	}
	return scalars
}

// Storage holds the choices that change a layout.
type Storage struct {
	Int96        bool // for timestamps finer than microseconds
	PlainVariant bool // value (id 0) before metadata (id 1)
}

// NewLayout lays a schema out as the Java writers do. It refuses what Parquet
// cannot hold.
func NewLayout(columns schema.Schema, storage Storage) (*Layout, error) {
	b := layoutBuilder{storage: storage}
	root := schema.Field{ID: NoID, Name: "the table", Required: true, Type: schema.Type{Kind: schema.Struct, Fields: columns}}
	node, err := b.node(root, nil, 0, 0, 0)
	if err != nil {
		return nil, err
	}
	return &Layout{Root: node, Leaves: b.leaves, Storage: storage}, nil
}

type layoutBuilder struct {
	storage Storage
	leaves  []*Leaf
}

func (b *layoutBuilder) node(f schema.Field, path []string, def, rep int16, depth int) (*Node, error) {
	if depth > schema.MaxDepth+2 {
		return nil, fault.Unsupportedf("column %s is nested more than %d levels deep", path[0], schema.MaxDepth)
	}
	if !f.Required {
		def++
	}
	n := &Node{Name: f.Name, ID: f.ID, Kind: f.Type.Kind, Optional: !f.Required, Def: def, Rep: rep, Default: f.Default}
	isLeaf := n.Kind.IsPrimitive() || n.Kind.IsGeospatial()
	if isLeaf && (n.Kind != schema.Decimal || f.Type.Precision <= MaxDecimalPrecision) {
		n.Leaf = &Leaf{Index: len(b.leaves), ID: f.ID, Path: path, Type: f.Type, Annotated: n.Kind, MaxDef: def, MaxRep: rep}
		b.store(n.Leaf)
		b.leaves = append(b.leaves, n.Leaf)
		return n, nil
	}
	wrapper, children := b.parts(f.Type)
	if len(children) == 0 {
		return nil, fault.Unsupportedf("%s has the type %s, which maintd cannot rewrite", f.Name, f.Type)
	}
	if wrapper != "" {
		path, def, rep = append(slices.Clip(path), wrapper), def+1, rep+1
	}
	for _, child := range children {
		node, err := b.node(child, append(slices.Clip(path), child.Name), def, rep, depth+1)
		if err != nil {
			return nil, err
		}
		if n.Kind == schema.Variant {
			for _, leaf := range node.Leaves() {
				leaf.ID = NoID
			}
		}
		n.Children = append(n.Children, node)
	}
	return n, nil
}

// parts returns the name of a type's repeated group, if it has one, and its children.
func (b *layoutBuilder) parts(t schema.Type) (string, []schema.Field) {
	switch {
	case t.Kind == schema.Struct, t.Kind == schema.Variant && len(t.Fields) > 0: // the latter is shredded
		return "", t.Fields
	case t.Kind == schema.List && len(t.Fields) == 1:
		element := t.Fields[0]
		element.Name = "element"
		return "list", []schema.Field{element}
	case t.Kind == schema.Map && len(t.Fields) == 2:
		key, value := t.Fields[0], t.Fields[1]
		key.Name, key.Required, value.Name = "key", true, "value"
		return "key_value", []schema.Field{key, value}
	case t.Kind == schema.Variant:
		part := func(name string, id int) schema.Field {
			return schema.Field{ID: id, Name: name, Required: true, Type: schema.Type{Kind: schema.Binary}}
		}
		if b.storage.PlainVariant {
			return "", []schema.Field{part("value", 0), part("metadata", 1)}
		}
		return "", []schema.Field{part("metadata", NoID), part("value", NoID)}
	default:
		return "", nil
	}
}

func (b *layoutBuilder) store(l *Leaf) {
	t := &l.Type
	switch t.Kind {
	case schema.Boolean:
		l.Physical = Boolean
	case schema.Int8, schema.Int16, schema.Int32, schema.Date:
		l.Physical = Int32
	case schema.Int64:
		l.Physical = Int64
	case schema.Float:
		l.Physical = Float
	case schema.Double:
		l.Physical = Double
	case schema.Time, schema.Timestamp, schema.TimestampTZ:
		t.Precision = min(max((t.Precision+2)/3*3, 3), 9)
		l.Physical = Int64
		if t.Kind == schema.Time && t.Precision == 3 {
			l.Physical = Int32
		} else if t.Kind != schema.Time && t.Precision == 9 && b.storage.Int96 {
			l.Physical = Int96
		}
	case schema.Decimal:
		switch {
		case t.Precision <= 9:
			l.Physical = Int32
		case t.Precision <= 18:
			l.Physical = Int64
		default:
			l.Physical, l.Width = FixedBytes, schema.PowerOfTen(t.Precision).BitLen()/8+1
		}
	case schema.Fixed:
		l.Physical, l.Width = FixedBytes, t.Length
	case schema.UUID:
		l.Physical, l.Width = FixedBytes, 16
	default:
		l.Physical = ByteArray
	}
	l.Width = l.Physical.Width(l.Width)
}

// Width returns the bytes that a value takes in a Column, given the length that
// FixedBytes would have.
func (p Physical) Width(fixedLength int) int {
	return [...]int{1, 4, 8, 12, 4, 8, 0, fixedLength}[p]
}
