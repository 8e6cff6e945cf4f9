package paimon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// tagRemoval is the deletion of a plan's expired tags.
type tagRemoval struct {
	plan    *tagPlan
	expired []expiredTag
}

func (p *tagPlan) Removal() table.Expiry { return &tagRemoval{p, p.outcome().expired} }

func (r *tagRemoval) Stated() bool                        { return true }
func (r *tagRemoval) Snapshots() []table.ExpiringSnapshot { return nil }
func (r *tagRemoval) Spared() []table.Skip                { return nil }
func (r *tagRemoval) IsEmpty() bool                       { return len(r.expired) == 0 }

// ownFiles has the success file first, so that it never announces a tag that is gone.
func (r *tagRemoval) ownFiles(t expiredTag) []table.Reference {
	b := r.plan.branch
	own := []table.Reference{{Location: b.tagLocation(t.name), Kind: fileTag, Size: int64(len(t.file)), ByCommit: true}}
	if r.plan.successFile {
		return slices.Insert(own, 0, table.Reference{Location: b.successLocation(t.name), Kind: fileTagSuccess, Size: table.Unknown, ByCommit: true})
	}
	return own
}

func (r *tagRemoval) Candidates(ctx context.Context, visit table.Visitor) error {
	var tags []tag
	for _, t := range r.expired {
		tags = append(tags, t.tag)
		for _, file := range r.ownFiles(t) {
			if err := visit(file); err != nil {
				return err
			}
		}
	}
	return r.plan.branch.reachOfTags(ctx, r.plan.branch, tags, visit)
}

func (r *tagRemoval) Survivors(ctx context.Context, visit table.Visitor) error {
	b := r.plan.branch
	all, err := b.inventory(ctx, failOnDamage)
	if err != nil {
		return err
	}
	going := map[string]bool{}
	for _, t := range r.expired {
		going[b.tagLocation(t.name)] = true
	}
	return b.reach(ctx, slices.DeleteFunc(rootsOf(all), func(r *root) bool { return going[r.location] }), visit)
}

// Commit leaves a tag that someone has replaced since the plan.
func (r *tagRemoval) Commit(ctx context.Context, discard func(context.Context, table.Reference) error) (int, error) {
	b := r.plan.branch
	for _, t := range r.expired {
		stored, err := b.snapshotAt(ctx, b.tagLocation(t.name))
		if errors.Is(err, store.ErrNotFound) {
			continue
		} else if err != nil {
			return 0, err
		} else if !stored.sameAs(t.snapshot) {
			r.plan.note("concurrent_change", "tag %q was replaced meanwhile; the next run judges it again", t.name)
			continue
		}
		for _, file := range r.ownFiles(t) {
			if err := discard(ctx, file); ignoreNotFound(err) != nil {
				return 0, err
			}
		}
		r.plan.deleted = append(r.plan.deleted, t.change())
	}
	return 0, nil
}

// tagUndo is a deleted tag. With its snapshot, it can be checked before it is put back.
type tagUndo struct {
	Branch   string    `json:"branch"`
	Name     string    `json:"name"`
	Snapshot *snapshot `json:"snapshot"`
}

func (r *tagRemoval) Undo() json.RawMessage {
	var tags []tagUndo
	for _, t := range r.expired {
		tags = append(tags, tagUndo{r.plan.branch.name(), t.name, t.snapshot})
	}
	data, _ := json.Marshal(map[string]any{"version": undoVersion, "tags": tags}) // of strings and integers
	return data
}

// reviveTags brings back each tag whose files all exist, and fails if that is not all of them.
func reviveTags(ctx context.Context, all []*holdings, record json.RawMessage, putBack putBackFunc) error {
	var tags []tagUndo
	if err := json.Unmarshal(record, &tags); err != nil || slices.ContainsFunc(tags, func(u tagUndo) bool { return u.Snapshot == nil || !isPlainName(tagPrefix+u.Name) }) {
		return errors.New("the run's record of its tags is damaged")
	}
	var errs []error
	for _, u := range tags {
		i := slices.IndexFunc(all, func(h *holdings) bool { return h.name() == u.Branch && !h.unsettled })
		if i < 0 {
			errs = append(errs, fmt.Errorf("tag %q stays deleted, because its branch %q has been dropped", u.Name, u.Branch))
		} else if err := reviveTag(ctx, all[i], tag{snapshot: u.Snapshot, name: u.Name}, putBack); err != nil {
			errs = append(errs, fmt.Errorf("tag %q: %w", u.Name, err))
		}
	}
	return errors.Join(errs...)
}

func reviveTag(ctx context.Context, h *holdings, t tag, putBack putBackFunc) error {
	switch stored, err := h.snapshotAt(ctx, h.tagLocation(t.name)); {
	case err == nil && !stored.isCopyOf(t.snapshot):
		return errors.New("another tag has its name now; rename that one, and restore again")
	case errors.Is(err, store.ErrNotFound):
		if missing, err := h.firstMissing(ctx, []*root{h.tagRoot(t)}); err != nil {
			return err
		} else if missing != "" {
			return fmt.Errorf("it stays deleted, because %s has been deleted since; if `maintd restore --list` shows a later run, restore that first", missing)
		}
		if err := putBack(ctx, h.tagLocation(t.name)); err != nil {
			return err
		}
	case err != nil:
		return err
	}
	return ignoreNotFound(putBack(ctx, h.successLocation(t.name)))
}
