package paimon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/store"
)

const (
	tagPrefix    = "tag-"
	branchPrefix = "branch-"
)

// tag is a named copy of a snapshot. The copy's file has the tag's own keys too.
type tag struct {
	*snapshot
	name string
}

func (b *branch) tagLocation(name string) string { return store.Join(b.dir, "tag", tagPrefix+name) }

// tags returns a branch's tags by name, without any that were deleted since the listing.
func (b *branch) tags(ctx context.Context) ([]tag, error) {
	entries, err := listFiles(ctx, b.store, store.Join(b.dir, "tag"), tagPrefix)
	if err != nil {
		return nil, err
	}
	return b.readTags(ctx, entries, failOnDamage)
}

func (b *branch) readTags(ctx context.Context, entries []store.Entry, onDamage damageHandler) (tags []tag, err error) {
	copies, err := b.readSnapshots(ctx, store.Join(b.dir, "tag"), entries, onDamage)
	for i, s := range copies {
		if s != nil {
			tags = append(tags, tag{s, strings.TrimPrefix(entries[i].Name, tagPrefix)})
		}
	}
	return tags, err
}

// readSnapshots reads listed files. One that has gone, or whose damage is excused, is nil.
func (t *paimonTable) readSnapshots(ctx context.Context, dir string, entries []store.Entry, onDamage damageHandler) ([]*snapshot, error) {
	read := make([]*snapshot, len(entries))
	return read, parallel.Range(ctx, parallelReads, len(entries), func(ctx context.Context, i int) (err error) {
		read[i], err = t.snapshotAt(ctx, store.Join(dir, entries[i].Name))
		if damage, ok := errors.AsType[*damagedError](err); ok {
			return onDamage(damage)
		}
		return ignoreNotFound(err)
	})
}

// damageHandler returns nil to go on without a file. It must be safe for concurrent use.
type damageHandler func(*damagedError) error

func failOnDamage(damage *damagedError) error { return damage }

// damagedError is a metadata file that storage delivered, but that cannot be decoded.
type damagedError struct {
	location string
	cause    error
	// whileReading words the message as a failed read.
	whileReading bool
}

func (e *damagedError) Error() string {
	if e.whileReading {
		return fmt.Sprintf("reading %s: %v", e.location, e.cause)
	}
	return fmt.Sprintf("%s is damaged: %v", e.location, e.cause)
}
func (e *damagedError) Unwrap() error { return e.cause }

// snapshotAt reads a snapshot, or a copy of one, whatever its id.
func (t *paimonTable) snapshotAt(ctx context.Context, location string) (*snapshot, error) {
	data, err := t.store.Read(ctx, location, maxSnapshotBytes)
	if err != nil {
		return nil, err
	}
	s, err := parseAnySnapshot(data)
	if err != nil {
		return nil, &damagedError{location: location, cause: err}
	}
	return s, nil
}

// branches returns main, and then every branch that has a folder, by name.
func (t *paimonTable) branches(ctx context.Context) ([]*branch, error) {
	entries, err := t.store.List(ctx, store.Join(t.location, "branch"))
	if err != nil {
		return nil, err
	}
	branches := []*branch{{t, t.location}}
	for _, entry := range entries {
		if entry.IsDir && strings.HasPrefix(entry.Name, branchPrefix) {
			branches = append(branches, &branch{t, store.Join(t.location, "branch", entry.Name)})
		}
	}
	return branches, nil
}

// listFiles returns a folder's files whose names have a prefix.
func listFiles(ctx context.Context, st store.Store, dir, prefix string) ([]store.Entry, error) {
	entries, err := st.List(ctx, dir)
	return slices.DeleteFunc(entries, func(e store.Entry) bool { return e.IsDir || !strings.HasPrefix(e.Name, prefix) }), err
}
