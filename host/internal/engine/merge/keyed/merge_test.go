package keyed

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

var oneKey, twoKeys = []int{colKey}, []int{colKey, colSubKey}

func summing(key []int) Rules {
	return Rules{Engine: Aggregation, Key: key, Aggregates: map[int]Aggregate{
		colKey: {Function: KeyValue}, colSubKey: {Function: KeyValue}, colVersion: {Function: LastValue},
		colAmount: {Function: sum}, colText: {Function: listAgg, Delimiter: "+", IgnoreRetract: true},
	}}
}

func retracts(r row) bool { return IsRetraction(r[colKind].(int64)) }

// A model folds two or more versions, oldest first, into a record or none.
var models = map[string]struct {
	rules Rules
	fold  func([]row) row
}{
	"deduplicate": {Rules{Engine: Deduplicate, Key: oneKey}, func(v []row) row { return v[len(v)-1] }},
	"by version": {Rules{Engine: Deduplicate, Key: twoKeys, OrderBy: []int{colVersion}}, func(v []row) row {
		slices.SortStableFunc(v, func(a, b row) int { return schema.Compare(a[colVersion], b[colVersion]) })
		return v[len(v)-1]
	}},
	"first row": {Rules{Engine: FirstRow, Key: twoKeys, IgnoreRetractions: true}, func(v []row) row {
		return append(slices.DeleteFunc(v, retracts), nil)[0]
	}},
	"sums and lists": {summing(twoKeys), func(v []row) row {
		result := slices.Clone(v[len(v)-1])
		var amounts []int64
		var texts []string
		for _, r := range v {
			if amount, ok := r[colAmount].(int64); ok {
				amounts = append(amounts, map[bool]int64{false: amount, true: -amount}[retracts(r)])
			}
			if text, ok := r[colText].(string); ok && !retracts(r) {
				texts = append(texts, text)
			}
		}
		if retracts(result) {
			result[colVersion] = nil
		}
		result[colAmount], result[colText], result[colKind] = nil, nil, int64(insert)
		for _, amount := range amounts {
			sofar, _ := result[colAmount].(int64)
			result[colAmount] = sofar + amount
		}
		if texts != nil {
			result[colText] = strings.Join(texts, "+")
		}
		return result
	}},
	"one sequence group": {
		Rules{Engine: PartialUpdate, Key: oneKey, Groups: []SequenceGroup{{Sequence: []int{colVersion}, Columns: []int{colAmount}}}},
		func(v []row) row {
			result := row{v[0][colKey], nil, nil, nil, nil, v[len(v)-1][colSequence], int64(updateBefore)}
			if retracts(v[0]) {
				copy(result[:colSequence], v[0])
			}
			for _, r := range v {
				if r[colVersion] != nil && schema.Compare(r[colVersion], result[colVersion]) >= 0 {
					if result[colVersion], result[colAmount] = r[colVersion], r[colAmount]; retracts(r) {
						result[colAmount] = nil
					}
				}
				if !retracts(r) {
					result[colSubKey], result[colText] = cmp.Or(r[colSubKey], result[colSubKey]), cmp.Or(r[colText], result[colText])
					result[colKind] = int64(insert)
				}
			}
			return result
		},
	},
}

// fill adds files with random ranges of keys, and returns their records, oldest first.
func (b *bucket) fill(random *rand.Rand, files, rows, keys int) (all []row) {
	maybe := func(value schema.Value) schema.Value { return []schema.Value{value, value, nil}[random.IntN(3)] }
	for range files {
		var file []row
		first := random.IntN(keys) / 2
		for range 1 + random.IntN(rows) {
			file = append(file, row{
				int64(first + random.IntN(keys/2+1) - keys/4), maybe([]string{"", "é"}[random.IntN(2)]), maybe(random.Int64N(4)),
				maybe(random.Int64()), maybe(fmt.Sprint("text ", random.Int())), int64(len(all) + len(file)), random.Int64N(4),
			})
		}
		sequences := int64(len(all))
		slices.SortStableFunc(file, func(x, y row) int { return CompareKeys(b.keyOf(x), b.keyOf(y)) })
		file = slices.CompactFunc(file, func(x, y row) bool { return CompareKeys(b.keyOf(x), b.keyOf(y)) == 0 })
		for i, r := range file {
			r[colSequence] = sequences + int64(i)
		}
		b.add(file...)
		all = append(all, file...)
	}
	return all
}

func (b *bucket) wantModel(all []row, fold func([]row) row) {
	b.Helper()
	slices.SortStableFunc(all, func(x, y row) int { return CompareKeys(b.keyOf(x), b.keyOf(y)) })
	var want []row
	for len(all) > 0 {
		n := 1
		for n < len(all) && CompareKeys(b.keyOf(all[0]), b.keyOf(all[n])) == 0 {
			n++
		}
		result := all[0]
		if n > 1 {
			result = fold(all[:n:n])
		}
		if all = all[n:]; result != nil && (!b.merge.DropRetractions || !retracts(result)) {
			want = append(want, result)
		}
	}
	b.wantMerged(want)
}

func (b *bucket) wantMerged(want []row) {
	b.Helper()
	got := must(b.merged())
	for i := range min(len(got), len(want)) {
		if !reflect.DeepEqual(got[i], want[i]) {
			b.Fatalf("record %d is %v, want %v", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		b.Fatalf("got %d records, want %d", len(got), len(want))
	}
}

func TestMergesAgreeWithAModel(t *testing.T) {
	for name, model := range models {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(12) {
				random, b := rand.New(rand.NewPCG(seed, 1)), newBucket(t, model.rules, 256<<20)
				b.merge.DropRetractions = seed%2 == 0
				b.wantModel(b.fill(random, 1+random.IntN(6), 1<<random.IntN(11), 1<<random.IntN(14)), model.fold)
			}
		})
	}
}

func TestMoreRunsThanFitGoThroughTheDisk(t *testing.T) {
	for _, name := range []string{"by version", "sums and lists"} {
		t.Run(name, func(t *testing.T) {
			b := newBucket(t, models[name].rules, 6<<20)
			all := b.fill(rand.New(rand.NewPCG(1, 2)), 80, 1200, 900)
			b.wantModel(all, models[name].fold)

			b.engine.SpillSize = 1
			if _, err := b.merged(); err == nil {
				t.Error("the merge did not spill")
			}
		})
	}
}

func plain(key, sequence, kind int64, text string) row {
	return row{key, nil, nil, nil, text, sequence, kind}
}

func TestTiesGoToAdditionsAndThenToTheNewerFile(t *testing.T) {
	b := newBucket(t, Rules{Engine: Deduplicate, Key: oneKey}, 64<<20)
	b.add(plain(1, 0, insert, "old"), plain(2, 1, insert, "old"))
	b.add(plain(1, 0, insert, "new"), plain(2, 1, deletion, "new"))
	if got, want := must(b.merged()), []row{plain(1, 0, insert, "new"), plain(2, 1, insert, "old")}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAFirstRowThatReadersHaveSeenStays(t *testing.T) {
	b := newBucket(t, Rules{Engine: FirstRow, Key: oneKey}, 64<<20)
	b.add(plain(1, 7, insert, "seen"))
	b.merge.Files[0].Settled = true
	b.add(plain(1, 0, insert, "from a writer that began earlier"))
	if got := must(b.merged()); len(got) != 1 || got[0][colText] != "seen" {
		t.Errorf("got %v", got)
	}
}

func TestMergedRetractionsLeaveNoZeroForAReaderToDivideBy(t *testing.T) {
	b := newBucket(t, Rules{
		Engine: PartialUpdate, Key: oneKey, Aggregates: map[int]Aggregate{colAmount: {Function: product}},
		Groups: []SequenceGroup{{Sequence: []int{colVersion}, Columns: []int{colAmount}}},
	}, 64<<20)
	for n := range int64(2) {
		b.add(row{int64(1), nil, n, int64(5), nil, n, int64(deletion)})
	}
	if got := must(b.merged()); len(got) != 1 || got[0][colAmount] != nil || !retracts(got[0]) {
		t.Errorf("got %v", got)
	}
}

func TestWhatCannotBeMergedFails(t *testing.T) {
	one, two, gone := plain(1, 0, insert, ""), plain(2, 0, insert, ""), plain(1, 1, deletion, "")
	for want, c := range map[string]struct {
		rules Rules
		files [][]row
	}{
		"0.parquet: row 3 repeats a key":     {Rules{Engine: Deduplicate, Key: oneKey}, [][]row{{one, two, two}}},
		"1.parquet: row 2":                   {Rules{Engine: Deduplicate, Key: oneKey}, [][]row{{one}, {two, one, two}}},
		"unknown kind 9":                     {Rules{Engine: Deduplicate, Key: oneKey}, [][]row{{plain(1, 0, 9, "")}}},
		`key="1": the table's merge engine`:  {Rules{Engine: FirstRow, Key: oneKey}, [][]row{{one}, {gone}}},
		"set the table option ignore-delete": {Rules{Engine: PartialUpdate, Key: oneKey}, [][]row{{one}, {gone}}},
	} {
		b := newBucket(t, c.rules, 64<<20)
		for _, file := range c.files {
			b.add(file...)
		}
		if _, err := b.merged(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFilesThatDoNotOverlapMakeOneRun(t *testing.T) {
	var m Merge
	for _, r := range [][2]int64{{5, 6}, {1, 2}, {2, 9}, {3, 4}, {10, 11}} {
		m.Files = append(m.Files, File{Min: row{r[0]}, Max: row{r[1]}})
	}
	if runs := runsOf(aged(m.Files)); len(runs) != 2 || len(runs[0]) != 4 {
		t.Errorf("got %v", runs)
	}
}

func (b *bucket) discard() {
	must(0, b.each(func() rewrite.Consumer { return func(*column.Batch) error { return nil } }))
}

func TestDeduplicatingAllocatesNothingForARow(t *testing.T) {
	b := newBucket(t, Rules{Engine: Deduplicate, Key: twoKeys}, 256<<20)
	rows := len(b.fill(rand.New(rand.NewPCG(1, 3)), 4, 40_000, 40_000))
	if allocations := testing.AllocsPerRun(1, b.discard); allocations > float64(rows)/10 {
		t.Errorf("%v allocations for %d rows", allocations, rows)
	}
}

func BenchmarkMerge(b *testing.B) {
	for _, name := range []string{"deduplicate", "sums and lists"} {
		b.Run(name, func(b *testing.B) {
			files := newBucket(b, models[name].rules, 1<<30)
			rows := len(files.fill(rand.New(rand.NewPCG(1, 4)), 8, 200_000, 400_000))
			b.ReportAllocs()
			for b.Loop() {
				files.discard()
			}
			b.ReportMetric(float64(rows*b.N)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
