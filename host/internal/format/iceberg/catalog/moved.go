package catalog

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
)

// fileNamer is a Pointer that can name the current metadata without reading it.
type fileNamer interface {
	currentFile(ctx context.Context) (string, error)
}

// LoadWithToken is Load, with a token for Moved.
func (e Entry) LoadWithToken(ctx context.Context) (*meta.Table, string, error) {
	var stamp string
	if f, ok := e.Pointer.(*folder); ok {
		var err error
		// First, so that a commit in between shows as a move.
		if stamp, err = f.hintStamp(ctx); err != nil {
			return nil, "", err
		}
	}
	current, err := e.Load(ctx)
	if err != nil {
		return nil, "", err
	}
	return current, "1|" + stamp + "|" + current.File, nil
}

// Moved reports whether the table's metadata may have been replaced since the
// token was made. On an unchanged table it takes at most two requests.
func (e Entry) Moved(ctx context.Context, token string) (bool, error) {
	parts := strings.SplitN(token, "|", 3)
	if len(parts) != 3 || parts[0] != "1" || parts[2] == "" {
		return true, nil
	}
	stamp, file := parts[1], parts[2]
	switch p := e.Pointer.(type) {
	case *folder:
		return p.moved(ctx, stamp, path.Base(file))
	case fileNamer:
		current, err := p.currentFile(ctx)
		return current != file, err
	default:
		current, err := p.Load(ctx)
		return err != nil || current.File != file, err
	}
}

// hintStamp changes with each commit, and when the table is created anew. It is
// empty if there is no hint.
func (f *folder) hintStamp(ctx context.Context) (string, error) {
	entry, err := f.store.Stat(ctx, store.Join(f.dir, meta.HintName))
	if errors.Is(err, store.ErrNotFound) {
		return "", nil
	}
	return fmt.Sprint(entry.Size, entry.Modified.UnixNano()), err
}

// moved also looks for the next version, as a writer can die before it updates the hint.
func (f *folder) moved(ctx context.Context, stamp, name string) (bool, error) {
	if now, err := f.hintStamp(ctx); err != nil || now != stamp {
		return true, err
	}
	version := meta.FolderVersion(name)
	if stamp == "" || version < 0 {
		current, err := f.search(ctx)
		return current != name, err
	}
	_, suffix, _ := strings.Cut(name, ".")
	_, err := f.store.Stat(ctx, store.Join(f.dir, fmt.Sprintf("v%d.%s", version+1, suffix)))
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return true, err
}
