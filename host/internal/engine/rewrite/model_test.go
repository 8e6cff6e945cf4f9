package rewrite_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"maintd/host/internal/base/schema"
)

// The model of a row shares nothing with the engine: a struct, a map's entry and
// a variant are records, a list and a map are []any, and null is nil.
type record = map[int]any

var variantParts = []schema.Field{
	{ID: -1, Name: "metadata", Required: true, Type: schema.Type{Kind: schema.Binary}},
	{ID: -2, Name: "value", Required: true, Type: schema.Type{Kind: schema.Binary}},
}

func structOf(fields []schema.Field) schema.Field {
	return schema.Field{Required: true, Type: schema.Type{Kind: schema.Struct, Fields: fields}}
}

func partsOf(t schema.Type) []schema.Field {
	if t.Kind == schema.Variant {
		return variantParts
	}
	return t.Fields
}

func tenTo(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

type generator struct {
	*rand.Rand
	nextID int
}

func newGenerator(seed int) *generator {
	return &generator{Rand: rand.New(rand.NewPCG(uint64(seed), 1))}
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) fields(depth int) []schema.Field {
	fields := make([]schema.Field, 1+g.IntN(2+depth))
	for i := range fields {
		fields[i] = g.field(depth)
	}
	return fields
}

func (g *generator) field(depth int) schema.Field {
	f := schema.Field{ID: g.nextID, Name: fmt.Sprint("f", g.nextID), Required: g.oneIn(3)}
	g.nextID++
	f.Type.Kind = schema.Boolean + schema.Kind(g.IntN(int(schema.UUID)))
	if depth > 0 && g.oneIn(2) {
		f.Type.Kind = pick(g, schema.Struct, schema.Struct, schema.Struct, schema.List, schema.List, schema.Map, schema.Variant)
	}
	switch t := &f.Type; t.Kind {
	case schema.Decimal:
		t.Precision = 1 + g.IntN(30)
		t.Scale = g.IntN(t.Precision)
	case schema.Time, schema.Timestamp, schema.TimestampTZ:
		t.Precision = pick(g, 3, 6, 9)
	case schema.Fixed:
		t.Length = 1 + g.IntN(20)
	case schema.Struct:
		t.Fields = g.fields(depth - 1)
	case schema.List:
		t.Fields = []schema.Field{g.field(depth - 1)}
	case schema.Map:
		t.Fields = []schema.Field{g.field(0), g.field(depth - 1)}
		t.Fields[0].Required = true
	default:
	}
	return f
}

// evolve adds, drops, renames, reorders, relaxes and widens fields at any depth.
func (g *generator) evolve(t schema.Type) schema.Type {
	old := t.Fields
	t.Fields = nil
	for i, f := range old {
		if t.Kind == schema.Struct && g.oneIn(4) {
			continue
		}
		f.Type = g.evolve(f.Type)
		if g.oneIn(4) && (t.Kind != schema.Map || i > 0) {
			f.Required, f.Name = false, f.Name+"x"
		}
		t.Fields = append(t.Fields, f)
	}
	switch {
	case t.Kind == schema.Struct:
		for len(t.Fields) == 0 || g.oneIn(3) {
			f := g.field(1)
			if f.Type.Kind.IsPrimitive() && g.oneIn(2) {
				f.Default = g.primitive(f.Type)
			} else {
				f.Required = false
			}
			t.Fields = append(t.Fields, f)
		}
		g.Shuffle(len(t.Fields), func(i, j int) { t.Fields[i], t.Fields[j] = t.Fields[j], t.Fields[i] })
	case g.oneIn(2):
	case t.Kind.IsInteger():
		t.Kind = min(t.Kind+schema.Kind(g.IntN(3)), schema.Int64)
	case t.Kind == schema.Float:
		t.Kind = schema.Double
	case t.Kind == schema.Decimal:
		more := g.IntN(39 - t.Precision)
		t.Precision, t.Scale = t.Precision+more, t.Scale+g.IntN(more+1)
	case t.Precision > 0:
		t.Precision = min(t.Precision+pick(g, 3, 6), 9)
	}
	return t
}

func (g *generator) value(f schema.Field) any {
	if !f.Required && g.oneIn(4) {
		return nil
	}
	switch f.Type.Kind {
	case schema.Struct, schema.Variant:
		r := record{}
		for _, part := range partsOf(f.Type) {
			r[part.ID] = g.value(part)
		}
		return r
	case schema.List, schema.Map:
		entries := make([]any, g.IntN(4))
		for i := range entries {
			entries[i] = g.value(entryOf(f.Type))
		}
		return entries
	default:
		return g.primitive(f.Type)
	}
}

func entryOf(t schema.Type) schema.Field {
	if t.Kind == schema.Map {
		return structOf(t.Fields)
	}
	return t.Fields[0]
}

func (g *generator) bytes(n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(g.Uint32())
	}
	return b
}

func (g *generator) primitive(t schema.Type) schema.Value {
	if t.Kind != schema.Boolean && !g.oneIn(4) { // mostly from a few values, so that dictionaries pay
		g = newGenerator(g.IntN(6))
	}
	signed := int64(g.Uint64())
	switch t.Kind {
	case schema.Boolean:
		return g.oneIn(2)
	case schema.Int8, schema.Int16, schema.Int32, schema.Int64:
		return signed >> (64 - 8<<(t.Kind-schema.Int8))
	case schema.Date:
		return signed % 50_000
	case schema.Float, schema.Double:
		return pick(g, float64(float32(g.NormFloat64())), g.ExpFloat64()/3e300/3e300, 1.5, math.Copysign(0, -1), math.Inf(1), math.NaN())
	case schema.Decimal:
		n := new(big.Int).SetBytes(g.bytes(1 + g.IntN(16)))
		return n.Mul(n.Mod(n, tenTo(t.Precision)), big.NewInt(pick[int64](g, 1, -1)))
	case schema.Time:
		n := g.Int64N(int64(24 * time.Hour))
		return n - n%tenTo(9-t.Precision).Int64()
	case schema.Timestamp, schema.TimestampTZ:
		return time.Unix(0, signed/4-signed/4%tenTo(9-t.Precision).Int64()).UTC()
	case schema.String:
		return strings.Repeat(pick(g, "a", "é", "\U0010FFFF", "z"), pick(g, 0, 1, 2, 3, 70))
	case schema.Fixed:
		return g.bytes(t.Length)
	case schema.UUID:
		return g.bytes(16)
	default:
		return g.bytes(g.IntN(5))
	}
}

// projected is what a value written as from reads as under to.
func projected(value any, from, to schema.Type, constants map[int]schema.Value) any {
	switch v := value.(type) {
	case record:
		r := record{}
		for _, f := range partsOf(to) {
			at := slices.IndexFunc(partsOf(from), func(old schema.Field) bool { return old.ID == f.ID })
			if constant, ok := constants[f.ID]; ok {
				r[f.ID] = constant
			} else if at >= 0 {
				r[f.ID] = projected(v[f.ID], partsOf(from)[at].Type, f.Type, constants)
			} else {
				r[f.ID] = f.Default
			}
		}
		return r
	case []any:
		entries := make([]any, len(v))
		for i, entry := range v {
			entries[i] = projected(entry, entryOf(from).Type, entryOf(to).Type, constants)
		}
		return entries
	case *big.Int:
		return new(big.Int).Mul(v, tenTo(to.Scale-from.Scale))
	default:
		return value
	}
}

// visitValues calls visit for each non-null primitive value under a field.
func visitValues(f schema.Field, value any, visit func(id int, value schema.Value)) {
	switch v := value.(type) {
	case nil:
	case record:
		for _, part := range f.Type.Fields {
			visitValues(part, v[part.ID], visit)
		}
	case []any:
		for _, entry := range v {
			visitValues(entryOf(f.Type), entry, visit)
		}
	default:
		visit(f.ID, v)
	}
}
