package variant

import (
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// The names of a variant's parts in Parquet.
const (
	metadataName = "metadata"
	valueName    = "value"
	typedName    = "typed_value"
)

// none stands for a column that a file leaves out.
const none = -1

// stored is a variant as a file has it. Its columns are numbered as in leaves.
type stored struct {
	node    *column.Node
	dialect Dialect
	leaves  []*column.Leaf // the metadata first
	root    *group
}

// group is a pair of value and typed_value: a whole variant, a field or an element.
type group struct {
	// def is the level from which on the group is present, and typedDef that of its typed_value.
	def, typedDef int16
	// Its columns are first..end, and those of its typed_value firstTyped..end.
	first, firstTyped, end int
	value                  int // a column, or none

	// At most one of scalar, element and fields is set.
	scalar     *scalar
	element    *group
	elementRep int16
	fields     []field // in the order of their names
	byName     map[string]int
}

type field struct {
	*group
	name []byte
	slot int // among an Assembler's names
}

func (g *group) isTyped() bool { return g.firstTyped < g.end }

// IsTyped reports whether a file's leaf looks like a part of a shredded variant.
func IsTyped(leaf *column.Leaf) bool { return slices.Contains(leaf.Path, typedName) }

// HasParts reports whether a file's group has the parts of a variant.
func HasParts(n *column.Node) bool {
	return child(n, metadataName) != nil && (child(n, valueName) != nil || child(n, typedName) != nil)
}

// IsPlain reports whether a group is just the metadata and a value that is never null.
func IsPlain(n *column.Node) bool {
	metadata, value := child(n, metadataName), child(n, valueName)
	return len(n.Children) == 2 && metadata != nil && value != nil &&
		isBytes(metadata) && isBytes(value) && !value.Optional
}

// SameColumns reports whether two variants are stored alike, so that the pages of one suit the other.
func SameColumns(a, b *column.Node) bool {
	return len(a.Children) == len(b.Children) && !slices.ContainsFunc(b.Children, func(part *column.Node) bool {
		other := child(a, part.Name)
		return other == nil || other.Optional != part.Optional || !samePart(other, part)
	})
}

func samePart(a, b *column.Node) bool {
	if x, y := a.Leaf, b.Leaf; x != nil && y != nil {
		return x.Annotated == y.Annotated && x.Physical == y.Physical && x.Width == y.Width &&
			x.Type.Precision == y.Type.Precision && x.Type.Scale == y.Type.Scale
	}
	return a.Kind == b.Kind && SameColumns(a, b)
}

func child(n *column.Node, name string) *column.Node {
	if at := slices.IndexFunc(n.Children, func(c *column.Node) bool { return c.Name == name }); at >= 0 {
		return n.Children[at]
	}
	return nil
}

func isBytes(n *column.Node) bool { return n.Leaf != nil && n.Leaf.Physical == column.ByteArray }

func parseStored(n *column.Node, dialect Dialect) (*stored, error) {
	s := &stored{node: n, dialect: dialect}
	metadata := child(n, metadataName)
	if metadata == nil || !isBytes(metadata) {
		return nil, s.refuse(n)
	}
	s.leaves = []*column.Leaf{metadata.Leaf}
	var err error
	s.root, err = s.parseGroup(n, metadata.Leaf.MaxRep)
	return s, err
}

func (s *stored) refuse(part *column.Node) error {
	return fault.Unsupportedf("its column %s is a variant whose group %s is not laid out as Parquet specifies",
		s.node.Name, part.Name)
}

// parseGroup takes a group that is in so many lists and maps. The footer's parser limits its depth.
func (s *stored) parseGroup(n *column.Node, rep int16) (*group, error) {
	g := &group{def: n.Def, first: len(s.leaves), value: none}
	value, typed := child(n, valueName), child(n, typedName)
	others := len(n.Children)
	if n == s.node {
		others-- // the metadata
	}
	if value != nil && isBytes(value) {
		others--
		g.value = len(s.leaves)
		s.leaves = append(s.leaves, value.Leaf)
	}
	g.firstTyped = len(s.leaves)
	if typed != nil {
		others--
		if err := s.parseTyped(g, typed, rep); err != nil {
			return nil, err
		}
	}
	g.end = len(s.leaves)
	if others != 0 || g.first == g.end || n.Kind == schema.List || n.Kind == schema.Map {
		return nil, s.refuse(n)
	}
	return g, nil
}

func (s *stored) parseTyped(g *group, typed *column.Node, rep int16) (err error) {
	g.typedDef = typed.Def
	switch {
	case typed.Leaf != nil:
		s.leaves = append(s.leaves, typed.Leaf)
		g.scalar, err = newScalar(typed.Leaf, s.dialect)
		return err
	case typed.Kind == schema.List:
		g.elementRep = rep + 1
		g.element, err = s.parseGroup(typed.Children[0], g.elementRep)
		return err
	case typed.Kind != schema.Struct || len(typed.Children) == 0:
		return s.refuse(typed)
	}
	byName := func(a, b *column.Node) int { return s.dialect.compareNames([]byte(a.Name), []byte(b.Name)) }
	g.byName = make(map[string]int, len(typed.Children))
	for i, part := range slices.SortedFunc(slices.Values(typed.Children), byName) {
		if _, taken := g.byName[part.Name]; taken {
			return s.refuse(typed)
		}
		parsed, err := s.parseGroup(part, rep)
		if err != nil {
			return err
		}
		g.byName[part.Name] = i
		g.fields = append(g.fields, field{group: parsed, name: []byte(part.Name)})
	}
	return nil
}

func (g *group) shredding() schema.Type {
	switch {
	case g.scalar != nil:
		return g.scalar.shredding()
	case g.element != nil:
		return schema.Type{Kind: schema.List, Fields: []schema.Field{{Type: g.element.shredding()}}}
	case g.fields != nil:
		object := schema.Type{Kind: schema.Struct}
		for _, f := range g.fields {
			object.Fields = append(object.Fields, schema.Field{Name: string(f.name), Type: f.shredding()})
		}
		return object
	default:
		return untyped
	}
}
