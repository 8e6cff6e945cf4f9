package formattable

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"maintd/host/internal/store"
)

// maxDepth limits the directories within a partition, and so ends a loop of links.
const maxDepth = 32

// File is a data file.
type File struct {
	Location string
	Size     int64
	Modified time.Time
}

// Files lists what a reader sees beneath a partition's directory, in Java's order.
// A directory that does not exist has none.
func Files(ctx context.Context, st store.Store, directory string) ([]File, error) {
	var files []File
	var walk func(at string, depth int) error
	walk = func(at string, depth int) error {
		if depth > maxDepth {
			return fmt.Errorf("%s has directories nested deeper than the limit of %d; look for a link that loops", directory, maxDepth)
		}
		entries, err := st.List(ctx, at)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if IsHidden(entry.Name) {
				continue
			}
			if location := store.Join(at, entry.Name); !entry.IsDir {
				files = append(files, File{location, entry.Size, entry.Modified})
			} else if err := walk(location, depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	if err := walk(directory, 0); err != nil {
		return nil, err
	}
	slices.SortFunc(files, func(a, b File) int { return compareUTF16(a.Location, b.Location) })
	return files, nil
}

// compareUTF16 is Java's order of strings. It differs from that of UTF-8 only in
// that U+E000 to U+FFFF, which start with 0xEE or 0xEF, come last.
func compareUTF16(a, b string) int {
	rank := func(c byte) int {
		if c == 0xee || c == 0xef {
			return int(c) + 0x100
		}
		return int(c)
	}
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return cmp.Compare(rank(a[i]), rank(b[i]))
		}
	}
	return cmp.Compare(len(a), len(b))
}

// presence tells an empty directory from a missing one, which only its parent's
// listing can. It lists each parent once, and is safe for concurrent use.
type presence struct {
	store   store.Store
	parents sync.Map // location to func() (map[string]bool, error)
}

func (p *presence) exists(ctx context.Context, directory string) (bool, error) {
	directory = strings.TrimRight(directory, "/")
	parent := store.Parent(directory)
	name := strings.TrimPrefix(directory[len(parent):], "/")
	if strings.HasSuffix(parent, ":/") {
		return true, nil // a bucket, whose listing would have failed
	} else if parent == "" || strings.HasSuffix(parent, ":") {
		parent += "/"
	}
	list, _ := p.parents.LoadOrStore(parent, sync.OnceValues(func() (map[string]bool, error) {
		entries, err := p.store.List(ctx, parent)
		names := map[string]bool{}
		for _, entry := range entries {
			names[entry.Name] = names[entry.Name] || entry.IsDir
		}
		return names, err
	}))
	names, err := list.(func() (map[string]bool, error))()
	return names[name], err
}
