package catalog

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"maintd/host/internal/base/stall"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
)

// Java publishes version N by writing a temporary file, checking that vN is
// absent, and renaming. On local disk that rename replaces whatever appeared
// after the check. A writer that can still do so has its whole temporary file
// on disk, so removing that file makes the rename fail, and the writer retries
// as after any lost race. Once vN exists and has been fenced so, it is final.
var temporaryName = regexp.MustCompile(`^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}` + meta.SuffixPattern)

func (f *folder) Commit(ctx context.Context, base *meta.Table, change meta.Change) error {
	baseVersion := meta.FolderVersion(base.File)
	if baseVersion < 0 {
		return fmt.Errorf("%s belongs to a catalog", base.File)
	}
	settled := make(chan error, 1)
	go func() { settled <- f.settleBase(ctx, base, baseVersion) }()
	data, suffix, err := base.Apply(change)
	if err := errors.Join(err, <-settled, ctx.Err()); err != nil {
		return err
	}

	ctx = context.WithoutCancel(ctx)
	version := baseVersion + 1
	name := fmt.Sprintf("v%d%s", version, suffix)
	if err := f.store.WriteIfAbsent(ctx, store.Join(f.dir, name), data); errors.Is(err, store.ErrExists) {
		// A client that repeats a request can lose to itself.
		if ours, err := f.hasContent(ctx, store.Join(f.dir, name), data); err != nil {
			return uncertain(err)
		} else if !ours {
			return commit.ErrStale
		}
	} else if err != nil {
		return uncertain(err)
	}
	if err := f.confirm(ctx, name, version, data); err != nil {
		return uncertain(err)
	}
	return nil
}

// settleBase makes sure that base is final, and still the newest version.
func (f *folder) settleBase(ctx context.Context, base *meta.Table, version int64) error {
	entries, err := f.fence(ctx, version)
	if err != nil {
		return err
	}
	top, _ := highest(meta.FolderVersion, entries)
	isNewest := meta.FolderVersion(top.Name) <= version
	if !isNewest {
		if next, err := f.find(ctx, version+1); err != nil || next != "" {
			return cmp.Or(err, commit.ErrStale)
		}
	}
	if same, err := f.hasContent(ctx, base.File, base.Stored); err != nil || !same {
		return cmp.Or(err, commit.ErrStale)
	}
	if !isNewest {
		return fmt.Errorf("%s leads to %s, but the folder also has %s; correct the hint, or remove the stray file",
			meta.HintName, base.File, top.Name)
	}
	return f.refuseVariantNames(entries, version)
}

// confirm makes a published version final, and checks that it is ours.
func (f *folder) confirm(ctx context.Context, name string, version int64, data []byte) error {
	entries, err := f.fence(ctx, version)
	if err != nil {
		return err
	}
	file := store.Join(f.dir, name)
	if ours, err := f.hasContent(ctx, file, data); err != nil {
		return err
	} else if !ours {
		return fmt.Errorf("another writer replaced %s", file)
	}
	if slices.ContainsFunc(entries, func(e store.Entry) bool { return e.Name != name && meta.FolderVersion(e.Name) == version }) {
		return errors.Join(fmt.Errorf("another writer published version %d with another codec", version), f.store.Delete(ctx, file))
	}
	// The name may have been free only because newer versions displaced it.
	if top, _ := highest(meta.FolderVersion, entries); top.Name != name {
		return fmt.Errorf("%s is already not the newest version", file)
	}
	f.writeHint(ctx, version)
	return nil
}

// Settle makes a version final that was found to hold an unconfirmed commit.
func (f *folder) Settle(ctx context.Context, current *meta.Table) error {
	version := meta.FolderVersion(current.File)
	err := f.settleBase(ctx, current, version)
	if err == nil {
		f.writeHint(ctx, version)
	}
	return err
}

func (f *folder) hasContent(ctx context.Context, file string, data []byte) (bool, error) {
	found, err := f.store.Read(ctx, file, meta.MaxBytes)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return bytes.Equal(found, data), err
}

// fence removes the temporary files that could replace an existing version,
// and returns the folder's entries.
func (f *folder) fence(ctx context.Context, version int64) ([]store.Entry, error) {
	entries, err := f.store.List(ctx, f.dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if !temporaryName.MatchString(entry.Name) {
			continue
		}
		file := store.Join(f.dir, entry.Name)
		data, err := f.store.Read(ctx, file, meta.MaxBytes)
		if err == nil && targetsVersion(data, version) {
			err = f.store.Delete(ctx, file)
		}
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
	}
	return entries, nil
}

// targetsVersion reports whether a temporary file may be renamed to the given version.
// One that is still being written is harmless: its writer has yet to check.
func targetsVersion(stored []byte, version int64) bool {
	var document struct {
		Log []struct {
			File string `json:"metadata-file"`
		} `json:"metadata-log"`
	}
	plain, err := meta.Decompress(stored)
	if err != nil || json.Unmarshal(plain, &document) != nil {
		return false
	}
	if len(document.Log) == 0 {
		return true
	}
	previous := meta.FolderVersion(document.Log[len(document.Log)-1].File)
	return previous < 0 || previous == version-1
}

// writeHint may fail: readers probe forward from an old hint.
func (f *folder) writeHint(ctx context.Context, version int64) {
	ctx = stall.WithoutWaiting(ctx) // A late hint would replace a newer one.
	// Hadoop would check the new hint against the old one's checksum file.
	var err error
	if store.IsLocal(f.dir) {
		err = f.store.Delete(ctx, store.Join(f.dir, "."+meta.HintName+".crc"))
	}
	if err == nil {
		err = f.store.Write(ctx, store.Join(f.dir, meta.HintName), strconv.AppendInt(nil, version, 10))
	}
	if err != nil {
		Logger(f.settings).Warn("could not update the version hint", "table", f.location, "error", err)
	}
}

// CreateFolder publishes the first metadata file of a new table.
func CreateFolder(ctx context.Context, st store.Store, location string, metadata []byte) error {
	if isTable, err := IsTable(ctx, st, location); err != nil {
		return err
	} else if isTable {
		return fmt.Errorf("%s already holds a table: %w", location, store.ErrExists)
	}
	if err := st.WriteIfAbsent(ctx, store.Join(location, "metadata", "v1"+suffixes[0]), metadata); err != nil {
		return err
	}
	return st.Write(ctx, store.Join(location, "metadata", meta.HintName), []byte("1"))
}
