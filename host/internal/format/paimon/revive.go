package paimon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sort"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/parallel"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

const undoVersion = 1

// undoRecord has copies of what expired, so that each can be checked before it is put back.
type undoRecord struct {
	Version  int          `json:"version"`
	Branches []branchUndo `json:"branches"`
	// Tags is set instead by a run that deleted tags.
	Tags json.RawMessage `json:"tags,omitempty"`
}

type branchUndo struct {
	Name       string      `json:"name"`
	Snapshots  []*snapshot `json:"snapshots"`
	Changelogs []*snapshot `json:"changelogs"`
	Consumers  []string    `json:"consumers"`
	// Boundary is the oldest snapshot that stayed.
	Boundary *snapshot `json:"boundary"`
}

func (e *expiry) Undo() json.RawMessage {
	record := undoRecord{Version: undoVersion}
	for _, b := range e.branches {
		if b.isEmpty() {
			continue
		}
		undo := branchUndo{Name: b.name(), Snapshots: b.expiring, Changelogs: b.oldChangelogs, Boundary: b.boundary()}
		for _, c := range b.oldConsumers {
			undo.Consumers = append(undo.Consumers, c.name())
		}
		record.Branches = append(record.Branches, undo)
	}
	data, _ := json.Marshal(record) // of strings and integers
	return data
}

func (u branchUndo) isSound() bool {
	return u.Boundary != nil && !slices.Contains(slices.Concat(u.Snapshots, u.Changelogs), nil) &&
		!slices.ContainsFunc(u.Consumers, func(name string) bool { return !isPlainName(consumerPrefix + name) })
}

type putBackFunc = func(ctx context.Context, location string) error

// RestoreSnapshots brings back as much as is whole, and fails if that is not all.
func (t *paimonTable) RestoreSnapshots(ctx context.Context, undo json.RawMessage, putBack putBackFunc) (table.RestoredSnapshots, error) {
	var record undoRecord
	if err := json.Unmarshal(undo, &record); record.Version > undoVersion {
		return table.RestoredSnapshots{}, fault.Unsupportedf("the run's record has version %d; restore it with the maintd that wrote it", record.Version)
	} else if err != nil || record.Version < 1 || slices.ContainsFunc(record.Branches, func(u branchUndo) bool { return !u.isSound() }) {
		return table.RestoredSnapshots{}, errors.New("the run's record of its snapshots is damaged")
	}
	if err := t.authorize(ctx); err != nil {
		return table.RestoredSnapshots{}, err
	}
	all, err := t.inventory(ctx, failOnDamage)
	if err != nil {
		return table.RestoredSnapshots{}, err
	}
	if record.Tags != nil {
		return table.RestoredSnapshots{}, reviveTags(ctx, all, record.Tags, putBack)
	}
	var revival table.RestoredSnapshots
	var errs []error
	for _, u := range record.Branches {
		i := slices.IndexFunc(all, func(h *holdings) bool { return h.name() == u.Name && !h.unsettled })
		if i < 0 {
			t.log.Warn("a branch has been dropped, so its snapshots stay expired", "table", t.location, "branch", u.Name)
			continue
		}
		r := &reviver{holdings: all[i], undo: u, putBack: putBack}
		errs = append(errs, r.run(ctx))
		revival.Snapshots += r.revived
	}
	if err = errors.Join(errs...); err != nil && revival.Snapshots > 0 {
		err = fault.Errorf(fault.Partial, "%w", err)
	}
	return revival, err
}

// reviver undoes the expiry of one branch, newest first so that ids never have a gap.
type reviver struct {
	*holdings
	undo    branchUndo
	putBack putBackFunc
	revived int
}

func (r *reviver) run(ctx context.Context) error {
	err := r.reviveSnapshots(ctx)
	if err == nil {
		err = r.reviveChangelogs(ctx)
	}
	// The hints are due after a failure too: Java would not look below EARLIEST.
	if err = errors.Join(err, r.refreshHints(context.WithoutCancel(ctx))); err != nil {
		return err
	}
	for _, name := range r.undo.Consumers {
		if err := r.putBack(ctx, r.consumerLocation(name)); ignoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// absent returns the oldest of some expired snapshots, up to the first that is stored,
// and the snapshot that must follow them.
func absent(expired, stored []*snapshot, boundary *snapshot) ([]*snapshot, *snapshot) {
	for i, s := range expired {
		if has(stored, s) {
			return expired[:i], s
		}
	}
	return expired, boundary
}

func has(stored []*snapshot, s *snapshot) bool {
	i := countBefore(stored, s.ID)
	return i < len(stored) && stored[i].isCopyOf(s)
}

func (r *reviver) reviveSnapshots(ctx context.Context) error {
	gone, next := absent(r.undo.Snapshots, r.snapshots, r.undo.Boundary)
	if len(gone) == 0 {
		return nil
	}
	switch older := countBefore(r.snapshots, next.ID); {
	case older == 0 && len(r.snapshots) > 0 && r.snapshots[0].ID > next.ID:
		return errExpiredSince(r.snapshotLocation(next.ID))
	case older > 0 || !has(r.snapshots, next):
		return fmt.Errorf("%s was rolled back or fast-forwarded after the run, so the run's snapshots are no longer its history", r.dir)
	}
	revived := *r.holdings
	revived.snapshots = slices.Concat(gone, r.snapshots)
	rootsOf := func(snapshots []*snapshot) (roots []*root) {
		for _, s := range snapshots {
			roots = append(roots, revived.snapshotRoot(s))
		}
		return roots
	}
	return r.reviveWhole(ctx, gone, next, rootsOf, func(s *snapshot) error {
		if err := r.putBack(ctx, r.snapshotLocation(s.ID)); err != nil {
			return err
		}
		r.revived++
		return nil
	})
}

func errExpiredSince(location string) error {
	return fmt.Errorf("%s has expired since, and ids can have no gap; if `maintd restore --list` shows a later run, restore that first", location)
}

func (r *reviver) reviveChangelogs(ctx context.Context) error {
	gone, _ := absent(r.undo.Changelogs, r.changelogs, nil)
	if len(gone) == 0 {
		return nil
	}
	// The newest changelog never expires, so one of the three has the next id.
	nextID := gone[len(gone)-1].ID + 1
	if !slices.ContainsFunc(slices.Concat(r.changelogs, r.snapshots, r.undo.Snapshots), func(s *snapshot) bool { return s.ID <= nextID }) {
		return errExpiredSince(r.changelogLocation(nextID))
	}
	revived := *r.holdings
	revived.changelogs = slices.Concat(gone, r.changelogs)
	return r.reviveWhole(ctx, gone, nil, revived.changelogRoots, func(s *snapshot) error { return r.putBack(ctx, r.changelogLocation(s.ID)) })
}

// reviveWhole brings back the newest of some snapshots or changelogs, as far as all
// their files exist. Those of a stored snapshot, if one is given, are taken on trust.
func (r *reviver) reviveWhole(ctx context.Context, gone []*snapshot, stored *snapshot, rootsOf func([]*snapshot) []*root, bringBack func(*snapshot) error) error {
	lacks := func(from int) (string, error) {
		roots := rootsOf(gone[from:])
		if stored != nil {
			roots = append(roots, r.snapshotRoot(stored))
			roots[len(roots)-1].spares = true
		}
		return r.firstMissing(ctx, roots)
	}
	start := 0
	missing, err := lacks(start)
	if missing != "" {
		start = sort.Search(len(gone), func(from int) bool {
			location, searchErr := lacks(from)
			if err = errors.Join(err, searchErr); location != "" {
				missing = location
			}
			return location == ""
		})
	}
	for i := len(gone) - 1; i >= start && err == nil; i-- {
		err = bringBack(gone[i])
	}
	if err == nil && start > 0 {
		return fmt.Errorf("snapshot %d and those before it stay expired, because %s has been deleted since; "+
			"if `maintd restore --list` shows a later run, restore that first", gone[start-1].ID, missing)
	}
	return err
}

var errFound = errors.New("found")

// firstMissing names a file that some roots require and storage lacks, if there is one.
func (t *paimonTable) firstMissing(ctx context.Context, roots []*root) (missing string, err error) {
	const statsInBatch = 1024
	var batch []string
	flush := func() error {
		lost, err := t.notFound(ctx, batch)
		if batch = batch[:0]; err == nil && len(lost) > 0 {
			missing, err = lost[0], errFound
		}
		return err
	}
	w := &walk{table: t, roots: roots}
	w.onGap = func(g gap) error {
		missing = g.Location
		return errFound
	}
	w.visit = func(file reached) error {
		if file.need == required {
			batch = append(batch, file.Location)
		}
		if len(batch) < statsInBatch {
			return nil
		}
		return flush()
	}
	if err = w.run(ctx); err == nil {
		err = flush()
	}
	if errors.Is(err, errFound) {
		return missing, nil
	}
	return "", err
}

// notFound returns those of some files that do not exist.
func (t *paimonTable) notFound(ctx context.Context, locations []string) ([]string, error) {
	lost := make([]string, len(locations))
	err := parallel.Range(ctx, parallelReads, len(locations), func(ctx context.Context, i int) error {
		_, err := t.store.Stat(ctx, locations[i])
		if errors.Is(err, store.ErrNotFound) {
			lost[i] = locations[i]
		}
		return ignoreNotFound(err)
	})
	return slices.DeleteFunc(lost, func(location string) bool { return location == "" }), err
}

// refreshHints also removes the changelogs whose snapshots are back.
func (r *reviver) refreshHints(ctx context.Context) error {
	ids, err := listIDs(ctx, r.store, r.snapshotDir(), snapshotPrefix)
	if err != nil || len(ids) == 0 || len(r.undo.Snapshots)+len(r.undo.Changelogs) == 0 {
		return err
	}
	if len(r.undo.Snapshots) > 0 {
		if err := r.writeHint(ctx, r.snapshotDir(), earliestHint, ids[0]); err != nil {
			return err
		}
	}
	for _, s := range slices.Backward(r.changelogs) {
		if _, isBack := slices.BinarySearch(ids, s.ID); isBack && has(r.undo.Snapshots, s) {
			if err := r.store.Delete(ctx, r.changelogLocation(s.ID)); err != nil {
				return err
			}
		}
	}
	if len(r.changelogs)+len(r.undo.Changelogs) == 0 {
		return nil
	}
	return r.refreshChangelogHints(ctx)
}
