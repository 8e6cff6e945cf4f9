package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
)

// ErrNoWarehouse is the failure of ListWarehouse for a folder that is not there.
var ErrNoWarehouse = errors.New("does not exist")

// ListWarehouse is List for a folder that must exist. A mistyped path or a volume that
// is not mounted would otherwise pass for a warehouse with no tables.
func ListWarehouse(ctx context.Context, s Store, warehouse string) ([]Entry, error) {
	entries, err := s.List(ctx, warehouse)
	if err != nil || len(entries) > 0 {
		return entries, err
	}
	exists, err := emptyFolderExists(ctx, s, strings.TrimRight(warehouse, "/"))
	if err == nil && !exists {
		err = fmt.Errorf("the warehouse %s %w; correct the catalog's warehouse, or mount or create the folder", warehouse, ErrNoWarehouse)
	}
	return nil, err
}

func emptyFolderExists(ctx context.Context, s Store, dir string) (bool, error) {
	if IsLocal(dir) {
		info, err := os.Stat(LocalPath(dir))
		return err == nil && info.IsDir(), nil
	}
	if _, key, _ := parseLocation(dir); key == "" {
		return true, nil // a missing bucket cannot be listed
	}
	// On an object store, an empty folder is a marker that shows in its parent.
	siblings, err := s.List(ctx, Parent(dir))
	if errors.Is(err, ErrDenied) {
		return false, nil
	}
	return slices.ContainsFunc(siblings, func(e Entry) bool { return e.IsDir && e.Name == path.Base(dir) }), err
}
