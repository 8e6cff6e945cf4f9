package reach

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

func TestNoSpellingOfALiveFileIsUnreachable(t *testing.T) {
	dir := t.TempDir()
	if err := errors.Join(os.Mkdir(dir+"/real", 0o777), os.Symlink(dir+"/real", dir+"/link")); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		one, other string
		want       Liveness
	}{
		{"file:/w/t/f", "file:///w/t/f", Live},
		{"file://localhost/w/t/f", "/w//t/./f", Live},
		{dir + "/link/gone/f", "file:" + dir + "/real/gone/f", Live},
		{"s3a://b/t/f", "s3://b/t/f", Live},
		{"S3N://b/t/f", "s3://b/t/f", Live},
		{"s3://b/t//f", "s3://b/t/f", Doubtful},
		{"s3://b/t/h=10%3A00/f", "s3://b/t/h=10:00/f", Doubtful},
		{"s3://b/t/10%253A00 5%.avro", "s3://b/t/10:00+5%25.avro", Doubtful},
		{"s3://b/t%2Ff", "s3://b/t/f", Doubtful},
		{"s3://alias/t/f", "s3://b/t/f", Doubtful},
		{"hdfs://host/t/F", "/mnt/t/f", Doubtful},
		{"data/f", "/w/t/data/f", Doubtful},
		{"s3://b/t/f", "s3://b/t/f2", Unreachable},
	} {
		for _, pair := range [][2]string{{c.one, c.other}, {c.other, c.one}} {
			set := NewSet()
			set.Add(pair[0])
			if set.Judge(pair[1]) != c.want {
				t.Errorf("with %s live, %s is %d; want %d", pair[0], pair[1], set.Judge(pair[1]), c.want)
			}
		}
	}
}

func TestOnlyAConflictRestartsAWalk(t *testing.T) {
	conflict, broken := fault.Conflictf("changed"), errors.New("broken")
	for _, c := range []struct {
		failure         error
		failures, walks int
	}{{conflict, 2, 3}, {conflict, 99, restarts.Limit}, {broken, 1, 1}} {
		walks := 0
		set, err := Collect(t.Context(), func(_ context.Context, visit table.Visitor) error {
			walks++
			if walks <= c.failures {
				return errors.Join(visit(table.Reference{Location: "/stale"}), c.failure)
			}
			return visit(table.Reference{Location: "/fresh"})
		})
		if fails := c.walks <= c.failures; walks != c.walks || errors.Is(err, c.failure) != fails || (set == nil) != fails {
			t.Errorf("%+v: got %v after %d walks", c, err, walks)
		} else if !fails && (set.Judge("/fresh") != Live || set.Judge("/stale") != Unreachable) {
			t.Errorf("%+v: the set is not the last walk's", c)
		}
	}
}

func TestRootsHoldOnlyWhatIsBelowThem(t *testing.T) {
	roots := NewRoots([]table.Root{{Location: "s3a://b/w/t/"}, {Location: "s3://b/w"}, {Location: "s3://b/w/t"}})
	for location, want := range map[string]Place{
		"s3://b/w/t/data/f": {0, "data/f"}, "s3://b/w/t//f": {0, "/f"}, "s3://b/w/t2/f": {1, "t2/f"},
		"s3://b/w2/f": {}, "s3://c/w/t/f": {}, "s3://b/w/t/../../f": {}, "s3://b/w/t/_maintd-trash/f": {}, "s3://b/w/t/\xff": {},
	} {
		if got, found := roots.Find(location); found != (want != Place{}) || found && (got != want || store.Canonical(roots.Location(got)) != location) {
			t.Errorf("%q is at %+v, %t; want %+v", location, got, found, want)
		}
	}
}

type everywhere struct{ table.OrphanScope }

func (everywhere) IsForeignDir(table.Root, string, []string) bool { return false }
func (everywhere) MayBeOrphan(table.Root, string) bool            { return true }

func TestSharedRootsAreListedOnlyOnRequest(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"t/own", "t/inner/shared", "t/_maintd-trash/x", "outer"} {
		if err := store.New(nil).Write(t.Context(), filepath.Join(dir, name), nil); err != nil {
			t.Fatal(err)
		}
	}
	roots := NewRoots([]table.Root{{Location: dir + "/t"}, {Location: dir + "/t/inner", Shared: true}, {Location: dir, Shared: true}})
	for shared, want := range map[bool][]string{false: {"/t/own"}, true: {"/outer", "/t/inner/shared", "/t/own"}} {
		listing, err := List(t.Context(), store.New(nil), everywhere{}, roots, ListOptions{Before: time.Now().Add(time.Hour), Shared: shared, Parallelism: 2})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for place := range listing.Old() {
			got = append(got, strings.TrimPrefix(roots.Location(place), dir))
		}
		slices.Sort(got)
		if !slices.Equal(got, want) || (len(listing.Shared) == 0) != shared {
			t.Errorf("shared %t: got %q, leaving %q", shared, got, listing.Shared)
		}
	}
}
