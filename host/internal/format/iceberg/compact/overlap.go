package compact

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/parallel"
	"maintd/host/internal/base/text"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

var _ table.OverlapRepairer = compactable{}

func (c compactable) RivalRewrite(since time.Time) *table.Snapshot {
	return c.Metadata.RivalRewrite(c.Metadata.Head(c.Branch), since).Describe()
}

func (c compactable) WithEqualityDeletes(files []*table.File) map[*table.File]bool {
	isPositional := func(d *scan.DeleteFile) bool { return !d.IsEquality }
	index, found := c.Deletes.Without(isPositional), map[*table.File]bool{}
	for _, f := range files {
		found[f] = index.Find(f, nil).Files > 0
	}
	return found
}

func (c compactable) Overlap(ctx context.Context) (string, error) {
	return c.compactor.scanner.DescribeOverlap(ctx, c.Metadata, c.Metadata.Head(c.Branch))
}

func (c compactable) RepairOverlap(ctx context.Context, origin table.Origin) (*table.Repair, error) {
	if err := c.compactor.committer.RefuseMirror(ctx, c.Metadata); err != nil {
		return nil, err
	}
	c.compactor.scanner.ForgetOverlaps()
	r := &repair{compactor: c.compactor, origin: origin, copies: map[scan.DeleteID]string{}}
	reader := &manifest.Reader{Store: c.compactor.source.Store(), Keep: commit.KeptManifestBytes}
	id, err := c.compactor.committer.Commit(ctx, reader, c.Metadata, c.Branch, r)
	if errors.Is(err, commit.ErrNothingToDo) && fault.ClassOf(err) != fault.Unknown {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &table.Repair{SnapshotID: id, DeleteFiles: r.restored, Warnings: r.warnings}, nil
}

// repair is the operation that lists dropped equality deletes again, with their sequence numbers. That is
// always right: the rows that they apply to have been deleted once already.
//
// It lists copies. When Java expires the snapshot that dropped a file, it can remove the file without
// looking whether a later snapshot has it.
type repair struct {
	compactor *Compactor
	origin    table.Origin
	mutex     sync.Mutex
	copies    map[scan.DeleteID]string // by original, for all attempts

	// These are of the latest attempt.
	changes  commit.Summary
	restored int
	warnings []string
}

func (r *repair) Summary() commit.Summary { return r.changes }

func (r *repair) Apply(ctx context.Context, a *commit.Attempt) ([]*manifest.File, error) {
	check, err := r.compactor.scanner.CheckRewrites(ctx, a.Base, a.Parent)
	if err != nil {
		return nil, err
	}
	if len(check.Overlaps) == 0 {
		return nil, commit.ErrNothingToDo
	}
	var deletes []*scan.DeleteFile
	seen := map[scan.DeleteID]bool{}
	for _, overlap := range check.Overlaps {
		for _, d := range overlap.Deletes {
			if !seen[d.Original()] {
				seen[d.Original()] = true
				deletes = append(deletes, d)
			}
		}
	}
	err = parallel.Each(ctx, scan.ParallelReads, deletes, func(ctx context.Context, d *scan.DeleteFile) error {
		return r.copyFile(ctx, a, d)
	})
	if err != nil {
		return nil, err
	}
	deletes = slices.DeleteFunc(deletes, func(d *scan.DeleteFile) bool { return r.copies[d.Original()] == "" })
	r.changes = commit.Summary{Operation: "replace", Origin: r.origin, OverlapsChecked: true, UnreadableRewrites: check.Unreadable}
	added, err := r.addCopies(ctx, a, deletes)
	if err != nil {
		return nil, err
	}
	return slices.Concat(added, a.List.Live()), r.describe(ctx, a, check, len(seen)-len(deletes))
}

// copyFile leaves out a file that another engine's expiry has removed.
func (r *repair) copyFile(ctx context.Context, a *commit.Attempt, d *scan.DeleteFile) error {
	r.mutex.Lock()
	isCopied := r.copies[d.Original()] != ""
	r.mutex.Unlock()
	if isCopied {
		return nil
	}
	location := a.Track(d.NewCopyLocation())
	if err := r.compactor.source.Store().CopyIfAbsent(ctx, d.Location, location); errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.copies[d.Original()] = location
	return nil
}

// addCopies writes the manifests of the copies, and counts them.
func (r *repair) addCopies(ctx context.Context, a *commit.Attempt, deletes []*scan.DeleteFile) ([]*manifest.File, error) {
	r.restored = len(deletes)
	var sources []*manifest.File
	copies := map[*manifest.File]map[int]string{}
	for _, d := range deletes {
		if copies[d.Manifest] == nil {
			sources, copies[d.Manifest] = append(sources, d.Manifest), map[int]string{}
		}
		location := r.copies[d.Original()]
		copies[d.Manifest][d.Ordinal] = location
		a.Uses = append(a.Uses, location)
		r.changes.AddDelete(d)
	}
	w := a.ManifestWriter(ctx)
	for _, source := range sources {
		m, err := a.Reader.Open(ctx, source, a.Layout)
		if err != nil {
			return nil, err
		}
		err = m.EachRemoved(func(e *manifest.Entry) error {
			if location := copies[source][e.Ordinal]; location != "" {
				return w.AddCopy(m, e, location)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return w.Close()
}

// describe sets the warnings. A repair comes too late for deletes that are gone, and for rows that
// have been written anew, with a later sequence number.
func (r *repair) describe(ctx context.Context, a *commit.Attempt, check scan.RewriteCheck, goneDeletes int) error {
	rewritten := map[string]bool{}
	for _, overlap := range check.Overlaps {
		for _, location := range overlap.Outputs {
			rewritten[location] = true
		}
	}
	var mutex sync.Mutex
	err := scan.EachManifest(ctx, a.Reader, a.Layout, a.List.Files, scan.HasLiveData, func(_ int, m *manifest.Manifest) error {
		mutex.Lock()
		defer mutex.Unlock()
		return m.EachLive(func(e *manifest.Entry) error {
			delete(rewritten, e.Location)
			return nil
		})
	})
	first := check.Overlaps[len(check.Overlaps)-1].Rewrite
	r.warnings = []string{fmt.Sprintf(
		"restored %s that another engine's rewrite had missed, as maintd compacted them while it ran. "+
			"From snapshot %d until now, readers may have seen deleted rows; stop that engine's rewrite_data_files",
		text.Count(r.restored, "equality delete file"), first.ID)}
	remedy := fmt.Sprintf("; compare the table with snapshot %d, or load it again from its source", *first.ParentID)
	if goneDeletes > 0 {
		r.warnings = append(r.warnings, "deleted rows may stay in the table: it no longer has "+
			text.Count(goneDeletes, "equality delete file")+" that the repair needs"+remedy)
	}
	if len(check.Unreadable) > 0 {
		r.warnings = append(r.warnings, fmt.Sprintf(
			"deleted rows may stay in the table: the repair cannot read %s of the history; `maintd check` shows the damage. "+
				"Put that right and compact again, or compare the table with snapshot %d",
			text.Count(len(check.Lost), "metadata file"), *check.Unreadable[len(check.Unreadable)-1].ParentID))
	}
	if len(rewritten) > 0 {
		r.warnings = append(r.warnings, "deleted rows may stay in the table: another commit had already replaced "+
			text.Count(len(rewritten), "data file")+" that the rewrite added"+remedy)
	}
	return err
}

// overlapGuard keeps a compaction from committing while a repair is due. Its outputs would take
// the rows that came back out of the reach of their deletes.
type overlapGuard struct {
	commit.Operation
	scanner    *scan.Scanner
	hasChecked bool
}

func (co *Compactor) guard(operation commit.Operation) commit.Operation {
	return &overlapGuard{Operation: operation, scanner: co.scanner}
}

func (g *overlapGuard) Apply(ctx context.Context, a *commit.Attempt) ([]*manifest.File, error) {
	check, err := g.scanner.CheckRewrites(ctx, a.Base, a.Parent)
	if err != nil {
		return nil, err
	}
	if overlap := check.Describe(); overlap != "" {
		return nil, fault.Conflictf("%w: %s; the next compaction repairs that first", table.ErrOvertaken, overlap)
	}
	g.hasChecked = len(a.Base.UncheckedRewrites(a.Parent)) > 0 && len(check.Unreadable) == 0
	return g.Operation.Apply(ctx, a)
}

// Summary spares later jobs from looking at the same harmless rewrites.
func (g *overlapGuard) Summary() commit.Summary {
	summary := g.Operation.Summary()
	summary.OverlapsChecked = g.hasChecked
	return summary
}
