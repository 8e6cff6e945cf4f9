package cleanup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"maintd/host/internal/job/reach"
	"maintd/host/internal/job/trash"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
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
	rescuer := purgeRescuer{cleaner: c}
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
				c.countAsPurged(run)
				return nil
			}
			if run.MayHoldNeededFiles() {
				if err := rescuer.putBackNeeded(ctx, run); err != nil {
					return err
				}
				// That can take long enough for a restore to begin.
				if run, err = c.trash.Load(ctx, run.ID); errors.Is(err, store.ErrNotFound) {
					return nil
				} else if err != nil || !run.Purging && (run.Finished.IsZero() || waits(run.PurgeAfter)) {
					return err
				}
			}
			return c.purgeRun(ctx, run)
		})
		// The other runs may free the space that this one lacks.
		if errors.Is(err, store.ErrNoSpace) {
			c.result.Skipped.Note(table.Skip{Code: "unfinished_run", Reason: "a run cannot be purged yet: " + err.Error()}, entry.ID)
		} else if err != nil {
			return fmt.Errorf("purging run %s: %w", entry.ID, err)
		}
	}
	return nil
}

// purgeRescuer reads the table's references once for all the runs of a purge.
type purgeRescuer struct {
	*cleaner
	live *reach.Set // read when it is first needed
}

// putBackNeeded comes before a run is purged. A writer that resumes from an old checkpoint
// commits what looked like orphans, and a tag can land after an expiry's last look.
func (r *purgeRescuer) putBackNeeded(ctx context.Context, run *trash.Run) (err error) {
	if r.live == nil {
		if r.live, err = r.verifiedReachable(ctx); err != nil {
			return err
		}
	}
	return rescue(ctx, run, r.live, func(item trash.Item) { r.result.Skipped.Note(skipRescued, item.Location) })
}

// countAsPurged is what a dry run does instead of purgeRun.
func (c *cleaner) countAsPurged(run *trash.Run) {
	c.result.Purged.Runs++
	c.result.Purged.Files += int(max(run.Files, 0))
	c.result.Purged.Bytes += max(run.Bytes, 0)
}

func (c *cleaner) purgeRun(ctx context.Context, run *trash.Run) error {
	var tally trash.Tally
	err := run.Purge(ctx, &tally)
	if err == nil && len(tally.Refused) == 0 {
		c.result.Purged.Runs++
	}
	c.result.Purged.Files += tally.Files
	c.result.Purged.Bytes += tally.Bytes
	c.noteRefusals(tally.Refused)
	return err
}
