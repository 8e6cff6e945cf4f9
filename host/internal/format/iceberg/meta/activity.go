package meta

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// earlierVersions limits the metadata files that are read to date a branch.
const earlierVersions = 10

// Activity implements table.ActivityReader.
func (src *Source) Activity(ctx context.Context, query table.ActivityQuery) (activity table.Activity, err error) {
	current, err := src.Load(ctx)
	if err != nil {
		return activity, err
	}
	head, err := current.BranchHead(query.Branch)
	if err != nil || head == nil {
		return activity, err
	}
	for _, s := range current.Ancestry(head) {
		if !query.WithCommits || len(activity.Commits) == table.MaxCommits || query.Known != nil && s.ID == query.Known.ID {
			break
		}
		commit := table.Commit{ID: s.ID, TimeMs: s.TimestampMs, Kind: s.commitKind()}
		commit.IsUpsert = commit.Kind == table.Streamed && s.isUpsert()
		activity.Commits = append(activity.Commits, commit)
	}
	if !query.BranchesSince.IsZero() {
		activity.Pending, err = src.pendingBranches(ctx, current, cmp.Or(query.Branch, MainBranch), query.BranchesSince)
	}
	return activity, err
}

func (s *Snapshot) commitKind() table.CommitKind {
	// A Flink batch job commits once, as the last possible checkpoint.
	isFlinkBatch := s.Summary["flink.max-committed-checkpoint-id"] == strconv.Itoa(math.MaxInt64)
	switch operation := s.Summary["operation"]; {
	case operation == "replace":
		return table.Maintenance
	case (len(s.StreamingWriters()) > 0 || s.isUpsert()) && !isFlinkBatch:
		return table.Streamed
	case operation == "append":
		return table.BatchAppend
	}
	return table.BatchChange
}

// isUpsert reports whether a commit deletes by key and removes no file. Its writer has not read the
// table, so a compaction cannot make it fail. Such a writer deletes by position only in its own new files.
func (s *Snapshot) isUpsert() bool {
	has := func(key string) bool { return s.Total(key) > 0 }
	return has("added-equality-delete-files") && !has("deleted-data-files") && !has("removed-delete-files") &&
		(has("added-data-files") || !has("added-position-deletes"))
}

func (src *Source) pendingBranches(ctx context.Context, t *Table, target string, since time.Time) ([]table.PendingBranch, error) {
	var pending []table.PendingBranch
	note := func(name string, beganMs int64) {
		if began := time.UnixMilli(beganMs); began.After(since) {
			pending = append(pending, table.PendingBranch{Name: name, Since: began})
		}
	}
	head := t.Head(target)
	for _, name := range slices.Sorted(maps.Keys(t.Refs)) {
		// Nobody publishes main to another branch.
		if name == target || name == MainBranch || t.Refs[name].Type != "branch" {
			continue
		}
		ancestry := t.Ancestry(t.Head(name))
		switch ahead := slices.Index(ancestry, head); {
		case ahead > 0:
			note(fmt.Sprintf("branch %q", name), ancestry[ahead-1].TimestampMs)
		case ahead == 0:
			createdMs, err := src.creationTime(ctx, t, name, target, since)
			if err != nil {
				return nil, err
			}
			note(fmt.Sprintf("branch %q", name), createdMs)
		}
	}
	for _, s := range t.Snapshots {
		// Cherry-picking takes an append anywhere, and other snapshots only onto their parent.
		if id := s.Summary["wap.id"]; id != "" && s.ParentID != nil && *s.ParentID == head.ID && s.Summary["operation"] != "append" {
			note(fmt.Sprintf("the staged write %q", id), s.TimestampMs)
		}
	}
	return pending, nil
}

// creationTime is for a branch that has the same head as its target. Either it was created there,
// or the target was fast-forwarded to it, and then the time is zero. Refs have no times, so only
// the earlier versions of the metadata can tell.
func (src *Source) creationTime(ctx context.Context, t *Table, branch, target string, since time.Time) (ms int64, err error) {
	head := t.Refs[branch].SnapshotID
	ms = t.LastUpdatedMs
	// Without evidence, the time must be one that later versions do not move, or the wait would have no end.
	earliest := t.Snapshot(head).TimestampMs
	for _, logged := range slices.Backward(t.Log[max(0, len(t.Log)-earlierVersions):]) {
		if ms <= since.UnixMilli() {
			return ms, nil
		}
		earlier, err := Read(ctx, src.store, logged.File)
		switch {
		case errors.Is(err, store.ErrNotFound):
			return earliest, nil
		case err != nil:
			return 0, err
		case earlier.Refs[branch].SnapshotID != head:
			return ms, nil
		case earlier.Refs[target].SnapshotID != head:
			return 0, nil
		}
		ms = earlier.LastUpdatedMs
	}
	return earliest, nil
}
