// Package schema is the format-neutral model of columns, types and values.
package schema

import (
	"fmt"
	"strings"
)

// MaxDepth is the deepest nesting of structs, lists and maps that is accepted.
const MaxDepth = 100

// Kind is a type without its parameters.
type Kind uint8

// The kinds, with the Go type of their values.
const (
	Opaque      Kind = iota // a type that maintd can name but not rewrite
	Boolean                 // bool
	Int8                    // int64
	Int16                   // int64
	Int32                   // int64
	Int64                   // int64
	Float                   // float64
	Double                  // float64
	Decimal                 // *big.Int, unscaled
	Date                    // int64, days since 1970-01-01
	Time                    // int64, nanoseconds since midnight
	Timestamp               // time.Time, the wall clock read as UTC
	TimestampTZ             // time.Time
	String                  // string
	Binary                  // []byte
	Fixed                   // []byte
	UUID                    // []byte
	Struct                  // no values
	List                    // no values
	Map                     // no values
	Variant                 // no values; stored as the binary pair metadata and value
	Geometry                // no values; stored as well-known binary, with straight edges
	Geography               // no values; the same, with edges that follow the globe
)

var kindNames = [...]string{
	"opaque", "boolean", "tinyint", "smallint", "int", "bigint", "float", "double", "decimal", "date", "time",
	"timestamp", "timestamptz", "string", "binary", "fixed", "uuid", "struct", "list", "map", "variant",
	"geometry", "geography",
}

func (k Kind) String() string { return kindNames[k] }

// IsInteger reports whether k is one of the four integer kinds.
func (k Kind) IsInteger() bool { return k >= Int8 && k <= Int64 }

// IsFloating reports whether values of kind k can be NaN.
func (k Kind) IsFloating() bool { return k == Float || k == Double }

// IsPrimitive reports whether k has values, and so an order.
func (k Kind) IsPrimitive() bool { return k >= Boolean && k <= UUID }

// Type is a column's type.
type Type struct {
	Kind      Kind
	Precision int     // Decimal: digits. Time and timestamps: digits after the second.
	Scale     int     // Decimal
	Length    int     // Fixed
	Fields    []Field // Struct: its fields. List: the element. Map: key, then value.
	Name      string  // Opaque: the format's name for the type
	// CRS is the coordinate reference system of a Geometry or a Geography, and EdgeAlgorithm the latter's.
	CRS, EdgeAlgorithm string
}

func (t Type) String() string {
	switch t.Kind {
	case Opaque:
		return t.Name
	case Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case Time, Timestamp, TimestampTZ:
		return fmt.Sprintf("%s(%d)", t.Kind, t.Precision)
	case Fixed:
		return fmt.Sprintf("fixed(%d)", t.Length)
	case Geometry:
		return fmt.Sprintf("geometry(%s)", t.CRS)
	case Geography:
		return fmt.Sprintf("geography(%s, %s)", t.CRS, t.EdgeAlgorithm)
	case Struct, List, Map:
		parts := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			parts[i] = f.Type.String()
			if t.Kind == Struct {
				parts[i] = f.Name + ": " + parts[i]
			}
		}
		return fmt.Sprintf("%s<%s>", t.Kind, strings.Join(parts, ", "))
	default:
		return t.Kind.String()
	}
}

// Field is a column, or a part of a nested one.
type Field struct {
	// ID is the field id that data files carry. It is unique in a schema.
	ID       int
	Name     string
	Type     Type
	Required bool
	// Default is what rows that were written before the field existed hold. Of a nested
	// type, it is a StructValue or Entries.
	Default Value
}

// Schema is a table's columns, in order.
type Schema []Field

// Find returns the field with the given id, at any depth.
func (s Schema) Find(id int) (Field, bool) {
	for _, f := range s {
		if f.ID == id {
			return f, true
		}
		if nested, ok := Schema(f.Type.Fields).Find(id); ok {
			return nested, true
		}
	}
	return Field{}, false
}

// Scalars returns the primitive fields that hold one value a row: columns and
// the fields of structs, the latter under dotted names.
func (s Schema) Scalars() []Field { return s.ScalarsOf(Kind.IsPrimitive) }

// ScalarsOf is Scalars for the kinds that are wanted.
func (s Schema) ScalarsOf(isWanted func(Kind) bool) []Field {
	var scalars []Field
	for _, f := range s {
		if isWanted(f.Type.Kind) {
			scalars = append(scalars, f)
		} else if f.Type.Kind == Struct {
			for _, nested := range Schema(f.Type.Fields).ScalarsOf(isWanted) {
				nested.Name = f.Name + "." + nested.Name
				scalars = append(scalars, nested)
			}
		}
	}
	return scalars
}

// Widens reports whether every value of the primitive type from is also, with
// the same meaning, a value of type to.
func Widens(from, to Type) bool {
	switch {
	case from.Kind.IsInteger() && to.Kind.IsInteger():
		return from.Kind <= to.Kind
	case from.Kind == Float && to.Kind == Double:
		return true
	case from.Kind != to.Kind || !from.Kind.IsPrimitive():
		return false
	case from.Kind == Decimal:
		return from.Scale <= to.Scale && from.Precision-from.Scale <= to.Precision-to.Scale
	default:
		return from.Precision <= to.Precision && from.Length == to.Length
	}
}
