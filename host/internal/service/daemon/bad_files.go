package daemon

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/base/text"
	"maintd/host/internal/job"
	"maintd/host/internal/job/analyze"
	"maintd/host/internal/job/assess"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/service/api"
	"maintd/host/internal/table"
)

// A file that a job has failed to read is remembered, so that later jobs do not read it again. It is
// forgotten when it changes or leaves the table, and when maintd may have learnt to read it.
const (
	// badFileRetry is when jobs may try a file again though nothing seems to have changed.
	badFileRetry = 24 * time.Hour
	// maxBadFiles is for each table. Each job finds those beyond it again.
	maxBadFiles = 10_000
	// A review is followed by reviewRest times its duration, so it takes little even of a large table.
	reviewRest    = 50
	longestReview = 10 * time.Minute
	parallelStats = 16
)

// badFile is what a job has found. Jobs read different columns, so each remembers its own.
type badFile struct {
	job.BadFile
	Job   string    `json:"job"`
	Found time.Time `json:"found"`
	// Reader is the version of maintd, and the table's definition.
	Reader string `json:"reader"`
}

// review is the last look at a table's bad files.
type review struct {
	token string // of the table when they were known to be live
	next  time.Time
}

func readerOf(version, definition string) string { return version + " " + definition }

// isWorthATry reports whether a job that wants the file should read it again.
func (file badFile) isWorthATry() bool { return time.Since(file.Found) > badFileRetry }

// noteBadFiles takes in what a job has found. It replaces the list, as a check may be reading it.
func (w *watched) noteBadFiles(r *run, done outcome, version string) {
	name, isFound := r.Job.Job, map[string]bool{}
	for _, file := range done.BadFiles {
		isFound[file.Location] = true
	}
	files := slices.DeleteFunc(slices.Clone(w.BadFiles), func(old badFile) bool {
		switch {
		case old.Job != name:
			return false
		case r.due == nil: // A user's job was told of none.
			return isFound[old.Location] || done.err == nil
		case old.isWorthATry(): // An analysis reads all files, and a compaction only those that its planner picks.
			return isFound[old.Location] || done.err == nil && name == analyze.Job.Name
		default: // An analysis that knew of some columns has read only the others.
			return isFound[old.Location] && old.Columns == nil
		}
	})
	for _, file := range done.BadFiles[:min(len(done.BadFiles), maxBadFiles-len(files))] {
		files = append(files, badFile{file, name, time.Now(), readerOf(version, w.Definition)})
	}
	if len(files) > len(w.BadFiles) {
		w.noteBlock(r.key(), nil) // The next plan goes around them, and may find work that this one did not.
		if name == compact.Name {
			w.noteBlock(erasureKey, nil)
		}
		w.review = review{}
	}
	w.BadFiles = files
	if name == analyze.Job.Name && done.err == nil {
		w.OwesAnalysis = false
	}
}

// badFilesOf returns those that a job is to leave alone.
func (w *watched) badFilesOf(name string) (files []job.BadFile) {
	for _, file := range w.BadFiles {
		if file.Job == name && !file.isWorthATry() {
			files = append(files, file.BadFile)
		}
	}
	return files
}

// keepBadFiles forgets the others. Work that they have made futile may no longer be.
func (w *watched) keepBadFiles(kept []badFile) {
	isOfAnalysis := func(file badFile) bool { return file.Job == analyze.Job.Name }
	if len(kept) < len(w.BadFiles) {
		w.Blocks, w.NothingToDoAt, w.Recent = nil, nil, withoutFruitless(w.Recent)
		w.OwesAnalysis = w.OwesAnalysis || slices.ContainsFunc(w.BadFiles, isOfAnalysis) && !slices.ContainsFunc(kept, isOfAnalysis)
	}
	w.BadFiles = kept
}

// reviewBadFiles works on a check's copy of the record.
func (r *rounds) reviewBadFiles(ctx context.Context, w *watched, answer *assess.Assessment) error {
	started := time.Now()
	if len(w.BadFiles) == 0 || started.Before(w.review.next) {
		return nil
	}
	reader := readerOf(r.g.executor.Version, answer.Definition())
	files := slices.DeleteFunc(slices.Clone(w.BadFiles), func(file badFile) bool { return !file.IsLost() && file.Reader != reader })
	files, err := stillUnchanged(ctx, w.handle, files)
	if err == nil && len(files) > 0 && answer.Token != w.review.token {
		files, err = stillLive(ctx, w.handle, w.rule.Branch, files)
	}
	if err != nil {
		return fmt.Errorf("looking at the files that jobs have failed to read: %w", err)
	}
	// The longer a file has been bad, the less likely someone is mending it right now.
	rest := reviewRest * time.Since(started)
	if len(files) > 0 {
		rest = max(rest, time.Since(files[len(files)-1].Found)/10)
	}
	w.keepBadFiles(files)
	w.review = review{answer.Token, time.Now().Add(min(rest, longestReview))}
	return nil
}

func stillUnchanged(ctx context.Context, h table.Handle, files []badFile) ([]badFile, error) {
	stamps := map[string]string{}
	for _, file := range files {
		if file.Culprit != "" {
			stamps[file.Culprit] = ""
		}
	}
	culprits := slices.Collect(maps.Keys(stamps))
	current, err := parallel.Map(ctx, parallelStats, culprits, func(ctx context.Context, location string) (string, error) {
		return job.StampOf(ctx, h.Store(), location)
	})
	if err != nil {
		return nil, err
	}
	for i, culprit := range culprits {
		stamps[culprit] = current[i]
	}
	return slices.DeleteFunc(files, func(file badFile) bool { return file.Stamp != stamps[file.Culprit] }), nil
}

func stillLive(ctx context.Context, h table.Handle, branch string, files []badFile) ([]badFile, error) {
	t, err := table.WithSnapshots(h)
	if err != nil {
		return nil, err
	}
	scan, err := t.Scan(ctx, table.ScanOptions{Branch: branch})
	if err != nil {
		return nil, err
	}
	isGone := map[string]bool{}
	for _, file := range files {
		isGone[file.Location] = true
	}
	for _, unit := range scan.Units() {
		for _, file := range unit.Files {
			delete(isGone, file.Location)
		}
	}
	return slices.DeleteFunc(files, func(file badFile) bool { return isGone[file.Location] }), nil
}

// badFileStanding names a file that is lost, if there is one, since that is the more urgent.
func (w *watched) badFileStanding() standing {
	first := w.BadFiles[max(0, slices.IndexFunc(w.BadFiles, func(file badFile) bool { return file.IsLost() }))]
	locations := map[string]bool{}
	for _, file := range w.BadFiles {
		locations[file.Location] = true
	}
	why := fmt.Sprintf("%s leaves %s alone: %s", first.Job, first.Location, first.Reason)
	if others := len(locations) - 1; others > 0 {
		why += fmt.Sprintf(" (and %s)", text.Count(others, "other file"))
	}
	return standing{api.Blocked, why, first.NextStep(w.name)}
}
