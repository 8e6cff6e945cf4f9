package table

import (
	"strings"

	"maintd/host/internal/base/schema"
)

// Spec is a way of partitioning. An unpartitioned table's has no fields.
type Spec struct {
	ID     int
	Fields []PartitionField
}

// PartitionField derives one partition value from a column.
type PartitionField struct {
	Name     string
	SourceID int
	Type     schema.Type // of the derived value
	// Transform is nil if the value is the column's own.
	Transform Transform
	// Spell, if set, prints a non-null value as the format's folder names do,
	// unescaped, where that differs from schema.Format.
	Spell func(schema.Value) string
	// IsSpelling, if set, reports whether a text that schema.Parse refuses is how Spell or the
	// Transform prints some value.
	IsSpelling func(string) bool
	// NullName is the table's own name for null in folder names, if it has one.
	NullName string
}

// Transform is a function from a column's values to partition values.
type Transform interface {
	// Apply maps a non-null value. It reports false if it cannot say, or if the
	// transform tells nothing about the column.
	Apply(schema.Value) (schema.Value, bool)
	// PreservesOrder reports whether a <= b implies Apply(a) <= Apply(b).
	PreservesOrder() bool
	// Format prints a non-null partition value for people: 2026-10 for a month.
	Format(schema.Value) string
	String() string
}

// Partition is one value for each field of a spec.
type Partition struct {
	Spec   *Spec
	Values []schema.Value
}

// Text prints the i-th value for people; nil is null.
func (p *Partition) Text(i int) *string {
	field, value := p.Spec.Fields[i], p.Values[i]
	if value == nil {
		return nil
	}
	if field.Transform != nil {
		return new(field.Transform.Format(value))
	}
	return new(schema.Format(field.Type, value))
}

// Map returns the values as text, by field name.
func (p *Partition) Map() map[string]*string {
	values := make(map[string]*string, len(p.Values))
	for i, field := range p.Spec.Fields {
		values[field.Name] = p.Text(i)
	}
	return values
}

// String prints the partition as k=v,k=v.
func (p *Partition) String() string {
	pairs := make([]string, len(p.Values))
	for i, field := range p.Spec.Fields {
		pairs[i] = field.Name + "=null"
		if value := p.Text(i); value != nil {
			pairs[i] = field.Name + "=" + *value
		}
	}
	return strings.Join(pairs, ",")
}
