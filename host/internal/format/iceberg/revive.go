package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/iceberg/catalog"
	"maintd/host/internal/format/iceberg/meta"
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

// revival is the attempts to bring one expiry's snapshots back.
type revival struct {
	undo
	before *meta.Table
	// whole holds the snapshots whose files are all there, and specs their partition specs.
	whole map[int64]bool
	specs map[int64][]int
	// present holds the statistics files that are there.
	present map[string]bool
	lacks   string // a file that is not
}

func (h *handle) RestoreSnapshots(ctx context.Context, stored json.RawMessage, _ func(context.Context, string) error) (table.RestoredSnapshots, error) {
	r, err := parseUndo(stored)
	if err != nil {
		return table.RestoredSnapshots{}, err
	}
	current, err := h.loadPlain(ctx)
	if err != nil {
		return table.RestoredSnapshots{}, err
	}
	if r.before.UUID != "" && current.UUID != r.before.UUID {
		return table.RestoredSnapshots{}, fault.Conflictf("the snapshots belong to an earlier table in the same place, with UUID %s", r.before.UUID)
	}
	if err := r.survey(ctx, h, current); err != nil {
		return table.RestoredSnapshots{}, err
	}
	recall, err := r.recall(current)
	if err != nil {
		return table.RestoredSnapshots{}, err
	}
	result := table.RestoredSnapshots{Why: r.shortfall(current, recall)}
	if isEmpty(recall) {
		return result, nil
	}
	if catalog.Rebases(h.pointer) && current.FormatVersion > 1 && len(recall.Snapshots) > 0 {
		return h.offerToRegister(ctx, current, recall, "a REST catalog takes no snapshot with an old sequence number", result.Why)
	}
	if err := h.authorizeCommit(ctx, current); err != nil {
		return table.RestoredSnapshots{}, err
	}
	inDoubt, err := h.amend(ctx, current, func(_ context.Context, base *meta.Table) (*meta.Change, error) {
		// A snapshot that was there during the survey may since have lost its files.
		if len(snapshotsWhere(current, func(id int64) bool { return base.Snapshot(id) == nil })) > 0 {
			return nil, fault.Conflictf("more snapshots expired meanwhile; run restore again")
		}
		recall, err := r.recall(base)
		if err != nil || isEmpty(recall) {
			return nil, err
		}
		return &meta.Change{AddSnapshots: recall}, nil
	})
	switch {
	case inDoubt:
		return table.RestoredSnapshots{}, fault.Unknownf("the snapshots may or may not be back; run restore again: %w", err)
	case err != nil && catalog.Rebases(h.pointer) && fault.ClassOf(err) == fault.Failed && ctx.Err() == nil:
		return h.offerToRegister(ctx, current, recall, fmt.Sprintf("the catalog did not take the snapshots back (%v)", err), result.Why)
	case err != nil:
		return table.RestoredSnapshots{}, err
	}
	result.Snapshots = len(recall.Snapshots)
	return result, nil
}

func parseUndo(stored json.RawMessage) (r *revival, err error) {
	r = &revival{whole: map[int64]bool{}, specs: map[int64][]int{}, present: map[string]bool{}}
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

// survey looks for the files of the snapshots that are gone. A run has only those that it
// freed, and any of the others may have left with a later one.
func (r *revival) survey(ctx context.Context, h *handle, current *meta.Table) error {
	gone := map[int64]bool{}
	for _, id := range r.Snapshots {
		if current.Snapshot(id) == nil {
			gone[id] = true
		}
	}
	if len(gone) == 0 {
		return nil
	}
	w := h.newWalk()
	w.onFailure = h.passOverLoss
	if _, err := w.lists(ctx, current.Snapshots); err != nil {
		return err
	}
	lists, broken := map[int64][]*walked{}, map[string]bool{}
	finder := newFinder(h.store)
	w.onList = func(s *meta.Snapshot, manifests []*walked) error {
		lists[s.ID] = manifests
		return nil
	}
	w.onFailure = func(_ context.Context, _ *meta.Snapshot, location string, err error) error {
		if !isLoss(err) {
			return err
		}
		broken[location], r.lacks = true, location
		return nil
	}
	fresh, err := w.lists(ctx, snapshotsWhere(r.before, func(id int64) bool { return gone[id] }))
	if err != nil {
		return err
	}
	// One at a time, so that only one manifest's paths are in memory.
	for _, m := range fresh {
		var locations []string
		w.visiting(func(file table.Reference) error {
			locations = append(locations, file.Location)
			return nil
		}).onManifest = nil
		if err := w.manifests(ctx, []*walked{m}); err != nil {
			return err
		}
		missing, err := finder.missing(ctx, locations)
		if err != nil {
			return err
		}
		for location := range missing {
			broken[m.Location], r.lacks = true, location
		}
	}
	for id, manifests := range lists {
		r.whole[id] = !slices.ContainsFunc(manifests, func(m *walked) bool { return broken[m.Location] })
		for _, m := range manifests {
			if m.SpecID != table.Unknown && !slices.Contains(r.specs[id], m.SpecID) {
				r.specs[id] = append(r.specs[id], m.SpecID)
			}
		}
	}
	return eachStatistics(r.before, func(id int64) bool { return r.whole[id] }, func(file table.Reference) error {
		missing, err := finder.missing(ctx, []string{file.Location})
		r.present[file.Location] = len(missing) == 0
		return err
	})
}

// recall returns what base lacks and can take.
func (r *revival) recall(base *meta.Table) (*meta.AddSnapshots, error) {
	columns, partitions, err := r.before.Statistics()
	if err != nil {
		return nil, err
	}
	recall, back := &meta.AddSnapshots{From: r.before, Refs: map[string]meta.Ref{}}, map[int64]bool{}
	hasSchema := map[int]bool{}
	for _, s := range r.before.Snapshots {
		if !r.whole[s.ID] || base.Snapshot(s.ID) != nil || slices.ContainsFunc(r.specs[s.ID], func(id int) bool { return !base.HasSpec(id) }) {
			continue
		}
		if s.SchemaID != nil {
			if hasSchema[*s.SchemaID] = hasSchema[*s.SchemaID] || base.HasSchema(*s.SchemaID); !hasSchema[*s.SchemaID] {
				continue
			}
		}
		recall.Snapshots, back[s.ID] = append(recall.Snapshots, s), true
		if file := columns[s.ID]; file != nil && r.present[file.Path] {
			recall.Statistics = append(recall.Statistics, file)
		}
		if file := partitions[s.ID]; file != nil && r.present[file.Path] {
			recall.PartitionStatistics = append(recall.PartitionStatistics, file)
		}
	}
	for _, name := range r.Refs {
		ref, existed := r.before.Refs[name]
		if _, taken := base.Refs[name]; existed && !taken && (back[ref.SnapshotID] || base.Snapshot(ref.SnapshotID) != nil) {
			recall.Refs[name] = ref
		}
	}
	return recall, nil
}

// shortfall says why some snapshots cannot come back, if so.
func (r *revival) shortfall(current *meta.Table, recall *meta.AddSnapshots) string {
	left := -len(recall.Snapshots)
	for _, id := range r.Snapshots {
		if current.Snapshot(id) == nil {
			left++
		}
	}
	switch {
	case left == 0:
		return ""
	case r.lacks != "":
		return fmt.Sprintf("%d of the snapshots stay expired, as files such as %s are gone; restore the later runs, newest first, and then this one again", left, r.lacks)
	default:
		return fmt.Sprintf("%d of the snapshots stay expired, as the table no longer has their schemas or partition specs", left)
	}
}

// offerToRegister writes the metadata that the catalog would not make: the current one,
// with the snapshots. Its name depends only on its content, so a repetition adds no file.
func (h *handle) offerToRegister(ctx context.Context, current *meta.Table, recall *meta.AddSnapshots, why, shortfall string) (table.RestoredSnapshots, error) {
	data, suffix, err := current.Apply(meta.Change{AddSnapshots: recall})
	if err != nil {
		return table.RestoredSnapshots{}, err
	}
	content := fmt.Append(nil, current.File, current.LastUpdatedMs, recall.From.File, len(recall.Snapshots))
	id := uuid.NewSHA1(uuid.NameSpaceURL, content)
	file := catalog.NextFile(current, id, suffix)
	err = h.store.WriteIfAbsent(ctx, file, data)
	if errors.Is(err, store.ErrDenied) {
		// A SeaweedFS table bucket takes no version number before the UUID.
		file = store.Join(store.Parent(file), id.String()+suffix)
		err = h.store.WriteIfAbsent(ctx, file, data)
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
