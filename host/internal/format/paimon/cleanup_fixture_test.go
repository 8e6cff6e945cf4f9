package paimon

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/table"
)

// cleaned is a fixture with a trash, in which it plays the jobs' part.
type cleaned struct {
	*fixture
	trash map[string][]byte
}

func withTrash(f *fixture) cleaned { return cleaned{f, map[string][]byte{}} }

func keepLast(n int) table.Retention {
	return table.Retention{RetainLast: &n, OlderThan: new(time.Duration(0)), WriterGrace: time.Hour, Now: time.Now().Add(time.Minute)}
}

func locationsOf(ctx context.Context, walk func(context.Context, table.Visitor) error) (map[string]bool, error) {
	locations := map[string]bool{}
	return locations, walk(ctx, func(ref table.Reference) error {
		if !ref.ByCommit {
			locations[ref.Location] = true
		}
		return nil
	})
}

func (c cleaned) reached() map[string]bool { return must(locationsOf(c.Context(), c.table.Reach)) }

func (c cleaned) plan(retention table.Retention) table.Expiry {
	return must(c.table.PlanExpiry(c.Context(), retention))
}

func (c cleaned) discard(_ context.Context, ref table.Reference) error {
	if data, err := os.ReadFile(ref.Location); err == nil {
		c.trash[ref.Location] = data
	}
	return meta.IgnoreNotFound(os.Remove(ref.Location))
}

func (c cleaned) putBack(_ context.Context, location string) error {
	if _, err := os.Stat(location); err == nil {
		return nil
	} else if c.trash[location] == nil {
		return fs.ErrNotExist
	}
	return os.WriteFile(location, c.trash[location], 0o644)
}

// putFilesBack restores all but what RestoreSnapshots must.
func (c cleaned) putFilesBack() {
	for location := range c.trash {
		if !slices.Contains([]string{"snapshot", "changelog", "consumer"}, filepath.Base(filepath.Dir(location))) {
			must(0, c.putBack(c.Context(), location))
		}
	}
}

func (c cleaned) expire(retention table.Retention) (table.Expiry, error) {
	plan, err := c.table.PlanExpiry(c.Context(), retention)
	if err != nil {
		return nil, err
	}
	candidates, err := locationsOf(c.Context(), plan.Candidates)
	if err != nil {
		return nil, err
	}
	if _, err := plan.Commit(c.Context(), c.discard); err != nil {
		return nil, err
	}
	live, err := locationsOf(c.Context(), c.table.Reach)
	for location := range candidates {
		if err == nil && !live[location] {
			err = c.discard(c.Context(), table.Reference{Location: location})
		}
	}
	return plan, err
}

func (c cleaned) wantNumbered(kind string, want ...int64) {
	c.Helper()
	if got := must(meta.ListIDs(c.Context(), c.disk, c.path(kind), filepath.Base(kind)+"-")); !slices.Equal(got, want) {
		c.Fatalf("%s has %v, want %v", kind, got, want)
	}
}

func (c cleaned) write(name, content string) {
	must(0, c.disk.Write(c.Context(), c.path(name), []byte(content)))
}

func (c cleaned) copyFile(from, to string) { c.write(to, string(must(os.ReadFile(c.path(from))))) }

func (c cleaned) dataFiles() []string {
	return slices.DeleteFunc(c.files(), func(path string) bool { return !strings.HasSuffix(path, ".parquet") })
}

// audit returns the codes of the damage, with missing_file for each file that is not there.
func (c cleaned) audit() []string {
	codes := map[string]string{}
	must(0, c.rival().table.Audit(c.Context(), func(file table.Audited) error {
		if _, err := os.Stat(file.Location); err != nil {
			codes[file.Location] = "missing_file"
		}
		return nil
	}, func(damage table.Damage) { codes[damage.Location+damage.Detail] = damage.Code }))
	return slices.Sorted(maps.Values(codes))
}

func (c cleaned) wantDamage(want ...string) {
	c.Helper()
	if got := c.audit(); !slices.Equal(got, want) {
		c.Fatalf("the damage is %v, want %v", got, want)
	}
}

func (c cleaned) wantError(err error, class fault.Class, words string) {
	c.Helper()
	if err == nil || fault.ClassOf(err) != class || !strings.Contains(err.Error(), words) {
		c.Fatalf("got %v, want an error of class %s about %q", err, class.Code(), words)
	}
}

func (c cleaned) remove(locations ...string) {
	var errs []error
	for _, location := range locations {
		errs = append(errs, os.Remove(location))
	}
	must(0, errors.Join(errs...))
}
