package rewrite_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal"
	"github.com/apache/arrow-go/v18/parquet/variant"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/sharedmap"
)

var (
	paimonDialect = rewrite.Dialect{Int96: true, PlainVariant: true}
	memberNames   = []string{"a", "b", "value", "é"}
	documents     = schema.Schema{field(1, schema.Int64), field(2, schema.Variant)}
)

func kind(k schema.Kind) schema.Type { return schema.Type{Kind: k} }

func objectWith(name string, t schema.Type) schema.Type {
	return schema.Type{Kind: schema.Struct, Fields: []schema.Field{{Name: name, Type: t}}}
}

func arrayWith(element schema.Type) schema.Type {
	return schema.Type{Kind: schema.List, Fields: []schema.Field{{Type: element}}}
}

// encoded is a variant in the model, which arrow-go encodes.
func encoded(document any) record {
	var b variant.Builder
	check(b.Append(document))
	v := must(b.Build())
	return record{-1: v.Metadata().Bytes(), -2: v.Bytes()}
}

func (g *generator) document(depth int) any {
	switch n := int64(g.Uint64()) >> g.IntN(64); g.IntN(8 + 4*min(depth, 2)) {
	case 0:
		return pick[any](g, nil, true, false)
	case 1, 2:
		return n
	case 3:
		return strings.Repeat("é", g.IntN(40))
	case 4:
		return pick[any](g, float64(n), float32(n), g.bytes(3), arrow.Date32(n))
	case 5:
		return variant.DecimalValue[decimal.Decimal32]{Scale: uint8(g.IntN(2)), Value: decimal.Decimal32(n % 1e9)}
	case 6, 7:
		return variant.DecimalValue[decimal.Decimal64]{Scale: 1, Value: decimal.Decimal64(n % 1e18)}
	case 8, 9, 10:
		elements := make([]any, g.IntN(4))
		for i := range elements {
			elements[i] = g.document(depth - 1)
		}
		return elements
	default:
		object := map[string]any{}
		for _, name := range memberNames {
			if !g.oneIn(3) {
				object[name] = g.document(depth - 1)
			}
		}
		return object
	}
}

func (g *generator) shredding(depth int) schema.Type {
	switch {
	case depth == 0 || g.oneIn(5):
		decimal := schema.Type{Kind: schema.Decimal, Precision: pick(g, 5, 9, 18, 30), Scale: 1}
		return pick(g, decimal, decimal, kind(schema.Variant), kind(schema.Boolean), kind(schema.Int8), kind(schema.Int32),
			kind(schema.Int64), kind(schema.String), kind(schema.Binary), kind(schema.Double), kind(schema.Date))
	case g.oneIn(3):
		return arrayWith(g.shredding(depth - 1))
	}
	object := kind(schema.Struct)
	for _, i := range g.Perm(len(memberNames))[:1+g.IntN(3)] {
		object.Fields = append(object.Fields, schema.Field{Name: memberNames[i], Type: g.shredding(depth - 1)})
	}
	return object
}

// mapVariants returns a model value with each variant replaced.
func mapVariants(value any, t schema.Type, replace func(record) any) any {
	switch v := value.(type) {
	case record:
		if t.Kind == schema.Variant {
			return replace(v)
		}
		mapped := record{}
		for _, part := range t.Fields {
			mapped[part.ID] = mapVariants(v[part.ID], part.Type, replace)
		}
		return mapped
	case []any:
		mapped := make([]any, len(v))
		for i := range v {
			mapped[i] = mapVariants(v[i], entryOf(t).Type, replace)
		}
		return mapped
	}
	return value
}

var typeNames = map[variant.Type]string{
	variant.Null: "Null", variant.Int8: "Int8", variant.Int64: "Int64", variant.String: "String", variant.Object: "Object",
}

// spelled shows a variant with the type of every scalar, as arrow-go decodes it.
func spelled(v variant.Value) string {
	var parts []string
	switch value := v.Value().(type) {
	case variant.ObjectValue:
		for name, member := range value.Values() {
			parts = append(parts, name+": "+spelled(member))
		}
	case variant.ArrayValue:
		for element := range value.Values() {
			parts = append(parts, spelled(element))
		}
	default:
		parts = []string{fmt.Sprint(value)}
	}
	return fmt.Sprint(cmp.Or(typeNames[v.Type()], fmt.Sprint(v.Type())), " ", parts)
}

func spelledRows(rows []any, columns schema.Schema) []any {
	rows = slices.Clone(rows)
	for i, row := range rows {
		rows[i] = mapVariants(row, structOf(columns).Type, func(r record) any {
			return spelled(must(variant.New(r[-1].([]byte), r[-2].([]byte))))
		})
	}
	return rows
}

// variantTable writes and reads files with variants in one dialect.
type variantTable struct {
	*testing.T
	columns schema.Schema
	dialect rewrite.Dialect
}

func (v variantTable) task(shredding rewrite.Shredding, inputs ...rewrite.Input) rewrite.Task {
	task, _ := newTask(v, v.columns, inputs...)
	task.Dialect, task.Writer.Shredding = v.dialect, shredding
	return task
}

func (v variantTable) rewrite(shredding rewrite.Shredding, inputs ...rewrite.Input) rewrite.Output {
	return run(v.T, newEngine(256*mib), v.task(shredding, inputs...))[0]
}

func (v variantTable) write(rows []any, shreddings map[int]schema.Type) rewrite.Input {
	return asInput(v.rewrite(rewrite.Shredding{Declared: shreddings}, foreignFile{}.write(v, v.columns, rows)))
}

func (v variantTable) wantRows(file rewrite.Input, want []any) {
	v.Helper()
	plain := readRows(v.rewrite(rewrite.Shredding{}, file).Location, v.columns)
	wantRows(v.T, spelledRows(plain, v.columns), spelledRows(want, v.columns))
}

func documentRows(n int, document func(i int) any) []any {
	rows := make([]any, n)
	for i := range rows {
		rows[i] = record{1: int64(i), 2: encoded(document(i))}
	}
	return rows
}

func TestVariantsKeepTheirValuesFromOneShreddingToAnother(t *testing.T) {
	nested := func(id int, k schema.Kind, parts ...schema.Field) schema.Field {
		f := field(id, k)
		f.Type.Fields = parts
		return f
	}
	key, always := field(7, schema.String), field(9, schema.Variant)
	key.Required, always.Required = true, true
	columns := schema.Schema{
		field(1, schema.Int64), field(2, schema.Variant), always, nested(3, schema.Struct, field(4, schema.Variant)),
		nested(5, schema.List, nested(6, schema.Map, key, field(8, schema.Variant))),
	}
	for seed := range 40 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := newGenerator(seed)
			table := variantTable{t, columns, pick(g, rewrite.Dialect{}, paimonDialect)}
			anyShreddings := func() map[int]schema.Type {
				return map[int]schema.Type{2: g.shredding(3), 4: g.shredding(2), 8: g.shredding(2), 9: g.shredding(1)}
			}
			usual := anyShreddings()
			var inputs []rewrite.Input
			var want []any
			for range 4 {
				rows := make([]any, 1+g.IntN(80))
				gone := roaring64.New()
				for i := range rows {
					rows[i] = mapVariants(g.value(structOf(columns)), structOf(columns).Type,
						func(record) any { return encoded(g.document(3)) })
					if i > 0 && g.oneIn(9) {
						gone.AddInt(i)
					} else {
						want = append(want, rows[i])
					}
				}
				input := table.write(rows, pick(g, usual, usual, anyShreddings(), nil))
				input.Deleted = deleting(gone)
				inputs = append(inputs, input)
			}
			task := table.task(pick(g, rewrite.Shredding{Declared: usual}, rewrite.Shredding{FollowInputs: true}), inputs...)
			task.Reencode, task.Trace = g.oneIn(3), g.oneIn(2)
			outputs := run(t, newEngine(64*mib), task)
			defer rewrite.Release(outputs)
			table.wantRows(asInput(outputs[0]), want)
		})
	}
}

func TestOnlyFilesOfAnotherShreddingAreDecoded(t *testing.T) {
	for _, dialect := range []rewrite.Dialect{{}, paimonDialect} {
		table := variantTable{t, documents, dialect}
		many := documentRows(12_000, func(i int) any { return map[string]any{"a": []any{fmt.Sprint(i)}, "b": true} })
		usual := table.write(many, map[int]schema.Type{2: objectWith("a", arrayWith(kind(schema.String)))})
		odd := table.write(many[:10], map[int]schema.Type{2: objectWith("b", kind(schema.Boolean))})

		output := table.rewrite(rewrite.Shredding{FollowInputs: true}, usual, odd, usual)

		const leaves = 6 // the id, the metadata, three values and the strings
		if got := output.Paths; got.Decoded != 10*leaves || got.Copied == 0 || !slices.Equal(output.Shredded, []int{2}) {
			t.Errorf("values took the paths %+v, and the fields %v are shredded", got, output.Shredded)
		}
		table.wantRows(asInput(output), slices.Concat(many, many[:10], many))
	}
}

func TestRowsAreFollowedThroughFilesOfAnotherShredding(t *testing.T) {
	table, rows := variantTable{t, documents, rewrite.Dialect{}}, documentRows(10, func(i int) any { return i })
	usual := map[int]schema.Type{2: kind(schema.Int8)}
	odd := table.write(rows, map[int]schema.Type{2: kind(schema.String)})
	odd.Deleted = deleting(roaring64.BitmapOf(0, 3))
	task := table.task(rewrite.Shredding{Declared: usual}, table.write(rows, usual), odd, table.write(rows, usual))
	task.Trace = true
	outputs := run(t, newEngine(64*mib), task)
	defer rewrite.Release(outputs)

	some := roaring64.BitmapOf(3, 4)
	found := must(rewrite.Follow(t.Context(), outputs, map[int]*roaring64.Bitmap{0: some, 1: some, 2: some}))

	if got, want := found[0].ToArray(), []uint64{3, 4, 12, 21, 22}; !slices.Equal(got, want) {
		t.Errorf("found the rows at %v, want %v", got, want)
	}
}

func TestAShreddingThatIsTooDeepIsCutOff(t *testing.T) {
	for _, dialect := range []rewrite.Dialect{{}, paimonDialect} {
		var object, array any = "x", "x"
		objects, arrays := kind(schema.String), kind(schema.String)
		for range 2 * schema.MaxDepth {
			object, array = map[string]any{"a": object}, []any{array}
			objects, arrays = objectWith("a", objects), arrayWith(arrays)
		}
		table, rows := variantTable{t, documents, dialect}, documentRows(2, func(i int) any { return []any{object, array}[i] })
		table.wantRows(table.write(rows, map[int]schema.Type{2: objects}), rows)
		table.wantRows(table.write(rows, map[int]schema.Type{2: arrays}), rows)
	}
}

func TestShreddingIsChargedToTheBudget(t *testing.T) {
	wide := kind(schema.Struct)
	for i := range 100 {
		wide.Fields = append(wide.Fields, schema.Field{Name: fmt.Sprint("f", i), Type: kind(schema.Int8)})
	}
	table := variantTable{t, documents, rewrite.Dialect{}}
	shred := func(rows, elements int) error {
		input := table.write(documentRows(rows, func(int) any { return make([]any, elements) }), nil)
		task := table.task(rewrite.Shredding{Declared: map[int]schema.Type{2: arrayWith(wide)}}, input)
		_, err := newEngine(64*mib).Run(t.Context(), task, nil)
		return err
	}
	// Each null takes 800 bytes of levels.
	if err := shred(100, 1000); err != nil {
		t.Errorf("many small rows, which can be shredded a few at a time, gave %v", err)
	}
	if err := shred(1, 100_000); !errors.As(err, new(*budget.TooLargeError)) {
		t.Errorf("one row that outgrows the budget gave %v", err)
	}
}

func TestTheMemoryThatAShreddingTaskAsksForSuffices(t *testing.T) {
	table, text := variantTable{t, documents, rewrite.Dialect{}}, strings.Repeat("x", 9*mib)
	rows := documentRows(2, func(int) any { return map[string]any{"a": text, "b": text} })
	task := table.task(rewrite.Shredding{Declared: map[int]schema.Type{2: objectWith("b", kind(schema.String))}},
		table.write(rows, map[int]schema.Type{2: objectWith("a", kind(schema.String))}))
	write := func(limit int64) error {
		_, err := newEngine(limit).Run(t.Context(), task, nil)
		return err
	}
	if need := statedNeed(t, 4*mib, write); write(need) != nil {
		t.Errorf("the %d MiB that it asked for gave %v", need/mib, write(need))
	}
}

func TestAVariantThatCannotBeShreddedIsBlamedOnItsFile(t *testing.T) {
	table, rows := variantTable{t, documents, rewrite.Dialect{}}, documentRows(3, func(i int) any { return []any{i} })
	good := table.write(rows, nil)
	value := rows[1].(record)[2].(record)
	value[-2] = value[-2].([]byte)[:3]
	bad := table.write(rows, nil)
	task := table.task(rewrite.Shredding{Declared: map[int]schema.Type{2: arrayWith(kind(schema.Int8))}}, good, bad, good)

	_, err := newEngine(64*mib).Run(t.Context(), task, nil)

	if culprit := rewrite.Blame(err); culprit == nil || culprit.Location != bad.Location ||
		fault.ClassOf(culprit.Cause) != fault.Unsupported {
		t.Errorf("got the error %v, want one that calls %s unsupported", err, bad.Location)
	}

	// As in a primary-key table, the pipeline makes a required column, and takes rows from a file beside its inputs.
	made := field(3, schema.Int64)
	made.Required = true
	task.Schema = append(schema.Schema{made}, documents...)
	task.Inputs, task.Needs.Others = []rewrite.Input{good}, []rewrite.Input{bad}
	task.Pipeline = func(ctx context.Context, w *rewrite.Workspace, sink *rewrite.Sink) error {
		other := bad
		other.Constants = map[int]schema.Value{made.ID: int64(1)}
		files := w.Open([]rewrite.Input{other}, w.Layout())
		defer files.Close()
		batch, err := files.Next(ctx)
		if err != nil {
			return err
		}
		return sink.Write(ctx, batch)
	}

	_, err = newEngine(64*mib).Run(t.Context(), task, nil)

	if culprit := rewrite.Blame(err); culprit == nil || culprit.Location != bad.Location {
		t.Errorf("with a pipeline: got the error %v, want one that blames %s", err, bad.Location)
	}
}

func TestNoNeedIsStatedThatShreddingCouldExceed(t *testing.T) {
	variants := variantTable{t, documents, rewrite.Dialect{}}
	arrays := map[int]schema.Type{2: arrayWith(kind(schema.Int8))}
	rows := documentRows(1, func(int) any { return []any{1} })
	maps := variantTable{t, mapColumns(field(5, schema.Int64)), paimonDialect}
	plainMap := foreignFile{}.write(t, maps.columns, []any{record{mapID: []any{record{mapKeyID: "a"}}}})
	for name, task := range map[string]rewrite.Task{
		"declared arrays": variants.task(rewrite.Shredding{Declared: arrays}, variants.write(rows, nil)),
		"followed arrays": variants.task(rewrite.Shredding{FollowInputs: true}, variants.write(rows, arrays)),
		"maps":            maps.task(shreddedMap(2, sharedmap.Plain), plainMap),
	} {
		_, err := newEngine(mib/4).Run(t.Context(), task, nil)
		if tooLarge, ok := errors.AsType[*budget.TooLargeError](err); !ok || tooLarge.Enough != 0 {
			t.Errorf("%s: got the error %v, want a lack of memory with no amount", name, err)
		}
	}
}

func TestShreddedValuesThatBreakTheSpecificationAreReadAsJavaReadsThem(t *testing.T) {
	part := func(id int, name string, t schema.Type) schema.Field {
		return schema.Field{ID: id, Name: name, Type: t}
	}
	pair := func(typed schema.Type) schema.Type {
		return structOf([]schema.Field{part(-2, "value", kind(schema.Binary)), part(-3, "typed_value", typed)}).Type
	}
	integer := kind(schema.Int64)
	object := structOf([]schema.Field{part(-4, "a", pair(integer))}).Type
	withA, withB := encoded(map[string]any{"a": "old"}), encoded(map[string]any{"b": "x"})
	five, millis := record{-4: record{-3: int64(5)}}, schema.Type{Kind: schema.Timestamp, Precision: 3}
	for name, c := range map[string]struct {
		typed           schema.Type
		parts           record
		iceberg, paimon string // a value, or a phrase of the error
		isUnsupported   bool
	}{
		"narrow number":   {integer, record{-3: int64(5)}, "Int64 [5]", "Int8 [5]", false},
		"neither":         {integer, record{}, "Null [<nil>]", "neither", false},
		"both":            {integer, record{-2: []byte{0}, -3: int64(5)}, "both", "Int8 [5]", false},
		"field twice":     {object, record{-2: withA[-2], -3: five}, "Object [a: Int64 [5]]", "twice", false},
		"no object":       {object, record{-2: []byte{0}, -3: five}, "no object", "no object", false},
		"null field":      {object, record{-3: record{}}, "Object []", "neither", false},
		"cut short":       {object, record{-3: record{-4: record{-2: []byte{6 << 2}}}}, "shorter", "shorter", false},
		"unlisted name":   {object, record{-1: withB[-1], -2: withB[-2], -3: five}, "lacks", "Object [a: Int8 [5] b: String [x]]", false},
		"unknown version": {integer, record{-1: []byte{2, 0, 0}}, "version 2", "version 2", true},
		"fixed bytes":     {schema.Type{Kind: schema.Fixed, Length: 4}, record{}, "not read", "not read", true},
		"milliseconds":    {millis, record{-3: newGenerator(1).primitive(millis)}, "not read", "TIMESTAMP(6)", true},
	} {
		t.Run(name, func(t *testing.T) {
			stored := part(2, "c2", pair(c.typed))
			stored.Type.Fields = append(stored.Type.Fields, variantParts[0])
			if c.parts[-1] == nil {
				c.parts[-1] = withA[-1]
			}
			input := foreignFile{}.write(t, schema.Schema{stored}, []any{record{2: c.parts}})
			for dialect, want := range map[rewrite.Dialect]string{{}: c.iceberg, paimonDialect: c.paimon} {
				task, dir := newTask(t, documents[1:], input)
				task.Dialect = dialect
				outputs, err := newEngine(64*mib).Run(t.Context(), task, nil)
				if err == nil {
					wantRows(t, spelledRows(readRows(outputs[0].Location, task.Schema), task.Schema), []any{record{2: want}})
					continue
				}
				wantFailure(t, err, dir, want, input.Location)
				if got := fault.ClassOf(err); (got == fault.Unsupported) != c.isUnsupported {
					t.Errorf("the error %v has the class %v", err, got)
				}
			}
		})
	}
}
