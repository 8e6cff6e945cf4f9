package cleanup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/retry"
	"maintd/host/internal/job/reach"
	"maintd/host/internal/job/trash"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// sweep is the removal of a run's files.
type sweep struct {
	*cleaner
	run     *trash.Run
	removed *trash.Tally
	// allowed narrows the run's files further. Nil allows all.
	allowed func(trash.Item) bool
	bytes   int64 // for the meter
	// unchecked is set while files may have gone since references were last read.
	unchecked bool
	// rescued are the locations of the files that were put back, and have stayed.
	rescued map[string]bool
}

// carryOut removes what is unreachable, reads the references again, and puts back what
// a tag, branch or commit has come to need meanwhile. live may be nil.
func (s *sweep) carryOut(ctx context.Context, live *reach.Set) error {
	defer func() {
		s.result.FilesDeleted += max(s.removed.Files, 0)
		s.result.BytesDeleted += max(s.removed.Bytes, 0)
		s.noteRefusals(s.removed.Refused)
		for _, location := range slices.Sorted(maps.Keys(s.rescued)) {
			s.result.Skipped.Note(skipRescued, location)
		}
	}()
	s.rescued = map[string]bool{}
	if err := s.pass(ctx, live); err != nil || len(s.rescued) == 0 {
		return err
	}
	// Another expiry may have committed and removed these after the references were read.
	// Putting them back at once was the safe guess, and a fresh read settles it.
	allowed := s.allowed
	s.allowed = func(item trash.Item) bool { return s.rescued[item.Location] && (allowed == nil || allowed(item)) }
	s.unchecked = false
	return s.pass(ctx, nil)
}

// pass is an attempt, and one more if the first may have made the references unreadable.
func (s *sweep) pass(ctx context.Context, live *reach.Set) error {
	var err error
	for range (retry.Policy{Limit: 2}).Attempts(ctx) {
		var unreadable bool
		unreadable, err = s.attempt(ctx, live)
		missesFile := unreadable && (errors.Is(err, store.ErrNotFound) || fault.ClassOf(err) == fault.Conflict)
		if !missesFile || !s.unchecked || s.run.NoTrash || ctx.Err() != nil {
			return err
		}
		// What the walk misses may be a manifest that this run took from a new tag.
		if backErr := s.run.PutBack(ctx, everyItem, s.uncount); backErr != nil {
			return errors.Join(err, backErr)
		}
		live, s.unchecked = nil, false
	}
	return fmt.Errorf("the files of run %s were put back, as the table's references cannot be read: %w", s.run.ID, err)
}

func everyItem(trash.Item) bool { return true }

func (s *sweep) uncount(item trash.Item) {
	s.removed.Files, s.removed.Bytes = s.removed.Files-1, s.removed.Bytes-item.Size
}

func (s *sweep) attempt(ctx context.Context, live *reach.Set) (unreadable bool, err error) {
	if live == nil {
		if live, err = s.reachable(ctx); err != nil {
			return true, err
		}
	}
	if s.unchecked && !s.run.NoTrash {
		if err := rescue(ctx, s.run, live, s.noteRescued); err != nil {
			return false, err
		}
	}
	s.unchecked = false
	advance, done := s.startBar("removing", s.bytes)
	sweepErr := s.run.Sweep(ctx, func(item trash.Item) bool {
		goes := (s.allowed == nil || s.allowed(item)) && live.Judge(item.Location) == reach.Unreachable
		if goes {
			s.unchecked = true
			delete(s.rescued, item.Location)
		}
		return goes
	}, s.removed, advance)
	done()
	if !s.unchecked || ctx.Err() != nil {
		return false, sweepErr
	}
	if live, err = s.reachable(ctx); err != nil {
		return true, errors.Join(sweepErr, err)
	}
	rescueErr := rescue(ctx, s.run, live, func(item trash.Item) {
		s.noteRescued(item)
		s.uncount(item)
	})
	return false, errors.Join(sweepErr, rescueErr)
}

func (s *sweep) noteRescued(item trash.Item) { s.rescued[item.Location] = true }

// rescue puts back the files of a run that the table needs after all.
func rescue(ctx context.Context, run *trash.Run, live *reach.Set, back func(trash.Item)) error {
	if run.NoTrash {
		lost, _, err := run.Lost(ctx, func(item trash.Item) bool { return live.Judge(item.Location) == reach.Live }, 1)
		if len(lost) > 0 {
			return fmt.Errorf("the table came to refer to %s while it was being deleted without a trash; `maintd check` shows all that is missing", lost[0])
		}
		return err
	}
	return run.PutBack(ctx, func(item trash.Item) bool { return live.Judge(item.Location) != reach.Unreachable }, back)
}

// resume finishes the runs that have no end recorded. One may still be under way in
// another process, which is safe: each removes only what it has itself found unreachable.
func (c *cleaner) resume(ctx context.Context, entries []trash.Entry) error {
	for _, entry := range entries {
		if !entry.Due.IsZero() {
			continue
		}
		err := c.withRun(ctx, entry.ID, func(run *trash.Run) error {
			switch {
			case !run.Finished.IsZero():
				return nil
			case c.result.DryRun:
				c.result.Resumed = append(c.result.Resumed, run.ID)
				return nil
			}
			// Orphans are judged by their age too, so they wait for a new listing.
			sweeps := run.Job == expireJob && run.IsOf(c.Name)
			s := sweep{cleaner: c, run: run, removed: &trash.Tally{}, unchecked: true, allowed: func(item trash.Item) bool {
				return sweeps && c.orphanScope.MayBeOrphan(c.roots.All[item.Root], item.Path)
			}}
			if err := s.carryOut(ctx, nil); err != nil {
				return err
			} else if err := run.Finish(ctx); err != nil {
				return err
			}
			c.result.Resumed = append(c.result.Resumed, run.ID)
			return nil
		})
		// The very expiry that follows may mend a table that has lost a manifest, or free space.
		if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrNoSpace) {
			c.result.Skipped.Note(table.Skip{Code: "unfinished_run", Reason: "an interrupted run cannot be finished yet: " + err.Error()}, entry.ID)
		} else if err != nil {
			return fmt.Errorf("finishing the interrupted run %s: %w", entry.ID, err)
		}
	}
	return nil
}

// withRun passes over a run that has been purged meanwhile or is another table's, and
// reports a damaged one.
func (c *cleaner) withRun(ctx context.Context, id string, do func(*trash.Run) error) error {
	run, err := c.trash.Load(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err == nil && !run.IsNeighbours() {
		err = do(run)
	}
	if errors.Is(err, trash.ErrDamaged) {
		if !c.damaged[id] {
			c.log.Warn("a run in the trash is left alone", "run", id, "error", err)
			c.result.Skipped.Note(skipDamaged, id)
		}
		c.damaged[id] = true
		return nil
	}
	return err
}
