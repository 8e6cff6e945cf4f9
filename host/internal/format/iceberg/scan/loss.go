package scan

import (
	"context"
	"errors"
	"fmt"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
)

// IgnoreLoss is a Walk's OnFailure that goes on past a missing or damaged file.
func (sc *Scanner) IgnoreLoss(_ context.Context, _ *meta.Snapshot, location string, err error) error {
	if !manifest.IsLoss(err) {
		return err
	}
	if !errors.Is(err, store.ErrNotFound) {
		sc.source.Log.Warn("passing over a damaged file that no retained snapshot needs", "file", location, "error", err)
	}
	return nil
}

// ExplainLoss is a Walk's OnFailure that stops, and says whether the snapshot has expired or is
// damaged.
func (sc *Scanner) ExplainLoss(ctx context.Context, owner *meta.Snapshot, _ string, cause error) error {
	if err := sc.ConfirmLoss(ctx, owner, cause); err != nil {
		return err
	}
	return fmt.Errorf("the files of snapshot %d cannot all be known; `maintd check` shows the damage: %w", owner.ID, cause)
}

// ErrExpired marks a file that was lost because its snapshot was.
var ErrExpired = errors.New("it expired while its files were read")

// ConfirmLoss returns nil if a failure to read a snapshot's file means that the table is damaged. If
// the snapshot has expired meanwhile, or storage has failed, it returns an error.
func (sc *Scanner) ConfirmLoss(ctx context.Context, owner *meta.Snapshot, cause error) error {
	if !manifest.IsLoss(cause) {
		return cause
	}
	current, err := sc.source.Load(ctx)
	switch {
	case err != nil:
		return err
	case current.Snapshot(owner.ID) == nil:
		return fault.Conflictf("snapshot %d: %w: %w", owner.ID, ErrExpired, cause)
	}
	return nil
}
