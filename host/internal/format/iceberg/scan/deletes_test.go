package scan

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/table"
)

var (
	onePartition = &table.Partition{Spec: &table.Spec{ID: 1}}
	oneScope     = manifest.PartitionKey(onePartition)
)

func listedFile(location string, sequence int64, keys ...keyRange) *table.File {
	return &table.File{Location: location, Partition: onePartition, MinSequence: sequence, Entry: &FileEntry{keys: keys}}
}

func TestDeletesApplyByScopeAndSequence(t *testing.T) {
	id := func(location string, sequence int64) DeleteID {
		return DeleteID{Location: location, Sequence: sequence}
	}
	index := NewDeleteIndex([]*DeleteFile{
		{DeleteID: id("newer equality", 6), Scope: oneScope, IsEquality: true},
		{DeleteID: id("equal equality", 5), Scope: oneScope, IsEquality: true},
		{DeleteID: id("distant equality", 6), Scope: "distant", IsEquality: true},
		{DeleteID: id("global equality", 6), Scope: GlobalScope, IsEquality: true},
		{DeleteID: id("equal position", 5), Scope: oneScope},
		{DeleteID: id("older position", 4), Scope: oneScope},
		{DeleteID: id("distant position", 6), Scope: "distant"},
		{DeleteID: id("own position", 6), Scope: oneScope, Referenced: "a"},
		{DeleteID: id("replaced position", 6), Scope: oneScope, Referenced: "b"},
		{DeleteID: id("vector", 7), Scope: oneScope, Referenced: "b", IsVector: true},
	})
	for location, want := range map[string][]string{
		"a": {"equal position", "global equality", "newer equality", "own position"},
		"b": {"global equality", "newer equality", "vector"},
	} {
		var got []string
		file := listedFile(location, 5)
		for _, d := range index.ApplyingTo([]*table.File{file}).List {
			got = append(got, d.Location)
		}
		slices.Sort(got)
		if !slices.Equal(got, want) || index.Find(file, nil).Files != len(want) {
			t.Errorf("%s has %q, want %q", location, got, want)
		}
	}
}

func randomRange(dice *rand.Rand, id int) keyRange {
	r := keyRange{ID: id, mayBeNull: dice.IntN(4) == 0}
	r.allNull = r.mayBeNull && dice.IntN(3) == 0
	if !r.allNull && dice.IntN(8) > 0 {
		lower := dice.Int64N(40)
		r.lower, r.upper = lower, lower+dice.Int64N(12)
	}
	return r
}

func rulesOut(data, deleted keyRange) bool {
	if data.mayBeNull && deleted.mayBeNull {
		return false
	}
	return data.allNull || deleted.allNull || data.lower != nil && deleted.lower != nil &&
		(data.lower.(int64) > deleted.upper.(int64) || deleted.lower.(int64) > data.upper.(int64))
}

func TestTheIndexFindsWhatComparingEveryPairFinds(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	var deletes []*DeleteFile
	for range 600 {
		keys := []keyRange{randomRange(dice, 1), randomRange(dice, 2)}[:1+dice.IntN(2)]
		deletes = append(deletes, &DeleteFile{DeleteID: DeleteID{Sequence: dice.Int64N(50)}, Scope: oneScope, IsEquality: true, Keys: keys})
	}
	index := NewDeleteIndex(deletes)
	for range 100 {
		var files []*table.File
		union := map[*DeleteFile]bool{}
		for range 3 {
			f, want := listedFile("", dice.Int64N(50), randomRange(dice, 1), randomRange(dice, 2)), 0
			for _, d := range deletes {
				if d.Sequence > f.MinSequence && !slices.ContainsFunc(d.Keys, func(key keyRange) bool { return rulesOut(EntryOf(f).keys[key.ID-1], key) }) {
					union[d], want = true, want+1
				}
			}
			files = append(files, f)
			if index.Find(f, nil).Files != want {
				t.Fatalf("%v has %d deletes, want %d", f.Entry, index.Find(f, nil).Files, want)
			}
		}
		if got := index.ApplyingTo(files).List; len(got) != len(union) || slices.ContainsFunc(got, func(d *DeleteFile) bool { return !union[d] }) {
			t.Fatalf("found %d deletes, want %d", len(got), len(union))
		}
	}
}

// BenchmarkDeleteIndex counts the deletes of every file in one partition, where each
// commit inserted new keys and updated an old one at random.
func BenchmarkDeleteIndex(b *testing.B) {
	for _, commits := range []int64{10_000, 100_000} {
		dice := rand.New(rand.NewPCG(1, 2))
		var deletes []*DeleteFile
		var files []*table.File
		for n := range commits {
			keys := keyRange{ID: 1, lower: dice.Int64N(n + 1), upper: n}
			deletes = append(deletes, &DeleteFile{DeleteID: DeleteID{Sequence: n}, Scope: oneScope, IsEquality: true, Keys: []keyRange{keys}})
			files = append(files, listedFile("", n, keys))
		}
		b.Run(fmt.Sprint(commits), func(b *testing.B) {
			for b.Loop() {
				index := NewDeleteIndex(deletes)
				for _, f := range files {
					index.Find(f, nil)
				}
			}
		})
	}
}
