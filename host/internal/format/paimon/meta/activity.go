package meta

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"maintd/host/internal/table"
)

// Activity implements table.ActivityReader.
func (t *Table) Activity(ctx context.Context, query table.ActivityQuery) (activity table.Activity, err error) {
	b, err := t.OpenBranch(ctx, query.Branch)
	if err != nil {
		return activity, err
	}
	head, err := b.Latest(ctx)
	if err != nil || head == nil {
		return activity, err
	}
	if query.WithCommits {
		activity.Commits, err = b.commitsAfter(ctx, query.Known, head)
	}
	// Paimon fast-forwards only main.
	if err == nil && !query.BranchesSince.IsZero() && b.Name() == "" {
		activity.Pending, err = t.pendingBranches(ctx, head, query.BranchesSince)
	}
	return activity, err
}

func (b *Branch) commitsAfter(ctx context.Context, known *table.Commit, head *Snapshot) ([]table.Commit, error) {
	after := max(0, head.ID-table.MaxCommits)
	// After a rollback, the known id may be beyond the head, or name another snapshot.
	if known != nil && (known.ID < head.ID || known.ID == head.ID && known.TimeMs == head.TimeMillis) {
		after = max(after, known.ID)
	}
	if after == head.ID {
		return nil, nil
	}
	var ids []int64
	for id := head.ID - 1; id > after; id-- {
		ids = append(ids, id)
	}
	commits := []table.Commit{head.commit()}
	for batch := range slices.Chunk(ids, ParallelReads) {
		read, err := b.SnapshotsByID(ctx, batch)
		if err != nil {
			return nil, err
		}
		for _, s := range read {
			if s == nil { // It has expired, and so have all before it.
				return commits, nil
			}
			commits = append(commits, s.commit())
		}
	}
	return commits, nil
}

func (s *Snapshot) commit() table.Commit {
	commit := table.Commit{ID: s.ID, TimeMs: s.TimeMillis, Kind: table.BatchChange, User: s.CommitUser, Compactor: s.compactor()}
	switch {
	case s.CommitKind == KindCompact, s.CommitKind == KindAnalyze:
		commit.Kind = table.Maintenance
	case s.CommitKind == KindOverwrite && strings.HasPrefix(s.CommitUser, CommitUserPrefix): // It drops expired partitions.
		commit.Kind = table.Maintenance
	case s.CommitIdentifier != BatchIdentifier:
		commit.Kind = table.Streamed
	case s.CommitKind == KindAppend && s.DeltaRecordCount > 0: // Older writers call an UPDATE or a DELETE an append.
		commit.Kind = table.BatchAppend
	}
	return commit
}

func (s *Snapshot) compactor() table.Compactor {
	isOurs := strings.HasPrefix(s.CommitUser, CommitUserPrefix)
	switch {
	case s.CommitKind != KindCompact:
		return table.NoCompactor
	case isOurs && s.Properties["maintd.planner"] == "": // It has merged manifests.
		return table.NoCompactor
	case isOurs:
		return table.OurCompactor
	case s.CommitIdentifier == BatchIdentifier:
		return table.BatchRival
	}
	return table.StreamingRival
}

func (t *Table) pendingBranches(ctx context.Context, mainHead *Snapshot, since time.Time) ([]table.PendingBranch, error) {
	branches, err := t.Branches(ctx)
	if err != nil {
		return nil, err
	}
	var pending []table.PendingBranch
	for _, b := range branches[1:] {
		began, err := b.beganAt(ctx, mainHead)
		if err != nil {
			return nil, err
		}
		if began.After(since) {
			pending = append(pending, table.PendingBranch{Name: fmt.Sprintf("branch %q", b.Name()), Since: began})
		}
	}
	return pending, nil
}

// beganAt is when a branch began to lead on from main's head. It is zero if the branch does not.
func (b *Branch) beganAt(ctx context.Context, mainHead *Snapshot) (time.Time, error) {
	read, err := b.SnapshotsByID(ctx, []int64{mainHead.ID - 1, mainHead.ID, mainHead.ID + 1})
	if err != nil {
		return time.Time{}, err
	}
	switch before, base, next := read[0], read[1], read[2]; {
	case base == nil || !base.IsCopyOf(mainHead):
		return time.Time{}, nil
	case next != nil:
		return next.Time(), nil
	case before != nil: // A new branch has one snapshot, so main has been fast-forwarded to this one.
		return time.Time{}, nil
	}
	copied, err := b.store.Stat(ctx, b.SnapshotLocation(mainHead.ID))
	return copied.Modified, IgnoreNotFound(err)
}
