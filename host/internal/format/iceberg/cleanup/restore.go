package cleanup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

const undoVersion = 1

// undo is what an expiry leaves for RestoreSnapshots. It has the whole metadata, as that file may
// be gone by then.
type undo struct {
	Version   int      `json:"version"`
	File      string   `json:"metadata_file"`
	Metadata  []byte   `json:"metadata_gzip"`
	Snapshots []int64  `json:"snapshots"`
	Refs      []string `json:"refs"`
}

func newUndo(before *meta.Table, snapshots []int64, refs []string) json.RawMessage {
	encoded, _ := json.Marshal(undo{undoVersion, before.File, before.Compressed(), snapshots, refs}) // plain values cannot fail
	return encoded
}

// restoration is the attempts to bring one expiry's snapshots back.
type restoration struct {
	undo
	before *meta.Table
	// complete holds the snapshots whose files are all there, and specs their partition specs.
	complete map[int64]bool
	specs    map[int64][]int
	// present holds the statistics files that are there.
	present     map[string]bool
	missingFile string // a file that is not
}

// RestoreSnapshots implements table.Cleanable.
func (cl *Cleaner) RestoreSnapshots(
	ctx context.Context, stored json.RawMessage, _ func(context.Context, string) error,
) (table.RestoredSnapshots, error) {
	r, err := parseUndo(stored)
	if err != nil {
		return table.RestoredSnapshots{}, err
	}
	current, err := cl.loadUnencrypted(ctx)
	if err != nil {
		return table.RestoredSnapshots{}, err
	}
	if r.before.UUID != "" && current.UUID != r.before.UUID {
		return table.RestoredSnapshots{}, fault.Conflictf("the snapshots belong to an earlier table in the same place, with UUID %s",
			r.before.UUID)
	}
	if err := r.findFiles(ctx, cl, current); err != nil {
		return table.RestoredSnapshots{}, err
	}
	addition, err := r.restorable(current)
	if err != nil {
		return table.RestoredSnapshots{}, err
	}
	result := table.RestoredSnapshots{Why: r.whyIncomplete(current, addition)}
	if isEmpty(addition) {
		return result, nil
	}
	if cl.catalog.Rebases() && current.FormatVersion > 1 && len(addition.Snapshots) > 0 {
		return cl.offerToRegister(ctx, current, addition, "a REST catalog takes no snapshot with an old sequence number", result.Why)
	}
	if err := cl.committer.CheckWritable(ctx, current); err != nil {
		return table.RestoredSnapshots{}, err
	}
	inDoubt, err := cl.committer.UpdateMetadata(ctx, current, func(base *meta.Table) (*meta.Change, error) {
		// A snapshot that was there during findFiles may since have lost its files.
		if len(current.SnapshotsWhere(func(id int64) bool { return base.Snapshot(id) == nil })) > 0 {
			return nil, fault.Conflictf("more snapshots expired meanwhile; run restore again")
		}
		addition, err := r.restorable(base)
		if err != nil || isEmpty(addition) {
			return nil, err
		}
		return &meta.Change{AddSnapshots: addition}, nil
	})
	switch {
	case inDoubt:
		return table.RestoredSnapshots{}, fault.Unknownf("the snapshots may or may not be back; run restore again: %w", err)
	case err != nil && cl.catalog.Rebases() && fault.ClassOf(err) == fault.Failed && ctx.Err() == nil:
		return cl.offerToRegister(ctx, current, addition, fmt.Sprintf("the catalog did not take the snapshots back (%v)", err), result.Why)
	case err != nil:
		return table.RestoredSnapshots{}, err
	}
	result.Snapshots = len(addition.Snapshots)
	return result, nil
}

func parseUndo(stored json.RawMessage) (r *restoration, err error) {
	r = &restoration{complete: map[int64]bool{}, specs: map[int64][]int{}, present: map[string]bool{}}
	switch err := json.Unmarshal(stored, &r.undo); {
	case r.Version > undoVersion:
		return nil, fault.Unsupportedf("the run's record has version %d; restore it with a newer maintd", r.Version)
	case err != nil:
		return nil, fmt.Errorf("the run's record of its snapshots is damaged: %w", err)
	}
	r.before, err = meta.Parse(r.File, r.Metadata)
	return r, err
}

func isEmpty(r *meta.AddSnapshots) bool { return len(r.Snapshots) == 0 && len(r.Refs) == 0 }

// findFiles looks for the files of the expired snapshots. A run's trash has only the files that it
// freed, and a later run may have removed any of the others.
func (r *restoration) findFiles(ctx context.Context, cl *Cleaner, current *meta.Table) error {
	gone := map[int64]bool{}
	for _, id := range r.Snapshots {
		if current.Snapshot(id) == nil {
			gone[id] = true
		}
	}
	if len(gone) == 0 {
		return nil
	}
	w := cl.scanner.NewWalk()
	w.OnFailure = cl.scanner.IgnoreLoss
	if _, err := w.Lists(ctx, current.Snapshots); err != nil {
		return err
	}
	lists, broken := map[int64][]*scan.WalkedManifest{}, map[string]bool{}
	finder := newFinder(cl.source.Store())
	w.OnList = func(s *meta.Snapshot, manifests []*scan.WalkedManifest) error {
		lists[s.ID] = manifests
		return nil
	}
	w.OnFailure = func(_ context.Context, _ *meta.Snapshot, location string, err error) error {
		if !manifest.IsLoss(err) {
			return err
		}
		broken[location], r.missingFile = true, location
		return nil
	}
	fresh, err := w.Lists(ctx, r.before.SnapshotsWhere(func(id int64) bool { return gone[id] }))
	if err != nil {
		return err
	}
	// One at a time, so that only one manifest's paths are in memory.
	for _, m := range fresh {
		var locations []string
		w.WithVisitor(func(file table.Reference) error {
			locations = append(locations, file.Location)
			return nil
		}).OnManifest = nil
		if err := w.Manifests(ctx, []*scan.WalkedManifest{m}); err != nil {
			return err
		}
		missing, err := finder.missing(ctx, locations)
		if err != nil {
			return err
		}
		for location := range missing {
			broken[m.Location], r.missingFile = true, location
		}
	}
	for id, manifests := range lists {
		r.complete[id] = !slices.ContainsFunc(manifests, func(m *scan.WalkedManifest) bool { return broken[m.Location] })
		for _, m := range manifests {
			if m.SpecID != table.Unknown && !slices.Contains(r.specs[id], m.SpecID) {
				r.specs[id] = append(r.specs[id], m.SpecID)
			}
		}
	}
	return scan.EachStatistics(r.before, func(id int64) bool { return r.complete[id] }, func(file table.Reference) error {
		missing, err := finder.missing(ctx, []string{file.Location})
		r.present[file.Location] = len(missing) == 0
		return err
	})
}

// restorable returns the snapshots and refs that base lacks and can take back.
func (r *restoration) restorable(base *meta.Table) (*meta.AddSnapshots, error) {
	columns, partitions, err := r.before.Statistics()
	if err != nil {
		return nil, err
	}
	addition, back := &meta.AddSnapshots{From: r.before, Refs: map[string]meta.Ref{}}, map[int64]bool{}
	hasSchema := map[int]bool{}
	for _, s := range r.before.Snapshots {
		if !r.complete[s.ID] || base.Snapshot(s.ID) != nil ||
			slices.ContainsFunc(r.specs[s.ID], func(id int) bool { return !base.HasSpec(id) }) {
			continue
		}
		if s.SchemaID != nil {
			hasSchema[*s.SchemaID] = hasSchema[*s.SchemaID] || base.HasSchema(*s.SchemaID)
			if !hasSchema[*s.SchemaID] {
				continue
			}
		}
		addition.Snapshots = append(addition.Snapshots, s)
		back[s.ID] = true
		if file := columns[s.ID]; file != nil && r.present[file.Path] {
			addition.Statistics = append(addition.Statistics, file)
		}
		if file := partitions[s.ID]; file != nil && r.present[file.Path] {
			addition.PartitionStatistics = append(addition.PartitionStatistics, file)
		}
	}
	for _, name := range r.Refs {
		ref, existed := r.before.Refs[name]
		if _, taken := base.Refs[name]; existed && !taken && (back[ref.SnapshotID] || base.Snapshot(ref.SnapshotID) != nil) {
			addition.Refs[name] = ref
		}
	}
	return addition, nil
}

// whyIncomplete says why some snapshots cannot come back, if so.
func (r *restoration) whyIncomplete(current *meta.Table, addition *meta.AddSnapshots) string {
	left := -len(addition.Snapshots)
	for _, id := range r.Snapshots {
		if current.Snapshot(id) == nil {
			left++
		}
	}
	switch {
	case left == 0:
		return ""
	case r.missingFile != "":
		return fmt.Sprintf("%d of the snapshots stay expired, as files such as %s are gone; restore the later runs, newest first, and then this one again",
			left, r.missingFile)
	default:
		return fmt.Sprintf("%d of the snapshots stay expired, as the table no longer has their schemas or partition specs", left)
	}
}

// offerToRegister writes the metadata that the catalog would not make: the current one,
// with the snapshots. Its name depends only on its content, so a repetition adds no file.
func (cl *Cleaner) offerToRegister(
	ctx context.Context, current *meta.Table, addition *meta.AddSnapshots, why, shortfall string,
) (table.RestoredSnapshots, error) {
	data, suffix, err := current.Apply(meta.Change{AddSnapshots: addition})
	if err != nil {
		return table.RestoredSnapshots{}, err
	}
	content := fmt.Append(nil, current.File, current.LastUpdatedMs, addition.From.File, len(addition.Snapshots))
	id := uuid.NewSHA1(uuid.NameSpaceURL, content)
	file := current.NextFile(id, suffix)
	err = cl.source.Store().WriteIfAbsent(ctx, file, data)
	if errors.Is(err, store.ErrDenied) {
		// A SeaweedFS table bucket takes no version number before the UUID.
		file = store.Join(store.Parent(file), id.String()+suffix)
		err = cl.source.Store().WriteIfAbsent(ctx, file, data)
	}
	if err != nil && !errors.Is(err, store.ErrExists) {
		return table.RestoredSnapshots{}, err
	}
	why += "; the metadata file is the table as it is now, with those snapshots: before anything else commits, drop the table without purging it and register that file"
	if shortfall != "" {
		why += "; " + shortfall
	}
	return table.RestoredSnapshots{Register: file, Why: why}, nil
}
