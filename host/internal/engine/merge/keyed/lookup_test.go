package keyed

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/engine/rewrite"
)

// fillByFile is fill, but returns each file's records, newest file first.
func (b *bucket) fillByFile(random *rand.Rand, files, rows, keys int) [][]row {
	all := b.fill(random, files, rows, keys)
	byFile := make([][]row, files)
	for i, file := range slices.Backward(b.merge.Files) {
		byFile[i], all = all[:file.Input.Rows], all[file.Input.Rows:]
	}
	return byFile
}

// version is a record with the place that it has.
type version struct {
	row
	file, position int
}

// byKey returns the versions of each key, oldest first, in the order of the keys.
func (b *bucket) byKey(files [][]row) (keys [][]version) {
	var all []version
	for i, file := range slices.Backward(files) {
		for position, r := range file {
			all = append(all, version{r, i, position})
		}
	}
	slices.SortStableFunc(all, func(x, y version) int { return CompareKeys(b.keyOf(x.row), b.keyOf(y.row)) })
	for i, v := range all {
		if i == 0 || CompareKeys(b.keyOf(all[i-1].row), b.keyOf(v.row)) != 0 {
			keys = append(keys, nil)
		}
		keys[len(keys)-1] = append(keys[len(keys)-1], v)
	}
	return keys
}

func rowsOf(versions []version, wanted func(version) bool) (rows []row) {
	for _, v := range versions {
		if wanted(v) {
			rows = append(rows, slices.Clone(v.row))
		}
	}
	return rows
}

func isLive(r row) bool { return r != nil && !retracts(r) }

func as(kind int64, r row) row { return append(slices.Clone(r[:colKind]), kind) }

// lookupCase has, newest first, fresh files, then a settled one, and then runs that are only searched.
type lookupCase struct {
	*bucket
	files [][]row
	fresh int
	found map[string][]uint64
}

// isMasked stands for the deletion vectors.
func (c *lookupCase) isMasked(v version) bool { return v.file >= c.fresh && v.position%5 == 0 }

func newLookupCase(b *bucket, files [][]row, fresh int) *lookupCase {
	c := &lookupCase{bucket: b, files: files, fresh: fresh, found: map[string][]uint64{}}
	b.merge.Changelog = &Changelog{}
	b.merge.Lookup = &Lookup{Found: func(positions map[string]*roaring64.Bitmap) {
		for location, found := range positions {
			c.found[location] = found.ToArray()
		}
	}}
	for i := fresh; i < len(files); i++ {
		masked := roaring64.New()
		for position := 0; position < len(files[i]); position += 5 {
			masked.Add(uint64(position))
		}
		file := &b.merge.Files[i]
		file.Settled = true
		file.Input.Deleted = func(context.Context, *rewrite.Workspace) (*roaring64.Bitmap, error) { return masked, nil }
		if i > fresh {
			b.merge.Lookup.Runs = append(b.merge.Lookup.Runs, []File{*file})
		}
	}
	b.merge.Files = b.merge.Files[:fresh+1]
	return c
}

// model returns the merged records followed by the changelog, and the rows that are found.
func (c *lookupCase) model(fold func([]row) row) (records []row, found map[string][]uint64) {
	var changes []row
	found = map[string][]uint64{}
	for _, versions := range c.byKey(c.files) {
		versions = slices.DeleteFunc(versions, c.isMasked)
		fresh := rowsOf(versions, func(v version) bool { return v.file < c.fresh })
		var before, after row
		var older *version
		for _, v := range versions[:len(versions)-len(fresh)] {
			if before = v.row; v.file == c.fresh {
				after = before
			} else {
				older = &v
			}
		}
		if older != nil && len(fresh) > 0 {
			location := c.merge.Lookup.Runs[older.file-c.fresh-1][0].Input.Location
			found[location] = append(found[location], uint64(older.position))
		}
		if len(fresh) > 0 && (before == nil || c.merge.Rules.Engine != FirstRow) {
			if before != nil {
				fresh = slices.Insert(fresh, 0, slices.Clone(before))
			}
			if after = fold(fresh); c.merge.Rules.Engine == PartialUpdate && retracts(after) {
				after = as(deletion, after)
			}
			changes = append(changes, c.changes(before, after)...)
		}
		if isLive(after) || after != nil && !c.merge.DropRetractions {
			records = append(records, after)
		}
	}
	return append(records, changes...), found
}

func (c *lookupCase) changes(before, after row) []row {
	switch {
	case isLive(before) && isLive(after):
		return []row{as(updateBefore, before), as(updateAfter, after)}
	case isLive(before):
		return []row{as(deletion, before)}
	case isLive(after) && c.merge.Rules.Engine == FirstRow:
		return []row{after}
	case isLive(after):
		return []row{as(insert, after)}
	default:
		return nil
	}
}

func (c *lookupCase) wantModel(fold func([]row) row) {
	c.Helper()
	want, wantFound := c.model(fold)
	c.wantMerged(want)
	if !maps.EqualFunc(c.found, wantFound, slices.Equal) {
		c.Fatalf("found %v, want %v", c.found, wantFound)
	}
}

func TestLookupsAgreeWithAModel(t *testing.T) {
	for name, model := range models {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(10) {
				random, b := rand.New(rand.NewPCG(seed, 3)), newBucket(t, model.rules, 256<<20)
				b.merge.DropRetractions = seed%2 == 0
				fresh := 1 + random.IntN(3)
				files := b.fillByFile(random, fresh+1+random.IntN(4), 1<<random.IntN(11), 1<<random.IntN(12))
				newLookupCase(b, files, fresh).wantModel(model.fold)
			}
		})
	}
}

func TestALookupOfManyRunsGoesThroughTheDisk(t *testing.T) {
	for _, name := range []string{"deduplicate", "first row", "sums and lists"} {
		t.Run(name, func(t *testing.T) {
			b := newBucket(t, models[name].rules, 8<<20)
			c := newLookupCase(b, b.fillByFile(rand.New(rand.NewPCG(1, 4)), 80, 1200, 3000), 76)
			c.wantModel(models[name].fold)

			b.engine.SpillSize = 1
			if _, err := b.merged(); err == nil {
				t.Error("the merge did not spill")
			}
		})
	}
}

func TestEqualUpdatesAreLeftOutOnRequest(t *testing.T) {
	b := newBucket(t, Rules{Engine: Deduplicate, Key: oneKey}, 64<<20)
	b.add(row{int64(1), nil, int64(1), nil, "same", int64(0), int64(insert)}, plain(2, 1, insert, "old"))
	b.merge.Files[0].Settled = true
	b.add(row{int64(1), nil, int64(2), nil, "same", int64(2), int64(insert)}, plain(2, 3, insert, "new"))
	b.merge.KeepsFiles, b.merge.Changelog = true, &Changelog{SkipsEqual: true, Ignored: []int{colVersion}}

	want := []row{plain(2, 1, updateBefore, "old"), plain(2, 3, updateAfter, "new")}
	if got := must(b.merged()); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAnExpiredRecordIsNeitherMergedNorLookedUp(t *testing.T) {
	const cutoff = 1_700_000_000
	at := func(key, sequence int64, time any) row { return row{key, nil, nil, time, nil, sequence, int64(insert)} }
	b := newBucket(t, Rules{Engine: Deduplicate, Key: oneKey}, 64<<20)
	b.add(at(1, 0, int64(cutoff)), at(2, 1, int64(cutoff-1)))
	kept := []row{at(2, 3, int64(cutoff)), at(3, 4, nil), at(4, 5, int64(cutoff*1000))}
	b.add(slices.Concat([]row{at(1, 2, int64(cutoff-1))}, kept, []row{at(5, 6, int64(cutoff*1000-1))})...)
	older := b.merge.Files[1]
	older.Settled = true
	var found string
	b.merge.Lookup = &Lookup{Runs: [][]File{{older}}, Found: func(positions map[string]*roaring64.Bitmap) {
		found = fmt.Sprint(positions[older.Input.Location].ToArray())
	}}
	b.merge.Files, b.merge.Expiry, b.merge.Changelog = b.merge.Files[:1], &Expiry{Column: colAmount, Cutoff: cutoff}, &Changelog{}

	// The expired row of key 2 is found all the same, or readers would show the key twice.
	if got := must(b.merged()); !reflect.DeepEqual(got, slices.Concat(kept, kept)) || found != "[1]" {
		t.Errorf("got %v, and found %s", got, found)
	}
}
