package job_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/job"
	"maintd/host/internal/job/cleanup"
	"maintd/host/internal/job/reach"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

func (f *fixture) ok(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) failsWith(err error, class fault.Class, words string) {
	f.t.Helper()
	if err == nil || fault.ClassOf(err) != class || !strings.Contains(err.Error(), words) {
		f.t.Fatalf("got %v; want a %s error with %q", err, class.Code(), words)
	}
}

// churn commits two files and compacts them, and returns those that were replaced.
func (f *fixture) churn() (replaced []string) {
	f.add("a", 2, tiny)
	for _, file := range f.live() {
		replaced = append(replaced, store.LocalPath(file.Location))
	}
	f.compact(f.request("min-input-files", "2"))
	return replaced
}

func requestOf(defaults map[string]string, pairs []string) (request job.Request) {
	options := maps.Clone(defaults)
	for pair := range slices.Chunk(pairs, 2) {
		options[pair[0]] = pair[1]
	}
	for name, value := range options {
		request.Options = append(request.Options, name+"="+value)
	}
	return request
}

// toOne asks to retain one snapshot, with further options as name, value, ...
func toOne(options ...string) job.Request {
	return requestOf(map[string]string{"retain-last": "1", "older-than": "0", "writer-grace": "0"}, options)
}

func (f *fixture) expireToOne(options ...string) (*cleanup.ExpireResult, error) {
	// Snapshots are timed in milliseconds, and must be older than now.
	time.Sleep(2 * time.Millisecond)
	return f.expire(toOne(options...))
}

func (f *fixture) expire(request job.Request) (*cleanup.ExpireResult, error) {
	return perform[*cleanup.ExpireResult](f, cleanup.ExpireJob, request)
}

func (f *fixture) sweepOrphans(options ...string) (*cleanup.OrphansResult, error) {
	return perform[*cleanup.OrphansResult](f, cleanup.OrphansJob, requestOf(map[string]string{}, options))
}

func (f *fixture) restoreRun(id *string) (*cleanup.RestoreResult, error) {
	return cleanup.Restore(f.t.Context(), f.run(), *id)
}

func (f *fixture) snapshotCount() int {
	return len(must(f.table().Snapshots(f.t.Context(), "", time.Time{})))
}

func (f *fixture) trashRuns() []cleanup.TrashRun {
	return must(cleanup.ListTrash(f.t.Context(), f.target)).Runs
}

func (f *fixture) trashDir() string { return filepath.Join(f.dir, reach.TrashFolder) }

func (f *fixture) dataDir() string { return filepath.Dir(store.LocalPath(f.live()[0].Location)) }

// plant writes a file that was last modified a week ago.
func (f *fixture) plant(path string) string {
	f.ok(errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte("stray"), 0o666)))
	f.backdate(path)
	return path
}

func (f *fixture) backdate(paths ...string) {
	for _, path := range paths {
		f.ok(os.Chtimes(path, time.Time{}, time.Now().Add(-7*24*time.Hour)))
	}
}

func (f *fixture) tableFiles() []string {
	return slices.DeleteFunc(f.filesOnDisk(), func(path string) bool { return strings.HasPrefix(path, f.trashDir()) })
}

func (f *fixture) expectPresent(want bool, paths ...string) {
	f.t.Helper()
	for _, path := range paths {
		if _, err := os.Lstat(path); (err == nil) != want {
			f.t.Fatalf("%s: got %v; want it present: %t", path, err, want)
		}
	}
}

// expectWhole opens the files of every retained snapshot, without the clean-up's own walks.
func (f *fixture) expectWhole() {
	f.t.Helper()
	f.expectAllRows()
	for _, snapshot := range must(f.table().Snapshots(f.t.Context(), "", time.Time{})) {
		scan, err := f.table().Scan(f.t.Context(), table.ScanOptions{SnapshotID: &snapshot.ID})
		f.ok(err)
		for _, unit := range scan.Units() {
			for _, file := range unit.Files {
				f.expectPresent(true, store.LocalPath(file.Location))
			}
		}
	}
}

// checkpoint returns a function that puts the table's folder back as it is now.
func (f *fixture) checkpoint() (rewind func()) {
	saved := filepath.Join(f.t.TempDir(), "saved")
	f.ok(os.CopyFS(saved, os.DirFS(f.dir)))
	return func() {
		f.faults.Heal()
		f.ok(errors.Join(os.RemoveAll(f.dir), os.CopyFS(f.dir, os.DirFS(saved))))
		f.backdate(f.filesOnDisk()...)
	}
}

// holdFirstSnapshot returns a function that does what a rival would who read the table
// now: it tags Paimon's first snapshot, or commits Iceberg's snapshots again.
func (f *fixture) holdFirstSnapshot() (commit func()) {
	if f.target.Table.Format() == "paimon" {
		snapshot := must(os.ReadFile(filepath.Join(f.dir, "snapshot", "snapshot-1")))
		return func() { f.ok(store.New(nil).Write(f.t.Context(), filepath.Join(f.dir, "tag", "tag-late"), snapshot)) }
	}
	newest := func() (file string, version int, metadata map[string]json.RawMessage) {
		versions := must(filepath.Glob(filepath.Join(f.dir, "metadata", "v?.metadata.json")))
		f.ok(json.Unmarshal(must(os.ReadFile(slices.Max(versions))), &metadata))
		return slices.Max(versions), len(versions), metadata
	}
	_, _, old := newest()
	return func() {
		file, version, metadata := newest()
		metadata["snapshots"] = old["snapshots"]
		metadata["metadata-log"] = fmt.Appendf(nil, `[{"timestamp-ms": %s, "metadata-file": %q}]`, metadata["last-updated-ms"], file)
		f.ok(os.WriteFile(filepath.Join(f.dir, "metadata", fmt.Sprintf("v%d.metadata.json", version+1)), must(json.Marshal(metadata)), 0o666))
	}
}

// purgeTrash runs an expiry that retains everything, so that only its purge has work.
func (f *fixture) purgeTrash() (*cleanup.PurgeResult, error) {
	result, err := f.expire(job.Request{Options: []string{"retain-last=1000000"}})
	if result == nil {
		return nil, err
	}
	return &result.Purged, err
}
