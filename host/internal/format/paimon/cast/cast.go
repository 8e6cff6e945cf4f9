// Package cast gives the values that Paimon's reader shows for a column whose type has changed
// since a file was written. Values come and go in the form in which Parquet stores them.
package cast

import (
	"errors"
	"fmt"
	"math"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/project"
)

const (
	// Unbounded is the length of STRING and BYTES.
	Unbounded = math.MaxInt32
	// MaxPadding is the longest CHAR or BINARY to which values are padded.
	MaxPadding = 65535
)

// Type is a type with the details that matter only to a cast.
type Type struct {
	schema.Type
	// Declared is the schema file's spelling, for messages.
	Declared string
	// MaxLength counts the characters of text, or the bytes of binary. Writers do not enforce it.
	MaxLength int
	// Padded is set for CHAR and BINARY.
	Padded bool
}

// Why there is no cast between two types. Each continues "changed from A to B, ".
var (
	ErrNoRule   = errors.New("which Paimon's reader cannot cast")
	ErrTimeZone = errors.New("which each reader casts in the time zone of its own JVM")
	errTooLong  = fmt.Errorf("and maintd pads values to a length of at most %d", MaxPadding)
)

// Why a value has no cast. Each continues "the value V ".
var (
	errUnparsable = errors.New("is not in a form that can be cast")
	errOverflow   = errors.New("has too many digits, so some readers fail and others show null")
	errOutOfRange = errors.New("is out of the type's range")
	errChangesKey = errors.New("would change, though files are sorted by it")
)

// Cast is the change of one field from one type to another.
type Cast struct {
	column   string
	from, to Type
	rule     rule
	// IsKey refuses the values that the cast would change.
	IsKey bool
}

// convert appends the cast of one value that is not null.
type convert func(dst, value []byte) ([]byte, error)

// side is a type, and the leaf that says how its values are stored.
type side struct {
	Type
	leaf *column.Leaf
}

// rule makes a convert, which may keep scratch memory between calls.
type rule func(from, to side) convert

// New returns the cast of a column's field between two types that differ.
func New(column string, from, to Type) (*Cast, error) {
	c := &Cast{column: column, from: from, to: to}
	var err error
	if from.Kind.IsPrimitive() {
		c.rule, err = ruleFor(from, to)
	} else {
		err = checkNested(from.Type, to)
	}
	if err == nil && to.Padded && to.MaxLength > MaxPadding {
		err = errTooLong
	}
	if err != nil {
		return nil, fmt.Errorf("column %q changed from %s to %s, %w", column, from.Declared, to.Declared, err)
	}
	return c, nil
}

// From implements project.Cast.
func (c *Cast) From() schema.Type { return c.from.Type }

// Padding implements project.Cast.
func (c *Cast) Padding() int {
	if c.to.Padded {
		return c.to.MaxLength
	}
	return 0
}

// CanFail is false if every value is sure to have a cast.
func (c *Cast) CanFail() bool {
	from, to := c.from.Kind, c.to.Kind
	switch {
	case c.IsKey:
		return true
	case isNumber(from) || from == schema.Boolean:
		return to == schema.Decimal || isTimestamp(to)
	default:
		return !isBytes(from) || !isBytes(to)
	}
}

// Start implements project.Cast.
func (c *Cast) Start(from *column.Node, to *column.Leaf) project.Caster {
	if from.Leaf == nil {
		return c.startNested(from, to)
	}
	convert := c.rule(side{c.from, from.Leaf}, side{c.to, to})
	var out column.Column
	var result []byte
	return func(parts []*column.Column) (_ *column.Column, err error) {
		in := parts[0]
		if c.keepsAll(in) {
			return in, nil
		}
		out.Reset(to)
		out.AppendLevels(in, 0, in.Rows)
		for i := range in.Values() {
			value := in.Value(i)
			if result, err = convert(result[:0], value); err != nil {
				return nil, c.refuse(from.Leaf, value, err)
			}
			if c.IsKey && string(result) != string(value) {
				return nil, c.refuse(from.Leaf, value, errChangesKey)
			}
			out.AppendValue(result)
		}
		return &out, nil
	}
}

// keepsAll spares the commonest change, a longer VARCHAR, any copying.
func (c *Cast) keepsAll(in *column.Column) bool {
	if !isBytes(c.from.Kind) || !isBytes(c.to.Kind) || c.to.Padded {
		return false
	}
	for i := range in.Values() {
		if len(in.Value(i)) > c.to.MaxLength {
			return false
		}
	}
	return true
}

func (c *Cast) refuse(leaf *column.Leaf, value []byte, reason error) error {
	const shownBytes = 60
	shown := schema.Format(leaf.Type, leaf.Decode(value[:min(len(value), shownBytes)]))
	return fault.Unsupportedf("column %q changed from %s to %s, and the value %q %w; "+
		"change the type back, repair the rows that have such values, compact, and change it again",
		c.column, c.from.Declared, c.to.Declared, shown, reason)
}

// Bounds turns bounds on a file's values into bounds on their casts, or into nil.
// Cutting a value's end off keeps the order, which most other casts do not.
func (c *Cast) Bounds(lower, upper schema.Value) (schema.Value, schema.Value) {
	if c.from.Kind != c.to.Kind || !isBytes(c.to.Kind) || c.to.Padded {
		return nil, nil
	}
	cut := func(bound schema.Value) schema.Value {
		if text, isText := bound.(string); isText {
			return string(fitText([]byte(text), 0, c.to))
		}
		return fitBinary(nil, bound.([]byte), c.to)
	}
	return cut(lower), cut(upper)
}
