package paimon

import (
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/compact"
	"maintd/host/internal/table"
	"maintd/host/internal/table/tabletest"
)

// rewriteElsewhere has a worker merge the first files of the first unit.
func (f *fixture) rewriteElsewhere(files, level int) pending {
	scan := f.scan()
	p := pending{fixture: f, compaction: must(compact.New(f.Context(), scan))}
	group := table.Group{Unit: &scan.Units()[0], Files: scan.Units()[0].Files[:files], Sizes: roomySizes, OutputLevel: level}
	for _, part := range must(p.compaction.Prepare(group)).Parts {
		p.rewritten = append(p.rewritten, tabletest.RewriteElsewhere(f, f.rival().table, p.compaction, part))
	}
	return p
}

func TestAWorkerNeedsOnlyItsTask(t *testing.T) {
	t.Run("append", func(t *testing.T) {
		f := newFixture(t, nil, 1, 2, 3)
		must(f.rewriteElsewhere(3, 0).commit())
		f.wantIDs(1, 2, 3)
	})
	t.Run("deletion vectors", func(t *testing.T) {
		f := newVectorFixture(t, 3)
		f.deleteRows(map[int][]uint64{0: {0}, 2: {0}})
		p := f.rewriteElsewhere(2, 0)
		f.deleteRows(map[int][]uint64{2: {1}}) // which moves the first file's vector
		must(p.commit())
		f.wantVisible(1, 2, 3)
	})
	t.Run("primary key", func(t *testing.T) {
		f := newKeyedFixture(t, nil)
		f.put(5, 0, 1, 2, 3)
		f.put(0, 1, -1, 2)
		f.put(0, 2, -2, 4)
		must(f.rewriteElsewhere(2, 4).commit())
		f.wantKeys(3, 4)
		must(f.rewriteElsewhere(2, 5).commit())
		f.wantKeys(3, 4)
		if rows := *f.head().TotalRecordCount; rows != 2 {
			t.Errorf("the whole bucket was merged into %d rows, want 2", rows)
		}
	})
	t.Run("data evolution", func(t *testing.T) {
		f := newEvolvingFixture(t)
		f.writeRange(0, 0, 1)
		f.writeRange(2, 2, 3)
		f.writeRange(2, 20, 30)
		f.deleteRows(map[int][]uint64{1: {1}})
		must(f.rewriteElsewhere(3, 0).commit())
		f.wantIDs(0, 1, 20, 30)
		f.wantVisible(0, 1, 20)
	})
}

func TestAWorkersResultIsCheckedAgainstTheVectors(t *testing.T) {
	f := newVectorFixture(t, 2)
	f.deleteRows(map[int][]uint64{0: {0}})
	p := f.rewriteElsewhere(2, 0)
	nothingApplied := schema.Values{int64(0), int64(0), int64(0)}
	if err := p.compaction.ImportResult(p.rewritten[0], []schema.Values{nothingApplied, nothingApplied}); err == nil {
		t.Error("a result that ignores a vector was taken")
	}
	f.deleteRows(map[int][]uint64{0: {1}})
	p.wantRefused(fault.Conflict, "which rows")
}
