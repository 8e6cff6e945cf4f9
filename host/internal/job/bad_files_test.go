package job_test

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/job"
	"maintd/host/internal/job/cleanup"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
)

// spoil changes a file's bytes, and returns how to undo that.
func (f *fixture) spoil(location string, change func([]byte) []byte) (mend func()) {
	path := store.LocalPath(location)
	whole := must(os.ReadFile(path))
	if changed := change(slices.Clone(whole)); changed == nil {
		f.ok(os.Remove(path))
	} else {
		f.ok(os.WriteFile(path, changed, 0o666))
	}
	return func() { f.ok(os.WriteFile(path, whole, 0o666)) }
}

func zeroFirstPage(file []byte) []byte {
	clear(file[4:40])
	return file
}

func TestEachKindOfBadFileIsNamedAndTheRestIsMerged(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("a", 12, tiny)
		files := f.live()
		faults := []struct {
			code   string
			change func([]byte) []byte
		}{
			{job.DamagedFile, zeroFirstPage},
			{job.DamagedFile, func(file []byte) []byte { return file[:len(file)/2] }},
			{job.MissingFile, func([]byte) []byte { return nil }},
			{job.UnsupportedFile, func(file []byte) []byte { return bytes.ReplaceAll(file, []byte("PAR1"), []byte("PARE")) }},
		}
		var mends []func()
		for i, bad := range faults {
			mends = append(mends, f.spoil(files[3*i].Location, bad.change))
		}

		result := f.compact(f.request())

		for i, bad := range faults {
			isNamed := func(skip job.Skip) bool {
				return skip.Code == bad.code && slices.Contains(skip.Files, files[3*i].Location)
			}
			if !slices.ContainsFunc(result.Skipped, isNamed) {
				t.Errorf("file %d is not skipped as %s: %v", 3*i, bad.code, result.Skipped)
			}
			mends[i]()
		}
		if result.FilesRemoved != 8 || result.FilesAdded != 1 || len(result.Warnings) != len(faults) {
			t.Errorf("removed %d files and added %d, with the warnings %q", result.FilesRemoved, result.FilesAdded, result.Warnings)
		}
		f.expectAllRows()
	})
}

func TestAFailureOfStorageBlamesNoFile(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("a", 6, tiny)
		plan := f.plan(f.request())
		f.faults.FailAt(storetest.Every, storetest.Read, f.live()[2].Location)
		run := f.run()

		result, err := compact.Execute(t.Context(), run, plan, func(int64) {})

		if err == nil || result != nil || len(run.Outcome.BadFiles) > 0 {
			t.Errorf("got %v, %v and the bad files %v; want only an error", result, err, run.Outcome.BadFiles)
		}
	})
}

func TestFilesThatExpiredDuringTheJobAreAConflict(t *testing.T) {
	f := newFixture(t, "paimon")
	f.add("a", 6, tiny)
	late, inputs := f.plan(f.request()), f.live()
	f.compact(f.request())
	for _, input := range inputs {
		f.ok(os.Remove(store.LocalPath(input.Location)))
	}
	f.ok(os.Remove(f.dir + "/snapshot/snapshot-" + *late.SnapshotID))

	if _, err := f.execute(t.Context(), late); fault.ClassOf(err) != fault.Conflict {
		t.Errorf("got %v; want a conflict", err)
	}
}

func TestAWorkerHandsItsBadFilesOver(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("a", 6, tiny)
		bad := f.live()[3].Location
		mend := f.spoil(bad, zeroFirstPage)

		var exported, results bytes.Buffer
		f.ok(f.plan(f.request()).Export(&exported))
		worker := must(compact.OpenTasks(t.Context(), f.target, exported.Bytes()))
		f.ok(compact.RewriteGroups(t.Context(), f.run(), worker, 0, 1, func(int64) {}, &results))
		plan, run := must(compact.ImportPlan(t.Context(), f.target, exported.Bytes(), nil)), f.run()
		f.ok(compact.TakeResults(run, plan, 0, 1, &results))
		result := must(compact.Execute(t.Context(), run, plan, func(int64) {}))

		if found := run.Outcome.BadFiles; result.FilesRemoved != 5 || len(found) != 1 || found[0].Location != bad {
			t.Errorf("removed %d files, and found %v", result.FilesRemoved, found)
		}
		mend()
		f.expectAllRows()
	})
}

func TestCheckTellsWhatItCannotReadFromDamage(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("a", 2, tiny)
		check := func() (*cleanup.CheckResult, error) {
			return cleanup.Check(t.Context(), f.run(), cleanup.CheckOptions{Deep: true})
		}
		files := f.live()
		f.spoil(files[0].Location, func(file []byte) []byte { return bytes.ReplaceAll(file, []byte("PAR1"), []byte("PARE")) })
		if result, err := check(); err != nil || skippedAs(result.Skipped, "pages_not_read") != 1 {
			t.Errorf("with an encrypted file, got %+v, %v", result, err)
		}

		mend := f.spoil(files[1].Location, zeroFirstPage)
		if result, err := check(); fault.ClassOf(err) != fault.Damaged || result.Problems != 1 {
			t.Errorf("with a damaged file, got %+v, %v", result, err)
		}
		mend()

		otherCodec := strings.NewReplacer("\x12zstandard", "\x12zfuturist", "\x0edeflate", "\x0efuturum")
		for _, path := range f.filesOnDisk() {
			if bytes.HasPrefix(must(os.ReadFile(path)), []byte("Obj\x01")) {
				f.spoil(path, func(file []byte) []byte { return []byte(otherCodec.Replace(string(file))) })
			}
		}
		if _, err := check(); fault.ClassOf(err) != fault.Unsupported {
			t.Errorf("with manifests in an unknown codec, got %v", err)
		}
	})
}
