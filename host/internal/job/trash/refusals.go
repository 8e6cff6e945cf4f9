package trash

import (
	"context"
	"errors"
	"fmt"

	"maintd/host/internal/store"
)

const (
	// maxRefusals bounds the files that a Tally names.
	maxRefusals = 1000
	probeName   = "probe"
)

// Refusal is a file that the storage would not move or delete.
type Refusal struct {
	Location string
	Err      error
}

// noteRefusal adds a file that the storage has refused to the tally, so that the others can
// still go. It returns any other error, and fails if nothing at all may be deleted.
func (r *Run) noteRefusal(ctx context.Context, location string, err error, tally *Tally) error {
	if !errors.Is(err, store.ErrDenied) {
		return err
	}
	tally.mu.Lock()
	defer tally.mu.Unlock()
	if len(tally.Refused) == 0 && !errors.Is(err, store.ErrArchived) {
		if probeErr := r.probe(ctx); probeErr != nil {
			return fmt.Errorf("%w; maintd may not remove its own files either, so check the account's permissions: %w", err, probeErr)
		}
	}
	if len(tally.Refused) < maxRefusals {
		tally.Refused = append(tally.Refused, Refusal{location, err})
	}
	return nil
}

// probe writes and deletes a file that no lock or rule singles out.
func (r *Run) probe(ctx context.Context) error {
	if r.unrecorded {
		return nil // It has no folder to try this in.
	}
	location := store.Join(r.folder(0), probeName)
	if err := r.write(ctx, location, nil); err != nil && !errors.Is(err, store.ErrNoSpace) {
		return err
	}
	return r.trash.files.Delete(ctx, location)
}

// create is the first Save. A run without a trash can do without a record: if it is
// interrupted, it only leaves orphans.
func (r *Run) create(ctx context.Context) error {
	err := r.Save(ctx)
	if r.NoTrash && errors.Is(err, store.ErrDenied) {
		r.unrecorded = true
		return nil
	}
	return err
}

// write stores a part of the run's record. A run without a trash must get by on a full
// disk, so its record may be missing in whole or in part.
func (r *Run) write(ctx context.Context, location string, data []byte) error {
	if r.unrecorded {
		return nil
	}
	err := r.trash.files.Write(ctx, location, data)
	if r.NoTrash && errors.Is(err, store.ErrNoSpace) {
		return nil
	}
	return err
}
