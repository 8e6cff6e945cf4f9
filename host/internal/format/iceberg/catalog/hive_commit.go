package catalog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"strconv"
	"strings"
	"time"

	"maintd/host/internal/base/retry"
	"maintd/host/internal/format/client/hive"
	"maintd/host/internal/format/client/tablelock"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/meta"
)

// The lock is kept for a while after a change that got no answer. If it landed
// later, it could undo the commit of the lock's next holder.
var lateChangePolls = retry.Policy{Limit: 6, First: 100 * time.Millisecond, Growth: 2}

func (p *hivePointer) Commit(ctx context.Context, base *meta.Table, change meta.Change) error {
	return commitBySwap(ctx, p.catalog.settings.Store, base, change, func(file string, data []byte) error {
		next, err := meta.Parse(file, data)
		if err != nil {
			return err
		}
		if !p.usesLock(base) {
			return p.swap(ctx, base, next, func(context.Context) error { return nil })
		}
		lock, err := p.catalog.client.Lock(ctx, p.catalog.lockTimeout, p.id.Database, p.id.Table)
		if err != nil {
			return err
		}
		defer tablelock.Release(ctx, p.catalog.settings.Log, lock)
		return p.swap(ctx, base, next, lock.Check)
	})
}

func (p *hivePointer) usesLock(t *meta.Table) bool {
	if enabled, ok := t.Properties["engine.hive.lock-enabled"]; ok {
		return strings.EqualFold(enabled, "true")
	}
	return p.catalog.locks
}

func (p *hivePointer) swap(ctx context.Context, base, next *meta.Table, checkLock func(context.Context) error) error {
	record, err := p.catalog.record(ctx, p.id)
	if err != nil {
		return err
	}
	if record.Parameters[hiveMetadataKey] != base.File {
		return commit.ErrStale
	}
	p.catalog.describe(record.Parameters, base, next)
	if err := checkLock(ctx); errors.Is(err, tablelock.ErrLost) {
		return errors.Join(commit.ErrStale, err)
	} else if err != nil {
		return err
	}

	// The condition is sent under the lock too: a writer's Hadoop configuration can turn its lock off.
	ctx = context.WithoutCancel(ctx)
	switch err := p.catalog.client.Alter(ctx, record, hiveMetadataKey, base.File); {
	case errors.Is(err, hive.ErrUnreachable), errors.Is(err, hive.ErrRefused):
		return err
	case errors.Is(err, hive.ErrModified):
		return p.explainModified(ctx, base, next)
	case err != nil && (hive.Answered(err) || !p.awaitChange(ctx, base, next)):
		return uncertain(err)
	}
	if err := checkLock(ctx); err != nil {
		return uncertain(err)
	}
	return nil
}

// explainModified tells another writer's commit from our own, which a server that retries can run
// into.
func (p *hivePointer) explainModified(ctx context.Context, base, ours *meta.Table) error {
	current, err := p.Load(ctx)
	if err != nil {
		return uncertain(err)
	}
	// A later version has our file's unique name in its log.
	plain, err := meta.Decompress(current.Stored)
	switch {
	case err != nil:
		return uncertain(err)
	case current.File == ours.File || bytes.Contains(plain, []byte(path.Base(ours.File))):
		return nil
	case current.File == base.File || bytes.Contains(plain, []byte(path.Base(base.File))):
		return commit.ErrStale
	default:
		return uncertain(hive.ErrModified) // the log does not reach back far enough
	}
}

// awaitChange reports whether a change that got no answer lands after all.
func (p *hivePointer) awaitChange(ctx context.Context, base, next *meta.Table) bool {
	for poll := range lateChangePolls.Limit {
		time.Sleep(lateChangePolls.Pause(poll + 1)) // before each look, and in spite of a cancellation
		if file, err := p.currentFile(ctx); err == nil && file != base.File {
			return file == next.File
		}
	}
	return false
}

// describe updates the parameters that follow the metadata file and its
// snapshots. Maintenance changes nothing that the others show.
func (c *hiveCatalog) describe(parameters map[string]string, base, next *meta.Table) {
	parameters[hiveMetadataKey], parameters["previous_metadata_location"] = next.File, base.File
	parameters["snapshot-count"] = strconv.Itoa(len(next.Snapshots))
	head := next.Head(meta.MainBranch)
	if head == nil {
		return
	}
	for parameter, total := range map[string]string{
		"numFiles": "total-data-files", "numRows": "total-records", "totalSize": "total-files-size",
	} {
		if value, known := head.Summary[total]; known {
			parameters[parameter] = value
		} else {
			delete(parameters, parameter)
		}
	}
	summary := maps.Clone(head.Summary)
	delete(summary, "operation") // to Java it is no part of the summary
	encoded, _ := json.Marshal(summary)
	for parameter, value := range map[string]string{
		"current-snapshot-id":           strconv.FormatInt(head.ID, 10),
		"current-snapshot-timestamp-ms": strconv.FormatInt(head.TimestampMs, 10),
		"current-snapshot-summary":      string(encoded),
	} {
		parameters[parameter] = value
		if len(value) > c.maxParameter {
			delete(parameters, parameter)
		}
	}
}
