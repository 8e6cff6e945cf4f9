package cast

import (
	"errors"
	"unicode/utf8"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/project"
)

// An array, a map or a row can become text, and nothing else: [1, 2], {a -> 1} and {1, null}.
// Java neither cuts nor pads that text.

var errNotUTF8 = errors.New("is not UTF-8")

func checkNested(from schema.Type, to Type) error {
	switch {
	case to.Kind != schema.String:
		return ErrNoRule
	case from.Kind == schema.TimestampTZ:
		return ErrTimeZone
	case len(from.Fields) == 0 && !hasText(from.Kind):
		return ErrNoRule
	}
	for _, part := range from.Fields {
		if err := checkNested(part.Type, to); err != nil {
			return err
		}
	}
	return nil
}

// cursor walks the entries of one leaf.
type cursor struct {
	*column.Column
	level, value int
}

func (c *cursor) def() int16 {
	if c.Leaf.MaxDef == 0 {
		return 0
	}
	return c.Def[c.level]
}

// rep is 0 after the last entry, as it is at the start of a row.
func (c *cursor) rep() int16 {
	if c.level >= len(c.Rep) {
		return 0
	}
	return c.Rep[c.level]
}

// nestedPrinter writes the values of one field, at any depth, as text.
type nestedPrinter struct {
	cast *Cast
	node *column.Node
	// leaves are the cursors of the leaves under the field. The first tells of its shape.
	leaves []cursor
	parts  []*nestedPrinter
	// appendText is set for a primitive field.
	appendText convert
}

func (c *Cast) newNestedPrinter(t schema.Type, node *column.Node, all []cursor) *nestedPrinter {
	leaves := node.Leaves()
	p := &nestedPrinter{cast: c, node: node, leaves: all[leaves[0].Index:][:len(leaves)]}
	if node.Leaf != nil {
		p.appendText = printer(t, node.Leaf)
	}
	for i, child := range node.Children {
		p.parts = append(p.parts, c.newNestedPrinter(t.Fields[i].Type, child, all))
	}
	return p
}

func (c *Cast) startNested(from *column.Node, to *column.Leaf) project.Caster {
	cursors := make([]cursor, len(from.Leaves()))
	whole := c.newNestedPrinter(c.from.Type, from, cursors)
	var out column.Column
	var text []byte
	return func(parts []*column.Column) (_ *column.Column, err error) {
		for i, part := range parts {
			cursors[i] = cursor{Column: part}
		}
		out.Reset(to)
		for first := &cursors[0]; first.level < first.Levels(); {
			def := min(first.def(), from.Def)
			out.AppendLevel(def, first.rep())
			if def < from.Def {
				whole.skip()
				continue
			}
			if text, err = whole.append(text[:0]); err != nil {
				return nil, err
			}
			out.AppendValue(text)
		}
		return &out, nil
	}
}

// skip passes a null or an empty collection, which is one entry in each leaf.
func (p *nestedPrinter) skip() {
	for i := range p.leaves {
		p.leaves[i].level++
	}
}

// append writes the next value, and moves past it.
func (p *nestedPrinter) append(dst []byte) (_ []byte, err error) {
	switch {
	case p.leaves[0].def() < p.node.Def:
		p.skip()
		return append(dst, "null"...), nil
	case p.node.Kind == schema.Struct:
		dst, err = p.appendParts(append(dst, '{'), ", ")
		return append(dst, '}'), err
	case p.node.Kind == schema.Map:
		dst, err = p.appendEntries(append(dst, '{'))
		return append(dst, '}'), err
	case p.node.Kind == schema.List:
		dst, err = p.appendEntries(append(dst, '['))
		return append(dst, ']'), err
	default:
		return p.appendPrimitive(dst)
	}
}

func (p *nestedPrinter) appendParts(dst []byte, separator string) (_ []byte, err error) {
	for i, part := range p.parts {
		if i > 0 {
			dst = append(dst, separator...)
		}
		if dst, err = part.append(dst); err != nil {
			return dst, err
		}
	}
	return dst, nil
}

func (p *nestedPrinter) appendEntries(dst []byte) (_ []byte, err error) {
	first := &p.leaves[0]
	if first.def() == p.node.Def {
		p.skip()
		return dst, nil
	}
	for {
		if dst, err = p.appendParts(dst, " -> "); err != nil || first.rep() <= p.node.Rep {
			return dst, err
		}
		dst = append(dst, ", "...)
	}
}

func (p *nestedPrinter) appendPrimitive(dst []byte) ([]byte, error) {
	leaf := &p.leaves[0]
	value := leaf.Value(leaf.value)
	leaf.level++
	leaf.value++
	dst, err := p.appendText(dst, value)
	if isBytes(p.node.Kind) && !utf8.Valid(value) { // Java's decoder would replace parts of it
		err = errNotUTF8
	}
	if err != nil {
		return dst, p.cast.refuse(leaf.Leaf, value, err)
	}
	return dst, nil
}
