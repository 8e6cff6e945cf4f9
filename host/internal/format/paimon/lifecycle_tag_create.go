package paimon

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/javatime"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

func (p *tagPlan) Create(ctx context.Context) (created []table.TagChange, _ error) {
	if p.schedule == nil {
		return nil, nil
	}
	// A run that stopped right after a tag has left it without its success file.
	if err := p.announce(ctx, newestAutomaticTag(p.schedule, p.tags).name); err != nil {
		return nil, err
	}
	for due := p.outcome().due; len(due) > 0; {
		next := due[0]
		made, err := p.create(ctx, next)
		if lost, ok := errors.AsType[*lostSnapshotError](err); ok {
			// Go on as if it had expired before the plan.
			p.note("snapshot_expired", "snapshot %d cannot have tag %q: %v", next.ID, next.name, lost)
			p.untagged = slices.DeleteFunc(p.untagged, func(s *snapshot) bool { return s.ID == next.ID })
			due = p.outcome().due
			continue
		} else if err != nil {
			return created, fmt.Errorf("creating tag %q: %w", next.name, err)
		}
		p.tags, created, due = append(p.tags, made), append(created, p.creationOf(next)), due[1:]
		if err := p.announce(ctx, next.name); err != nil {
			return created, err
		}
	}
	return created, nil
}

// lostSnapshotError says that an expiry or a rollback has reached a snapshot.
type lostSnapshotError struct{ error }

// create checks the snapshot on both sides of the write. An expiry that read the tags
// before it may be deleting the snapshot's files.
func (p *tagPlan) create(ctx context.Context, t tag) (_ tag, err error) {
	b, stored := p.branch, *t.snapshot
	if err := p.checkWhole(ctx, t); err != nil {
		return t, err
	}
	if p.timeRetained != nil {
		if stored.file, err = withRetention(t.file, javatime.Wall(time.Now(), p.clockZone), *p.timeRetained); err != nil {
			return t, err
		}
	}
	location := b.tagLocation(t.name)
	switch err = b.store.WriteIfAbsent(ctx, location, stored.file); {
	case errors.Is(err, store.ErrExists):
		return t, fault.Conflictf("someone else has just created it; run the job again")
	case err == nil:
		if err = p.checkWhole(ctx, t); err == nil {
			return tag{snapshot: &stored, name: t.name}, nil
		}
	}
	if withdrawErr := b.withdraw(context.WithoutCancel(ctx), location, stored.file); withdrawErr != nil {
		return t, fault.Unknownf("%s; the tag may exist all the same, and may lack files, so run `maintd check`: %w", err.Error(), withdrawErr)
	}
	return t, err
}

// withdraw deletes a file if it is the one that we wrote.
func (b *branch) withdraw(ctx context.Context, location string, written []byte) error {
	found, err := b.store.Read(ctx, location, maxSnapshotBytes)
	if err != nil || !bytes.Equal(found, written) {
		return ignoreNotFound(err)
	}
	return b.store.Delete(ctx, location)
}

// checkWhole looks for those of a snapshot's files that an expiry could have taken: the ones
// that the head does not need. Java deletes a snapshot's own file last, and maintd first.
func (p *tagPlan) checkWhole(ctx context.Context, t tag) error {
	b := p.branch
	head, err := b.latest(ctx)
	if err != nil {
		return err
	}
	if head != nil && head.ID > t.ID {
		h := &holdings{branch: b, current: p.current}
		roots := []*root{h.tagRoot(t), h.snapshotRoot(head)}
		roots[0].location, roots[1].spares = b.snapshotLocation(t.ID), true
		missing, err := b.firstMissing(ctx, roots)
		if err != nil {
			return err
		}
		if missing != "" {
			if found, err := fileExists(ctx, b.store, missing); found || err != nil {
				return cmp.Or(err, fmt.Errorf("%s cannot be read; `maintd check` lists any damage", missing))
			}
			return &lostSnapshotError{fmt.Errorf("%s is gone", missing)}
		}
	}
	switch now, err := b.snapshot(ctx, t.ID); {
	case errors.Is(err, store.ErrNotFound):
		return &lostSnapshotError{errors.New("it has expired")}
	case err == nil && !now.sameAs(t.snapshot):
		return fault.Conflictf("snapshot %d was replaced meanwhile; run the job again", t.ID)
	default:
		return err
	}
}

// announce gives a tag its success file, if the table wants one and there is none.
func (p *tagPlan) announce(ctx context.Context, name string) error {
	if !p.successFile || name == "" {
		return nil
	}
	location := p.branch.successLocation(name)
	if found, err := fileExists(ctx, p.branch.store, location); found || err != nil {
		return err
	}
	return p.branch.store.Write(ctx, location, fmt.Appendf(nil, `{"creationTime": %[1]d, "modificationTime": %[1]d}`, time.Now().UnixMilli()))
}
