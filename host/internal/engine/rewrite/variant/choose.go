package variant

import (
	"cmp"
	"maps"
	"slices"

	"maintd/host/internal/base/schema"
)

// The defaults by which both Java writers infer a shredding.
const (
	minFieldShare = 0.1
	maxFields     = 300
)

// Tally chooses one shredding for files that each have their own. It unites their fields,
// and gives each the type that it has in the most rows. The zero value has seen no file.
type Tally struct {
	root   part
	widest int // the most fields in one file
}

// part is a whole variant, a field or an element.
type part struct {
	rows    int64 // in the files that have columns for it
	types   []vote
	element *part
	fields  map[string]*part
}

type vote struct {
	schema.Type // without its fields
	rows        int64
}

// Add counts a file. One that does not shred the variant has no say.
func (t *Tally) Add(shredding schema.Type, rows int64) {
	if shredding.Kind != schema.Variant {
		t.widest = max(t.widest, t.root.add(shredding, rows))
	}
}

// add returns the number of fields, at any depth.
func (p *part) add(shredding schema.Type, rows int64) (fields int) {
	p.rows += rows
	at := slices.IndexFunc(p.types, func(v vote) bool { return holdAlike(v.Type, shredding) })
	if at < 0 {
		at = len(p.types)
		p.types = append(p.types, vote{Type: schema.Type{Kind: shredding.Kind, Scale: shredding.Scale}})
	}
	p.types[at].rows += rows
	p.types[at].Precision = max(p.types[at].Precision, shredding.Precision)
	if shredding.Kind == schema.List {
		p.element = cmp.Or(p.element, &part{})
		return p.element.add(shredding.Fields[0].Type, rows)
	}
	for _, f := range shredding.Fields {
		if p.fields == nil {
			p.fields = map[string]*part{}
		}
		p.fields[f.Name] = cmp.Or(p.fields[f.Name], &part{})
		fields += 1 + p.fields[f.Name].add(f.Type, rows)
	}
	return fields
}

// holdAlike reports whether a column of the more precise type takes the values of both.
func holdAlike(a, b schema.Type) bool {
	if a.Kind != schema.Decimal || b.Kind != schema.Decimal {
		return a.Kind == b.Kind && a.Precision == b.Precision
	}
	low, high := min(a.Precision, b.Precision), max(a.Precision, b.Precision)
	return a.Scale == b.Scale && (low > maxDecimal4Digits || high <= maxDecimal4Digits) &&
		(low > maxDecimal8Digits || high <= maxDecimal8Digits)
}

func (p *part) commonest() schema.Type {
	return slices.MaxFunc(p.types, func(a, b vote) int { return cmp.Compare(a.rows, b.rows) }).Type
}

// Shredding leaves out the fields that few rows have columns for, so that it does not grow
// from one compaction to the next.
func (t *Tally) Shredding() schema.Type {
	if len(t.root.types) == 0 {
		return untyped
	}
	// A field never has more rows than its object, so it stays behind it.
	candidates := t.root.appendFields(nil)
	slices.SortStableFunc(candidates, func(a, b *part) int { return cmp.Compare(b.rows, a.rows) })
	kept := map[*part]bool{}
	for _, field := range candidates[:min(len(candidates), max(maxFields, t.widest))] {
		kept[field] = float64(field.rows) >= minFieldShare*float64(t.root.rows)
	}
	return t.root.shredding(kept)
}

func (p *part) appendFields(fields []*part) []*part {
	switch p.commonest().Kind {
	case schema.List:
		return p.element.appendFields(fields)
	case schema.Struct:
		for _, name := range slices.Sorted(maps.Keys(p.fields)) {
			fields = p.fields[name].appendFields(append(fields, p.fields[name]))
		}
	default:
	}
	return fields
}

func (p *part) shredding(kept map[*part]bool) schema.Type {
	t := p.commonest()
	switch t.Kind {
	case schema.List:
		t.Fields = []schema.Field{{Type: p.element.shredding(kept)}}
	case schema.Struct:
		for _, name := range slices.Sorted(maps.Keys(p.fields)) {
			if field := p.fields[name]; kept[field] {
				t.Fields = append(t.Fields, schema.Field{Name: name, Type: field.shredding(kept)})
			}
		}
		if len(t.Fields) == 0 {
			return untyped
		}
	default:
	}
	return t
}
