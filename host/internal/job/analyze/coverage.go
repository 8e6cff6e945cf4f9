package analyze

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/base/text"
	"maintd/host/internal/job"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/table"
)

// gap is some columns of one file that cannot be read. A figure is published only if it
// is exact, so those columns get none.
type gap struct {
	job.BadFile
	place string
}

func (g gap) hides(column schema.Field) bool {
	return g.Columns == nil || slices.Contains(g.Columns, column.Name)
}

type gaps []gap

// knownGaps are those that need no reading: files that the format skips, and those that earlier jobs have failed on.
func knownGaps(reading *table.Reading, remembered []job.BadFile) (known gaps) {
	bad := map[string][]job.BadFile{}
	for _, file := range remembered {
		bad[file.Location] = append(bad[file.Location], file)
	}
	for i := range reading.Units {
		unit := &reading.Units[i]
		for _, file := range unit.Files {
			if why := file.SkipReason; why != nil {
				known = append(known, gap{job.BadFile{Location: file.Location, Code: why.Code, Reason: why.Reason}, compact.Place(unit)})
			}
			for _, found := range bad[file.Location] {
				if g := (gap{found, compact.Place(unit)}); slices.ContainsFunc(reading.Columns, g.hides) {
					known = append(known, g)
				}
			}
		}
	}
	return known
}

func (all gaps) hide(column schema.Field) bool {
	return slices.ContainsFunc(all, func(g gap) bool { return g.hides(column) })
}

// leave returns the columns that can be covered.
func (all gaps) leave(columns schema.Schema) schema.Schema {
	return slices.DeleteFunc(slices.Clone(columns), all.hide)
}

// Uncovered is what an analysis could not read.
type Uncovered struct {
	// Columns have no new statistics, because of files in Partitions.
	Columns    []string `json:"columns"`
	Partitions []string `json:"partitions"`
}

func (all gaps) uncovered(reading *table.Reading) *Uncovered {
	if len(all) == 0 {
		return nil
	}
	u, places := &Uncovered{}, map[string]bool{}
	for _, column := range reading.Columns {
		if all.hide(column) {
			u.Columns = append(u.Columns, column.Name)
		}
	}
	for _, g := range all {
		places[g.place] = true
	}
	u.Partitions = slices.Sorted(maps.Keys(places))
	return u
}

func (u *Uncovered) String() string {
	return fmt.Sprintf("%s (%s) could not be covered in %s (%s)",
		text.Count(len(u.Columns), "column"), firstFew(u.Columns), text.Count(len(u.Partitions), "partition"), firstFew(u.Partitions))
}

func firstFew(names []string) string {
	const most = 10
	if len(names) > most {
		return strings.Join(names[:most], "; ") + "; …"
	}
	return strings.Join(names, "; ")
}

// skips names the files.
func (all gaps) skips() (skipped job.Skips) {
	for _, g := range all {
		skipped.Add(g.Skip(), &table.File{Location: g.Location})
	}
	return skipped
}

// asError is of class fault.Unsupported unless a file is damaged or missing.
func (all gaps) asError(reading *table.Reading) error {
	class, first := fault.Unsupported, all[0]
	if at := slices.IndexFunc(all, func(g gap) bool { return g.IsLost() }); at >= 0 {
		class, first = fault.Failed, all[at]
	}
	return fault.Errorf(class, "%s: %s: %s", all.uncovered(reading), first.Location, first.Reason)
}
