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

// passOver adds a file that the storage has refused to the tally, so that the others can
// still go. It returns any other error, and fails if nothing at all may be deleted.
func (r *Run) passOver(ctx context.Context, location string, err error, tally *Tally) error {
	if !errors.Is(err, store.ErrRefused) {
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
	location := store.Join(r.folder(0), probeName)
	if err := r.write(ctx, location, nil); err != nil && !errors.Is(err, store.ErrNoSpace) {
		return err
	}
	return r.trash.files.Delete(ctx, location)
}

// write stores a part of the run's record. A run without a trash does without a record
// that the storage has no room for or refuses: if it is interrupted, it leaves orphans.
func (r *Run) write(ctx context.Context, location string, data []byte) error {
	err := r.trash.files.Write(ctx, location, data)
	if r.NoTrash && (errors.Is(err, store.ErrNoSpace) || errors.Is(err, store.ErrRefused)) {
		return nil
	}
	return err
}
