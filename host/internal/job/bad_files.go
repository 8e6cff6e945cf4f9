package job

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// The codes under which a job skips a file that it has failed to read.
const (
	MissingFile     = "missing_file"
	DamagedFile     = "damaged_file"
	UnsupportedFile = "unsupported_file" // which may well be valid
	AmbiguousFile   = "ambiguous_columns"
	// FailedGroup is for sound files, which have no culprit. A change of settings lets them be rewritten.
	FailedGroup = "failed_group"
)

// BadFile is a data file that would fail the job again. The daemon remembers it, and has later jobs leave it alone.
type BadFile struct {
	Location string `json:"location"`
	Code     string `json:"code"`
	Reason   string `json:"reason"`
	// Culprit is where the fault is: in the data file, or in a file with its deletes.
	Culprit string `json:"culprit"`
	// Stamp is the culprit's, from StampOf.
	Stamp string `json:"stamp"`
	// Columns are the top-level ones that an analysis could not read, or nil for all.
	Columns []string `json:"columns,omitempty"`
}

// Skip is the reason to leave the file alone.
func (b BadFile) Skip() table.Skip { return table.Skip{Code: b.Code, Reason: b.Reason} }

// IsLost tells a file that no engine can read from one that only maintd cannot.
func (b BadFile) IsLost() bool { return b.Code == MissingFile || b.Code == DamagedFile }

// StampOf returns text that changes when a file is replaced, removed or brought back.
func StampOf(ctx context.Context, files store.Store, location string) (string, error) {
	entry, err := files.Stat(ctx, location)
	if errors.Is(err, store.ErrNotFound) {
		return "missing", nil
	}
	return fmt.Sprintf("%d bytes at %d", entry.Size, entry.Modified.UnixNano()), err
}

// Victims returns those of some data files that cannot be read because of a culprit.
// There are none if the culprit is not theirs, as when a task fails to read its own output.
func Victims(ctx context.Context, files store.Store, deletes table.DeleteFinder, candidates []*table.File, culprit *rewrite.Culprit) ([]BadFile, error) {
	bad := BadFile{Culprit: culprit.Location}
	bad.Code, bad.Reason = classify(culprit.Cause)
	victims := slices.DeleteFunc(slices.Clone(candidates), func(f *table.File) bool {
		return f.DeleteFiles == 0 || !deletes.HasDeletesIn(f, culprit.Location)
	})
	if len(victims) > 0 {
		bad.Reason = fmt.Sprintf("its deletes cannot be read from %s: %s", culprit.Location, bad.Reason)
	} else if file := fileAt(candidates, culprit.Location); file != nil {
		victims = append(victims, file)
	}
	var err error
	if bad.Stamp, err = StampOf(ctx, files, culprit.Location); err != nil {
		return nil, err
	}
	found := make([]BadFile, len(victims))
	for i, victim := range victims {
		found[i] = bad
		found[i].Location = victim.Location
	}
	return found, nil
}

func classify(cause error) (code, reason string) {
	if ambiguous, ok := errors.AsType[*rewrite.AmbiguousError](cause); ok {
		return AmbiguousFile, ambiguous.Reason
	}
	switch {
	case errors.Is(cause, store.ErrNotFound):
		return MissingFile, "the file is not found"
	case fault.ClassOf(cause) == fault.Unsupported:
		return UnsupportedFile, "maintd cannot read the file, which may well be valid: " + cause.Error()
	default:
		return DamagedFile, "the file is damaged: " + cause.Error()
	}
}

// fileAt also takes the only file of that name, since a Paimon writer may spell a partition's folder in its own way.
func fileAt(files []*table.File, location string) *table.File {
	var namesakes []*table.File
	for _, file := range files {
		if file.Location == location {
			return file
		} else if path.Base(file.Location) == path.Base(location) {
			namesakes = append(namesakes, file)
		}
	}
	if len(namesakes) != 1 {
		return nil
	}
	return namesakes[0]
}

// ConfirmMissing fails with a conflict if files are missing only because their snapshot has expired meanwhile.
func ConfirmMissing(ctx context.Context, t table.TaskReader, branch string, snapshotID int64, found []BadFile) error {
	at := slices.IndexFunc(found, func(b BadFile) bool { return b.Code == MissingFile })
	if at < 0 {
		return nil
	}
	_, err := t.OpenTasks(ctx, branch, snapshotID)
	if fault.ClassOf(err) == fault.Usage {
		return fault.Conflictf("snapshot %d has expired meanwhile, and %s with it; run the job again", snapshotID, found[at].Culprit)
	}
	return err
}

// NextStep says what a user can do about a bad file of a table.
func (b BadFile) NextStep(tableName string) string {
	switch {
	case b.Code == FailedGroup:
		return "Remove the cause, and reload or restart the daemon."
	case !b.IsLost():
		return "Do not delete the file. Have Spark or Flink rewrite it once."
	case path.Base(b.Culprit) != path.Base(b.Location):
		return fmt.Sprintf("Run `maintd check %s --deep`, and bring the file with the deletes back from the trash or a backup.", tableName)
	case b.Code == MissingFile:
		return fmt.Sprintf("Run `maintd check %s`, which says whether the trash has the file. "+
			"Bring it back, or give up its rows with `maintd check %[1]s --drop-missing`.", tableName)
	default:
		return fmt.Sprintf("Run `maintd check %s --deep`, and bring the file back from a backup. "+
			"If there is none, move the file away, and give up its rows with `maintd check %[1]s --drop-missing`.", tableName)
	}
}
