package iceberg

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
	return &table.File{Location: location, Partition: onePartition, MinSequence: sequence, Entry: &fileEntry{keys: keys}}
}

func TestDeletesApplyByScopeAndSequence(t *testing.T) {
	id := func(location string, sequence int64) deleteID {
		return deleteID{location: location, sequence: sequence}
	}
	index := newDeleteIndex([]*deleteFile{
		{deleteID: id("newer equality", 6), scope: oneScope, isEquality: true},
		{deleteID: id("equal equality", 5), scope: oneScope, isEquality: true},
		{deleteID: id("distant equality", 6), scope: "distant", isEquality: true},
		{deleteID: id("global equality", 6), scope: everywhere, isEquality: true},
		{deleteID: id("equal position", 5), scope: oneScope},
		{deleteID: id("older position", 4), scope: oneScope},
		{deleteID: id("distant position", 6), scope: "distant"},
		{deleteID: id("own position", 6), scope: oneScope, referenced: "a"},
		{deleteID: id("replaced position", 6), scope: oneScope, referenced: "b"},
		{deleteID: id("vector", 7), scope: oneScope, referenced: "b", isVector: true},
	})
	for location, want := range map[string][]string{
		"a": {"equal position", "global equality", "newer equality", "own position"},
		"b": {"global equality", "newer equality", "vector"},
	} {
		var got []string
		file := listedFile(location, 5)
		for _, d := range index.applyingTo([]*table.File{file}).list {
			got = append(got, d.location)
		}
		if slices.Sort(got); !slices.Equal(got, want) || index.find(file, nil).files != len(want) {
			t.Errorf("%s has %q, want %q", location, got, want)
		}
	}
}

func randomRange(dice *rand.Rand, id int) keyRange {
	r := keyRange{id: id, mayBeNull: dice.IntN(4) == 0}
	if r.allNull = r.mayBeNull && dice.IntN(3) == 0; !r.allNull && dice.IntN(8) > 0 {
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
	var deletes []*deleteFile
	for range 600 {
		keys := []keyRange{randomRange(dice, 1), randomRange(dice, 2)}[:1+dice.IntN(2)]
		deletes = append(deletes, &deleteFile{deleteID: deleteID{sequence: dice.Int64N(50)}, scope: oneScope, isEquality: true, keys: keys})
	}
	index := newDeleteIndex(deletes)
	for range 100 {
		var files []*table.File
		union := map[*deleteFile]bool{}
		for range 3 {
			f, want := listedFile("", dice.Int64N(50), randomRange(dice, 1), randomRange(dice, 2)), 0
			for _, d := range deletes {
				if d.sequence > f.MinSequence && !slices.ContainsFunc(d.keys, func(key keyRange) bool { return rulesOut(entryOf(f).keys[key.id-1], key) }) {
					union[d], want = true, want+1
				}
			}
			if files = append(files, f); index.find(f, nil).files != want {
				t.Fatalf("%v has %d deletes, want %d", f.Entry, index.find(f, nil).files, want)
			}
		}
		if got := index.applyingTo(files).list; len(got) != len(union) || slices.ContainsFunc(got, func(d *deleteFile) bool { return !union[d] }) {
			t.Fatalf("found %d deletes, want %d", len(got), len(union))
		}
	}
}

// BenchmarkDeleteIndex counts the deletes of every file in one partition, where each
// commit inserted new keys and updated an old one at random.
func BenchmarkDeleteIndex(b *testing.B) {
	for _, commits := range []int64{10_000, 100_000} {
		dice := rand.New(rand.NewPCG(1, 2))
		var deletes []*deleteFile
		var files []*table.File
		for n := range commits {
			keys := keyRange{id: 1, lower: dice.Int64N(n + 1), upper: n}
			deletes = append(deletes, &deleteFile{deleteID: deleteID{sequence: n}, scope: oneScope, isEquality: true, keys: []keyRange{keys}})
			files = append(files, listedFile("", n, keys))
		}
		b.Run(fmt.Sprint(commits), func(b *testing.B) {
			for b.Loop() {
				index := newDeleteIndex(deletes)
				for _, f := range files {
					index.find(f, nil)
				}
			}
		})
	}
}
