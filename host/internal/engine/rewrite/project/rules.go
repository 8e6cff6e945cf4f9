package project

import (
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// Format is a table format, whose Java readers say what a file holds.
type Format int

// The formats. With none, a value is only ever converted to one that means the same.
const (
	Iceberg Format = iota + 1
	Paimon
)

// Rules say how to read a file that was not written as the format's writers do it today:
// one that was imported, or is from an old version.
type Rules struct {
	Format Format
	// WrittenTypes has, by field id, the primitive types of the schema that the table records
	// for the file. Paimon reads the file as those, and only then widens its values.
	WrittenTypes map[int]schema.Type
	// ByPosition gives the columns of a file that has no field ids the ids 1, 2, 3 and so on.
	ByPosition bool
	// NamesMustAgree makes a file ambiguous in which a column that is read by position has another name.
	NamesMustAgree bool
}

// reading is what a format's readers take a stored leaf for.
type reading struct {
	// as describes the values, after cut if that is set.
	as  *column.Leaf
	cut converter
	// reorders says that the bounds of the stored values are none of those that are read.
	reorders bool
}

// planStored plans the values of a leaf that the file stores.
func (p *Projection) planStored(stored, wanted *column.Leaf) (plan leafPlan, err error) {
	r := reading{as: stored}
	switch p.rules.Format {
	case Iceberg:
		r, err = icebergReading(stored, wanted, p.hasDictionary)
	case Paimon:
		r, err = paimonReading(stored, p.rules.writtenLeaf(wanted), p.hasDictionary)
	}
	if err != nil {
		return plan, err
	}
	plan = leafPlan{
		source: p.read(stored), stored: true, out: column.Column{Leaf: wanted},
		convert: r.cut.then(newConverter(r.as, wanted)), reorders: r.reorders,
	}
	if r.cut == nil {
		plan.lossless = r.as
	}
	return plan, nil
}

// writtenLeaf returns a leaf of the type that a field had when the file was written.
func (r Rules) writtenLeaf(wanted *column.Leaf) *column.Leaf {
	written, isKnown := r.WrittenTypes[wanted.ID]
	if !isKnown {
		return wanted
	}
	layout, err := column.NewLayout(schema.Schema{{Type: written}}, column.Storage{Int96: true})
	if err != nil { // a type that no file stores
		return wanted
	}
	return layout.Leaves[0]
}

// takenFor reads a leaf's bytes as values of another type.
func takenFor(stored *column.Leaf, t schema.Type) reading {
	as := *stored
	as.Type, as.Unsigned = t, false
	return reading{as: &as, reorders: stored.Unsigned}
}

// refused lets only nulls through.
func refused(wanted *column.Leaf) reading { return reading{as: wanted, cut: refuseValue} }

func refuseOtherScale(stored *column.Leaf, scale int) error {
	if stored.Type.Kind != schema.Decimal || stored.Type.Scale == scale {
		return nil
	}
	return ambiguousf("it stores %s as %s, and the table's scale is %d", stored.Name(), stored.Type, scale)
}

// otherUnitInDictionary is for a fault that the batch readers of both formats have: they scale
// plain timestamps to the table's unit, and show those of a dictionary as they are stored.
func otherUnitInDictionary(stored *column.Leaf) error {
	return ambiguousf("it stores %s as a dictionary of %s, which is not the table's unit", stored.Name(), stored.Type)
}

// The precisions of the units that Parquet has for times and timestamps.
const millis, micros, nanos = 3, 6, 9
