package paimon

import (
	"os"
	"slices"
	"strconv"
	"time"

	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/compact"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/table"
)

// dater tallies a table as a daemon does, going on from what it saved.
type dater struct {
	*fixture
	saved []byte
}

// oldest also checks that the tally and a scan agree.
func (d *dater) oldest() time.Time {
	d.Helper()
	tally := must(d.table.Tally(d.Context(), "", d.saved))
	var ofFiles time.Time
	for _, date := range d.dates(d.scanned()) {
		ofFiles = table.Earlier(ofFiles, date.Oldest())
	}
	if got := tally.Total().OldestDelete; !got.Equal(ofFiles) {
		d.Errorf("the tally's oldest delete is of %v, and that of the files of %v", got, ofFiles)
	}
	d.saved = tally.Saved
	return tally.Total().OldestDelete
}

func (d *dater) scanned() table.Scan { return must(d.table.Scan(d.Context(), table.ScanOptions{})) }

func (d *dater) dates(s table.Scan) table.DeleteDates {
	return must(s.(table.DeleteDater).DateDeletes(d.Context(), d.saved))
}

func (d *dater) want(want time.Time) {
	d.Helper()
	if got := d.oldest(); !got.Equal(want) {
		d.Errorf("the oldest delete is of %v, want %v", got, want)
	}
}

// wantWithOrWithoutState holds while the snapshots are retained.
func (d *dater) wantWithOrWithoutState(want time.Time) {
	d.Helper()
	d.want(want)
	(&dater{fixture: d.fixture}).want(want)
}

// wantGuess expects a date that is no later than the truth, and not before the table was created.
func (d *dater) wantGuess(truth time.Time) {
	d.Helper()
	created := must(d.main().ReadSchema(d.Context(), 0)).Created
	if got := d.oldest(); got.Before(created) || got.After(truth) {
		d.Errorf("the oldest delete is of %v, want one from %v to %v", got, created, truth)
	}
}

// prepareErasure makes the group that a job would, for the first unit's deletes up to a time.
func (d *dater) prepareErasure(upTo time.Time) (table.Compaction, table.Prepared) {
	s := d.scanned()
	dates, unit := d.dates(s), &s.Units()[0]
	group := table.Group{Unit: unit, OutputLevel: unit.MaxLevel, Sizes: rewrite.Sizes{Split: 1 << 20, Max: 1 << 20}}
	for _, file := range unit.Files {
		date, isDated := dates[file]
		isOverdue := isDated && !date.Held.After(upTo)
		if isOverdue {
			group.Erase = append(group.Erase, file.Location)
		}
		if isOverdue || unit.Order == table.SortedRuns {
			group.Files = append(group.Files, file)
		}
	}
	compaction := must(s.Compaction(d.Context()))
	return compaction, must(compaction.Prepare(group))
}

// erase returns how many files it rewrote.
func (d *dater) erase(upTo time.Time) (rewritten int) {
	compaction, prepared := d.prepareErasure(upTo)
	p := pending{fixture: d.fixture, compaction: compaction}
	for _, part := range prepared.Parts {
		done := table.Rewritten{Group: part}
		if part.IsRead() {
			done.Outputs = must(d.newEngine().Run(d.Context(), must(compaction.EngineTask(d.Context(), part)), nil))
		}
		if !part.Upgrade {
			rewritten += len(part.Files)
		}
		p.rewritten = append(p.rewritten, done)
	}
	must(p.commit())
	return rewritten
}

// at returns the time of a commit, which no other has.
func (f *fixture) at(commit func()) time.Time {
	time.Sleep(2 * time.Millisecond)
	defer time.Sleep(2 * time.Millisecond)
	commit()
	return f.head().Time()
}

func (f *fixture) removeSnapshots(removes func(id int64) bool) {
	for _, id := range must(f.main().SnapshotIDs(f.Context())) {
		if removes(id) {
			must(0, os.Remove(f.path("snapshot/snapshot-"+strconv.FormatInt(id, 10))))
		}
	}
}

func (f *fixture) expireAllButHead() {
	head := f.head().ID
	f.removeSnapshots(func(id int64) bool { return id < head })
}

func (f *fixture) rollBackTo(kept int64) { f.removeSnapshots(func(id int64) bool { return id > kept }) }

// commitAsOverwrite gives the head the kind that Java gives a rollback, or a DELETE with vectors.
func (f *fixture) commitAsOverwrite(changes map[string]any) {
	name := "snapshot/snapshot-" + strconv.FormatInt(f.head().ID, 10)
	changes["commitKind"] = "OVERWRITE"
	f.editJSON(name, name, changes)
}

// mergeNewest merges so many files, and the rest of their level, into the highest level that is free.
func (f keyedFixture) mergeNewest(files int) {
	s := f.scan()
	unit := &s.Units()[0]
	last := unit.Files[min(files, len(unit.Files))-1].Level
	taken, level := len(unit.Files), unit.MaxLevel
	if next := slices.IndexFunc(unit.Files, func(file *table.File) bool { return file.Level > max(last, 1) }); next > 0 {
		taken, level = next, unit.Files[next].Level-1
	}
	if p := f.mergeIn(must(compact.New(f.Context(), s)), unit, taken, level); len(p.rewritten) > 0 {
		must(p.commit())
	}
}

// commitRestoration is Java's rollback_to_as_latest, given the head's live files.
func (f *fixture) commitRestoration(live []manifest.Entry, delta ...manifest.Entry) {
	must(commit.Run(f.Context(), f.main(), restoration{&addition{added: delta}, live}, table.Origin{}))
}
