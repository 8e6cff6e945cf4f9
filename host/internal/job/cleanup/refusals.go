package cleanup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"maintd/host/internal/job/trash"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

var (
	skipArchived = table.Skip{Code: "archived", Reason: "these are in an archive class, so they cannot be copied to the trash; `maintd orphans --no-trash` deletes them"}
	skipRefused  = table.Skip{Code: "not_removable", Reason: "a lock or a permission keeps these from being removed; once it is lifted, `maintd orphans` removes them"}
)

// noteRefusals names the files that the storage would not let go.
func (c *cleaner) noteRefusals(refusals []trash.Refusal) {
	for _, refusal := range refusals {
		if errors.Is(refusal.Err, store.ErrArchived) {
			c.result.Skipped.Note(skipArchived, refusal.Location)
		} else {
			c.result.Skipped.Note(skipRefused, refusal.Location)
		}
	}
	if len(refusals) > 0 {
		c.log.Warn("some files cannot be removed, and stay", "files", len(refusals), "first", refusals[0].Err)
	}
}

// explainRefusedRecord adds the remedy to a failure to begin a run.
func (c *cleaner) explainRefusedRecord(err error) error {
	if !errors.Is(err, store.ErrDenied) || c.options.TrashIn != trash.InTable {
		return err
	}
	return fmt.Errorf(`the trash cannot be written: %w; if the storage takes writes only under data/ and metadata/, as a SeaweedFS table bucket does, add --trash-in data (in a rule, trash-in = "data")`, err)
}

// explainFullDisk adds the remedies to a failure for lack of space.
func (c *cleaner) explainFullDisk(err error) error {
	if !c.options.Trash {
		return fmt.Errorf("%w; run `maintd empty-trash %s` or free some space, and try again", err, c.Name)
	}
	return fmt.Errorf("%w; the trash frees no space, so add --no-trash, or run `maintd empty-trash %s`", err, c.Name)
}

// commitMakingRoom commits an expiry. A format whose commit writes a file cannot do so on
// a full disk. Without a trash, it may then give up superseded metadata files: the oldest
// first, and in growing batches, so that few more go than must.
func (c *cleaner) commitMakingRoom(ctx context.Context, plan table.Expiry, discard func(context.Context, table.Reference) error) (int, error) {
	expired, err := plan.Commit(ctx, discard)
	versioned, isVersioned := plan.(table.VersionedExpiry)
	if !errors.Is(err, store.ErrNoSpace) || c.options.Trash || !isVersioned {
		return expired, err
	}
	// One of them may be current under another name.
	if sharers, findErr := c.findSharers(ctx); len(sharers) > 0 || findErr != nil {
		return expired, errors.Join(err, findErr)
	}
	spare := slices.DeleteFunc(versioned.Superseded(), func(file table.Reference) bool {
		place, inside := c.roots.Find(file.Location)
		return !inside || !store.IsLocal(file.Location) || c.roots.All[place.Root].Shared || !c.orphanScope.MayBeOrphan(c.roots.All[place.Root], place.Path)
	})
	for batch := 1; len(spare) > 0 && errors.Is(err, store.ErrNoSpace); batch *= 2 {
		batch = min(batch, len(spare))
		for _, file := range spare[:batch] {
			c.log.Warn("the disk is full, so a superseded metadata file is deleted to make room for the commit", "file", file.Location)
			if err := discard(ctx, file); err != nil {
				return expired, err
			}
		}
		spare = spare[batch:]
		expired, err = plan.Commit(ctx, discard)
	}
	return expired, err
}
