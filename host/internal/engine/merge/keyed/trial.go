package keyed

import (
	"context"
	"errors"
	"maps"
	"slices"

	"maintd/host/internal/engine/rewrite"
)

// Trial finds out, without writing, whether readers would show other rows once some of a
// bucket's files are merged. That can happen if a file that stays has a version that belongs
// between merged ones, or one that a merged retraction should have reached.
type Trial struct {
	// Merge has the rules and the columns, and no files.
	Merge
	// Files are newest first.
	Files []TrialFile
}

// TrialFile is a file of the bucket, with its part in the trial.
type TrialFile struct {
	File
	Level int
	Role  Role
}

// Role is what happens to a file.
type Role int

// If any file is a Newcomer, only the keys of such files are tried.
const (
	Stays Role = iota
	Merged
	Newcomer
)

// NoFile is the verdict of a trial in which no row changes.
const NoFile = -1

// Run returns the oldest of the files that stay and have a key whose row would change, or NoFile.
// The task gives the dialect.
func (t *Trial) Run(ctx context.Context, engine *rewrite.Engine, task rewrite.Task) (verdict int, err error) {
	s, whole := t.plan()
	runs := runsOf(whole)
	task.Schema, task.Inputs = t.Values, slices.Concat(runs...)
	readers := len(runs) + len(s.runs)
	task.Needs = rewrite.Needs{
		Readers: min(readers, maxReaders), Memory: outputBytes, Rows: rowsOfPass + readers*(rowsOfVersion+copiesInUse),
		Others: inputsOf(slices.Concat(s.runs...)), Probers: len(s.runs),
	}
	task.Pipeline = func(ctx context.Context, w *rewrite.Workspace, _ *rewrite.Sink) (err error) {
		verdict, err = t.try(ctx, w)
		return err
	}
	err = engine.Read(ctx, task, nil, func(*rewrite.Workspace) (rewrite.Consumer, error) { return nil, nil })
	return verdict, err
}

// plan divides the files into the runs that are searched, and the files that are read whole.
// Level 0 is not searched, since it can have any number of runs.
func (t *Trial) plan() (s *search, whole []File) {
	wanted := Merged
	if t.hasNewcomers() {
		wanted = Newcomer
	}
	s = &search{onlyRepeated: wanted == Merged}
	levels := map[int][]File{}
	for i, file := range t.Files {
		file.age = int64(i)
		if file.Role == wanted {
			s.wanted = append(s.wanted, file.File)
		}
		if file.Role == wanted || file.Level == 0 {
			whole = append(whole, file.File)
		} else {
			levels[file.Level] = append(levels[file.Level], file.File)
		}
	}
	for _, level := range slices.Sorted(maps.Keys(levels)) {
		s.runs = append(s.runs, levels[level])
	}
	return s, whole
}

func (t *Trial) hasNewcomers() bool {
	return slices.ContainsFunc(t.Files, func(f TrialFile) bool { return f.Role == Newcomer })
}

func (t *Trial) try(ctx context.Context, w *rewrite.Workspace) (int, error) {
	s, files := t.plan()
	if len(s.runs) > 0 {
		if err := s.run(ctx, w, &t.Merge); err != nil {
			return NoFile, err
		}
	}
	for _, hit := range s.hits() {
		files = append(files, hit.foundRows())
	}
	if !slices.ContainsFunc(files, func(f File) bool { return t.Files[f.age].Role != Merged }) {
		return NoFile, nil
	}
	// The order of the versions clears most merges, and takes few columns to tell.
	ordering := t.Merge
	ordering.Values = t.columns(slices.Compact(slices.Sorted(slices.Values(slices.Concat(t.Rules.Key, t.Rules.OrderBy)))))
	if suspect, err := t.judge(ctx, w, &ordering, files, false); err != nil || suspect == NoFile {
		return NoFile, err
	}
	return t.judge(ctx, w, &t.Merge, files, true)
}

// errVerdict ends a pass that has nothing more to learn.
var errVerdict = errors.New("the trial has its verdict")

func (t *Trial) judge(ctx context.Context, w *rewrite.Workspace, m *Merge, files []File, byValue bool) (int, error) {
	p, err := m.newPasses(w)
	if err != nil {
		return NoFile, err
	}
	defer p.held.Release()
	p.keepsVersions = true
	cursors, _, err := p.prepare(ctx, runsOf(files))
	if err != nil {
		return NoFile, err
	}
	j := &judge{Trial: t, shape: p.shape, regroups: t.Rules.Regroups(t.Values), onlyNewcomers: t.hasNewcomers(), verdict: NoFile}
	if byValue {
		j.compareValuesIn(p)
	}
	// A suspicion needs only one key, and so does a conflict. A merge is widened to the oldest level.
	oldestLevel := t.Files[len(t.Files)-1].Level
	err = p.shape.pass(ctx, cursors, reduction{lone: skipLone, several: func(versions []record) error {
		j.hear(versions)
		if j.verdict != NoFile && (!byValue || j.onlyNewcomers || t.Files[j.verdict].Level == oldestLevel) {
			return errVerdict
		}
		return nil
	}})
	for _, c := range cursors {
		c.close()
	}
	if errors.Is(err, errVerdict) {
		err = nil
	}
	return j.verdict, err
}
