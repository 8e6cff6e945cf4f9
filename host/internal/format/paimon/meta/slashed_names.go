package meta

import (
	"context"
	"path"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/store"
)

// Java accepts a slash in the name of a tag, branch or consumer, and makes a folder of
// it. Such a one can be read by its name, but no listing shows it.

// maxSlashes bounds the search, which a link could lead in circles.
const maxSlashes = 16

func errSlashed(kind, name string) error {
	return fault.Unsupportedf("the %s %q has a slash in its name, which hides what it needs from a clean-up; replace it by one without", kind, name)
}

// ListNamed returns the files of a branch's tags or consumers.
func (b *Branch) ListNamed(ctx context.Context, kind string) (files []store.Entry, _ error) {
	dir, prefix := store.Join(b.Dir, kind), kind+"-"
	entries, err := b.store.List(ctx, dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		switch {
		case !strings.HasPrefix(entry.Name, prefix):
		case !entry.IsDir:
			files = append(files, entry)
		case entry.Name != successFolder:
			if found, err := b.findBelow(ctx, dir, entry.Name, ""); err != nil {
				return nil, err
			} else if found != "" {
				return nil, errSlashed(kind, strings.TrimPrefix(found, prefix))
			}
		}
	}
	return files, nil
}

func (b *Branch) RefuseNestedBranch(ctx context.Context) error {
	if b.Name() == "" {
		return nil
	}
	entries, err := b.store.List(ctx, b.Dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !entry.IsDir || slices.Contains([]string{"schema", "snapshot", "changelog", "tag", "consumer"}, entry.Name) {
			continue
		}
		if found, err := b.findBelow(ctx, b.Dir, entry.Name, "schema-"); err != nil {
			return err
		} else if found != "" {
			return errSlashed("branch", path.Join(b.Name(), path.Dir(path.Dir(found))))
		}
	}
	return nil
}

// findBelow returns the path from dir to a visible file in or below one of its folders, or "".
func (b *Branch) findBelow(ctx context.Context, dir, folder, prefix string) (found string, _ error) {
	if strings.Count(folder, "/") > maxSlashes {
		return folder, nil
	}
	entries, err := b.store.List(ctx, store.Join(dir, folder))
	for _, entry := range entries {
		child := path.Join(folder, entry.Name)
		if entry.IsDir {
			found, err = b.findBelow(ctx, dir, child, prefix)
		} else if strings.HasPrefix(entry.Name, prefix) && !strings.HasPrefix(entry.Name, ".") {
			found = child
		}
		if found != "" || err != nil {
			break
		}
	}
	return found, err
}
