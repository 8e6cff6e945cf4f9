package job

import (
	"context"
	"errors"
	"fmt"
	"time"

	"maintd/host/internal/reach"
	"maintd/host/internal/store"
	"maintd/host/internal/trash"
)

// PurgeResult is what left the trash for good.
type PurgeResult struct {
	Runs  int   `json:"runs"`
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
	// NextDue is nil if no earlier run is left.
	NextDue *time.Time `json:"next_due"`
}

func (c *cleaner) purge(ctx context.Context, entries []trash.Entry) error {
	purged, now := &c.result.Purged, time.Now()
	waits := func(until time.Time) bool {
		if until.After(now) && (purged.NextDue == nil || until.Before(*purged.NextDue)) {
			purged.NextDue = &until
		}
		return until.After(now)
	}
	var live *reach.Set
	for _, entry := range entries {
		if waits(entry.Due) {
			continue
		}
		err := c.withRun(ctx, entry.ID, func(run *trash.Run) (err error) {
			switch {
			case run.Finished.IsZero() && entry.Due.IsZero():
				return nil
			case run.Finished.IsZero():
				// Another process took it for interrupted and ended it, and then it was.
				if c.result.DryRun || now.Sub(run.Started) < 24*time.Hour {
					return nil
				}
				return run.Finish(ctx)
			case !run.Purging && waits(run.PurgeAfter):
				if c.result.DryRun {
					return nil
				}
				return run.Mark(ctx)
			case c.result.DryRun:
				purged.Runs, purged.Files, purged.Bytes = purged.Runs+1, purged.Files+int(max(run.Files, 0)), purged.Bytes+max(run.Bytes, 0)
				return nil
			}
			// A writer that resumes from an old checkpoint commits what looked like orphans,
			// and a tag can land after an expiry's last look.
			if run.Parts > 0 && !run.NoTrash && !run.Purging {
				if live == nil {
					if live, err = c.reachable(ctx); err != nil {
						return err
					}
				}
				if err := c.rescue(ctx, run, live, func(trash.Item) {}); err != nil {
					return err
				}
				// That can take long enough for a restore to begin.
				if run, err = c.trash.Load(ctx, run.ID); errors.Is(err, store.ErrNotFound) {
					return nil
				} else if err != nil || !run.Purging && (run.Finished.IsZero() || waits(run.PurgeAfter)) {
					return err
				}
			}
			var tally trash.Tally
			if err = run.Purge(ctx, &tally); err == nil {
				purged.Runs++
			}
			purged.Files, purged.Bytes = purged.Files+tally.Files, purged.Bytes+tally.Bytes
			return err
		})
		if err != nil {
			return fmt.Errorf("purging run %s: %w", entry.ID, err)
		}
	}
	return nil
}
