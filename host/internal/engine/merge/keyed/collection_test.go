package keyed

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

func nestedType(kind schema.Kind, parts ...schema.Type) schema.Type {
	t := schema.Type{Kind: kind}
	for i, part := range parts {
		t.Fields = append(t.Fields, schema.Field{Name: string(rune('a' + i)), Type: part})
	}
	return t
}

var (
	realType = schema.Type{Kind: schema.Double}
	textType = schema.Type{Kind: schema.String}

	realList   = nestedType(schema.List, realType)
	realMap    = nestedType(schema.Map, realType, realType)
	mapList    = nestedType(schema.List, realMap)
	timedMap   = nestedType(schema.Map, realType, nestedType(schema.Struct, textType, textType))
	rowList    = nestedType(schema.List, nestedType(schema.Struct, realType, realType, realList))
	firstField = []string{"a"}
	hashByKey  = func(key []schema.Value) (uint32, error) {
		number, _ := key[0].(float64)
		return uint32(number), nil
	}
)

// shred stores a value that is written in JSON. A struct is an array of its
// fields, a map one of pairs, and NaN a string.
func shred(batch *column.Batch, node *column.Node, value any, rep int16) {
	stop := func(def int16) {
		for _, leaf := range node.Leaves() {
			batch.Columns[leaf.Index].AppendLevel(def, rep)
		}
	}
	items, _ := value.([]any)
	switch {
	case value == nil:
		stop(node.Def - 1)
	case node.Leaf != nil:
		if value == "NaN" {
			value = math.Float64frombits(math.Float64bits(math.NaN()) + uint64(batch.Columns[0].Levels()))
		}
		stop(node.Def)
		batch.Columns[node.Leaf.Index].AppendValue(must(node.Leaf.Encode(value)))
	case node.Kind == schema.Struct:
		for i, child := range node.Children {
			shred(batch, child, items[i], rep)
		}
	case len(items) == 0:
		stop(node.Def)
	default:
		for _, item := range items {
			parts := []any{item}
			if node.Kind == schema.Map {
				parts = item.([]any)
			}
			for i, child := range node.Children {
				shred(batch, child, parts[i], rep)
			}
			rep = node.Rep + 1
		}
	}
}

// folding applies one aggregate to values in JSON.
type folding struct {
	*aggregator
	layout *column.Layout
}

func newFolding(a Aggregate, t schema.Type) folding {
	layout := must(column.NewLayout(schema.Schema{{Name: "c", Type: t}}, column.Storage{}))
	f := folding{newAggregator(a, layout.Root.Children[0]), layout}
	f.reserved = math.MaxInt64 // there is no budget to charge
	return f
}

func (f folding) parse(text string) cell {
	var value any
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		panic(err)
	}
	if value == nil {
		return cell{}
	}
	batch := column.NewBatch(f.layout.Leaves)
	shred(batch, f.layout.Root.Children[0], value, 0)
	return cell{nested: record{batch: batch}}
}

// stored spells out a value's levels and values.
func (f folding) stored(c cell) (text string) {
	for _, p := range f.collection.locate(c) {
		text += fmt.Sprint(p.column.Def, p.column.Rep)
		for i := range p.column.Values() {
			text += fmt.Sprint(" ", p.column.Leaf.Decode(p.column.Value(i)))
		}
		text += "; "
	}
	return text
}

// apply takes values between spaces. One that starts with ~ is retracted, and one with < is late.
func (f folding) apply(steps string) (result cell, err error) {
	for step := range strings.FieldsSeq(steps) {
		switch step[0] {
		case '~':
			result, err = f.retract(result, f.parse(step[1:]))
		case '<':
			result, err = f.addLate(result, f.parse(step[1:]))
		default:
			result, err = f.add(result, f.parse(step))
		}
		if err != nil {
			break
		}
	}
	return result, err
}

func TestListsAndMapsMergeAsInJava(t *testing.T) {
	distinct := Aggregate{Function: collect, Distinct: true}
	keyed := Aggregate{Function: nestedUpdate, NestedKey: firstField}
	limited := Aggregate{Function: nestedUpdate, NestedKey: firstField, CountLimit: new(2), HashNestedKey: hashByKey}
	for _, c := range []struct {
		Aggregate
		schema.Type
		steps, want string
	}{
		{Aggregate{Function: collect}, realList, `null [1,null] [] null [1,2]`, `[1,null,1,2]`},
		{Aggregate{Function: collect}, realList, `[] []`, `[]`},
		{Aggregate{Function: collect}, realList, `~[1] ~null`, `null`},
		{Aggregate{Function: collect}, realList, `[1,2,1,null,1] ~[1,null,1,3]`, `[2,1]`},
		{Aggregate{Function: collect}, realList, `[1] <[2]`, `[1,2]`},
		{Aggregate{Function: collect, IgnoreRetract: true}, realList, `[1] <[2] ~[1]`, `[2,1]`},
		{distinct, realList, `[0,0,"NaN",null] [-0.0,"NaN",null]`, `[0,"NaN",null,-0.0]`},
		{distinct, mapList,
			`[[[1,2],[3,4]],[]] [[[3,4],[1,2]],[[1,null]],null,[]]`, `[[[1,2],[3,4]],[],[[1,null]],null]`},
		{Aggregate{Function: collect, Distinct: true, IgnoreRetract: true}, mapList, `[[]] <[[],[]]`, `[[],[]]`},

		{Aggregate{Function: mergeMap}, realMap, `[[1,1],[2,2]] null [[2,null],[3,3]]`, `[[1,1],[2,null],[3,3]]`},
		{Aggregate{Function: mergeMap}, realMap, `[[1,1]] <[[1,0],[2,0]] ~[[2,9]]`, `[[1,1]]`},
		{Aggregate{Function: mergeMapByTime}, timedMap,
			`[[1,["x","5"]],[2,["x","5"]]] [[1,["y","5"]],[2,null],[3,["y",null]]]`, `[[1,["x","5"]]]`},
		{Aggregate{Function: mergeMapByTime, TimeField: "a"}, timedMap,
			`[[1,["😀","9"]]] [[1,["\uFFFD","0"]]]`, `[[1,["\uFFFD","0"]]]`},
		{Aggregate{Function: mergeMapByTime}, timedMap, `[] ~[]`, "fields.c.ignore-retract"},

		{Aggregate{Function: nestedUpdate}, rowList,
			`[null,[1,1,[1]]] [[1,1,[1]],[1,1,[]]] ~[[1,1,[1]]]`, `[[1,1,[]]]`},
		{Aggregate{Function: nestedUpdate, CountLimit: new(2)}, rowList,
			`[[1,1,[]]] [null,[2,2,[]],[3,3,[]]]`, `[[1,1,[]],[2,2,[]]]`},
		{keyed, rowList,
			`[[1,1,[1,2]],[null,1,[]],[2,1,[]]] [[1,null,[3]],[null,2,[]]] ~[[2,9,[]]]`, `[[1,null,[3]],[null,2,[]]]`},
		{Aggregate{Function: nestedUpdate, NestedKey: firstField, NestedSequence: []string{"b"}}, rowList,
			`[[1,5,[]],[2,5,[]]] [[1,null,[1]],[2,5,[1]]]`, `[[1,5,[]],[2,5,[1]]]`},
		{Aggregate{Function: nestedUpdate, NestedKey: firstField, NullKeys: IgnoreNullKeys}, rowList,
			`[[null,1,[]]]`, `[]`},
		{Aggregate{Function: nestedUpdate, NestedKey: firstField, NullKeys: FailOnNullKeys}, rowList,
			`[[null,1,[]]]`, "fields.c.nested-key-null-strategy"},
		{limited, rowList, `[[5,1,[]],[3,1,[]]] [[4,2,[]],[5,2,[]]]`, `[[3,1,[]],[5,2,[]]]`},
		{limited, rowList, `[[5,1,[]],[3,1,[]]] <[[9,2,[]]]`, `[[3,1,[]],[9,2,[]]]`},
		{Aggregate{Function: nestedPartialUpdate, NestedKey: firstField}, rowList,
			`[[1,1,[1,2]],null,[2,1,null]] [[1,2,null],[2,null,[null]]]`, `[[1,2,[1,2]],[2,1,[null]]]`},
		{Aggregate{Function: nestedPartialUpdate, NestedKey: firstField}, rowList, `[] ~[]`, "fields.c.ignore-retract"},
	} {
		f := newFolding(c.Aggregate, c.Type)
		result, err := f.apply(c.steps)
		switch {
		case strings.HasPrefix(c.want, "fields."):
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s of %s: got the error %v, want one that names %s", c.Function, c.steps, err, c.want)
			}
		case err != nil:
			t.Errorf("%s of %s: %v", c.Function, c.steps, err)
		case f.stored(result) != f.stored(f.parse(c.want)):
			t.Errorf("%s of %s:\n got %s\nwant %s", c.Function, c.steps, f.stored(result), f.stored(f.parse(c.want)))
		}
	}
}

func randomJSON(random *rand.Rand, t schema.Type, mayBeNull bool) string {
	var items []string
	switch {
	case mayBeNull && random.IntN(5) == 0:
		return "null"
	case t.Kind == schema.Double:
		return fmt.Sprint(random.IntN(3))
	case t.Kind == schema.String:
		return fmt.Sprintf(`"%d"`, random.IntN(3))
	case t.Kind == schema.Struct:
		for _, f := range t.Fields {
			items = append(items, randomJSON(random, f.Type, true))
		}
	case t.Kind == schema.Map:
		for _, key := range random.Perm(3)[:random.IntN(3)] {
			items = append(items, fmt.Sprintf("[%d,%s]", key, randomJSON(random, t.Fields[1].Type, true)))
		}
	default:
		for range random.IntN(3) {
			items = append(items, randomJSON(random, t.Fields[0].Type, true))
		}
	}
	return "[" + strings.Join(items, ",") + "]"
}

func TestAssociativityIsClaimedExactlyWhereItHolds(t *testing.T) {
	for _, c := range []struct {
		Aggregate
		schema.Type
	}{
		{Aggregate{Function: collect}, mapList},
		{Aggregate{Function: collect, Distinct: true}, realList},
		{Aggregate{Function: collect, Distinct: true}, mapList},
		{Aggregate{Function: mergeMap}, realMap},
		{Aggregate{Function: mergeMapByTime}, timedMap},
		{Aggregate{Function: nestedUpdate}, rowList},
		{Aggregate{Function: nestedUpdate, CountLimit: new(2)}, rowList},
		{Aggregate{Function: nestedUpdate, NestedKey: firstField, NestedSequence: []string{"b"}}, rowList},
		{Aggregate{Function: nestedUpdate, NestedKey: firstField, CountLimit: new(2), HashNestedKey: hashByKey}, rowList},
		{Aggregate{Function: nestedPartialUpdate, NestedKey: firstField}, rowList},
	} {
		random, counterexample := rand.New(rand.NewPCG(1, 2)), ""
		for range 500 {
			old := randomJSON(random, c.Type, true)
			newer := randomJSON(random, c.Type, true) + " " + randomJSON(random, c.Type, true)
			f := newFolding(c.Aggregate, c.Type)
			inOrder := f.stored(must(f.apply(old + " " + newer)))
			mergedFirst := must(newFolding(c.Aggregate, c.Type).apply(newer))
			if f.stored(must(f.add(must(f.apply(old)), mergedFirst))) != inOrder {
				counterexample = old + " " + newer
			}
		}
		if claimed := c.isAssociative(c.Type); claimed != (counterexample == "") {
			t.Errorf("%+v: isAssociative is %t, and the counterexample %q", c.Aggregate, claimed, counterexample)
		}
	}
}

func TestLeavesOfDifferentLengthsAreAnError(t *testing.T) {
	f := newFolding(Aggregate{Function: mergeMap}, realMap)
	damaged := f.parse(`[[1,1],[2,2]]`)
	damaged.nested.batch.Columns[1] = f.parse(`[[1,1]]`).nested.batch.Columns[1]
	if _, err := f.add(damaged, f.parse(`[]`)); err == nil || !strings.Contains(err.Error(), `column "c"`) {
		t.Errorf("got %v, want an error that names the column", err)
	}
}

// setBucket has a file for each value of one key's text column, which is under that function.
func setBucket(t *testing.T, function Function, memory int64, values ...[]byte) *bucket {
	aggregates := map[int]Aggregate{colText: {Function: function}}
	for id := range colText {
		aggregates[id] = Aggregate{Function: LastValue}
	}
	b := newBucket(t, Rules{Engine: Aggregation, Key: []int{colKey}, Aggregates: aggregates}, memory)
	for i, value := range values {
		b.add(row{int64(7), nil, nil, nil, string(value), int64(i), int64(insert)})
	}
	return b
}

func TestDamagedSetsAreAnErrorThatNamesKeyAndColumn(t *testing.T) {
	for function := range unions {
		damaged := []byte("these are not the bytes of any set")
		_, err := setBucket(t, function, 64<<20, damaged, damaged).merged()
		want := fmt.Sprintf(`merging the key key="7": %s of column "text": `, function)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %s", err, want)
		}
	}
}

func TestAUnionIsChargedToTheBudget(t *testing.T) {
	var stored [][]byte
	for file := range uint32(2) {
		set := roaring.New()
		for value := range uint32(500_000) {
			set.Add(value<<5 + file)
		}
		stored = append(stored, must(set.ToBytes()))
	}
	const tight = 40 << 20
	if _, err := setBucket(t, LastValue, tight, stored...).merged(); err != nil {
		t.Fatalf("the values alone do not fit: %v", err)
	}
	_, err := setBucket(t, bitmap32, tight, stored...).merged()
	if err == nil || !strings.Contains(err.Error(), "memory") {
		t.Errorf("got %v, want a lack of memory", err)
	}
	united := roaring.New()
	rows := must(setBucket(t, bitmap32, 256<<20, stored...).merged())
	must(united.FromBuffer([]byte(rows[0][colText].(string))))
	if got := united.GetCardinality(); got != 1_000_000 {
		t.Errorf("got %d values, want 1000000", got)
	}
}
