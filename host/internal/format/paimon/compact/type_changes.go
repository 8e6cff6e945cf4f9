package compact

import (
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/table"
)

func typeChanged(column string) error {
	return fault.Conflictf("the type of column %q changed while the table was being compacted; run the job again",
		column)
}

// checkCasts looks at a type change since the scan. The outputs hold values that were cast to the
// scan's schema, and readers would cast those again.
func (r *replacement) checkCasts(read []*scan.LiveFile, latest *tableschema.Schema) error {
	planned := r.scan.Schemas.Current
	if latest.ID == planned.ID {
		return nil
	}
	checked := map[*meta.FileSchema]bool{}
	for _, input := range read {
		if checked[input.Schema] {
			continue
		}
		checked[input.Schema] = true
		if column, mayDiffer := input.Schema.CastsTwice(planned, latest); mayDiffer {
			return typeChanged(column)
		}
	}
	return nil
}

// checkLookedUpCasts is checkCasts for the older files, from which a lookup copies records into
// the outputs and the changelog.
func (r *runReplacement) checkLookedUpCasts(latest *tableschema.Schema) error {
	var read []*scan.LiveFile
	for _, part := range r.parts {
		if !part.LooksUp {
			continue
		}
		for _, file := range olderFiles(part.Group) {
			read = append(read, scan.LiveFileOf(file))
		}
	}
	return r.checkCasts(read, latest)
}

// checkMergedTypes looks at a type change since the scan. Readers cast first and merge then, and
// the cast of a merged value may be another: a sum overflows elsewhere, and text has another order.
func (r *runReplacement) checkMergedTypes(latest *tableschema.Schema) error {
	c, planned := r.compaction, r.scan.Schemas.Current
	if latest.ID == planned.ID {
		return nil
	}
	deciding := c.rules.Needs()
	if c.scan.Expiry != nil {
		deciding = append(deciding, c.scan.Expiry.Column)
	}
	for _, column := range planned.Columns {
		if !c.rules.Engine.Folds() && !slices.Contains(deciding, column.ID) {
			continue
		}
		at := slices.IndexFunc(latest.Columns, func(f schema.Field) bool { return f.ID == column.ID })
		if at >= 0 && !planned.HasSameType(column, latest, latest.Columns[at]) {
			return typeChanged(column.Name)
		}
	}
	return nil
}

// hasLaterTypes reports whether a file was written after a type change that the scan has not seen.
// Its values would be cast backwards.
func (c *keyedCompaction) hasLaterTypes(file *table.File) bool {
	return scan.LiveFileOf(file).Schema.ID > c.scan.Schemas.Current.ID && mayHaveMisfits([]*table.File{file})
}

// mayKeepMisfitRetractions reports whether a group's merge may have to write a retraction that does
// not fit the table's types. No user can repair one, but a merge of the whole bucket drops it.
func (c *keyedCompaction) mayKeepMisfitRetractions(group table.Group) bool {
	group.WholeBucket = len(group.Files) == len(group.Unit.Files)
	if c.dropsRetractions(group) || c.rules.Engine.Folds() { // A fold needs the values of retractions too.
		return false
	}
	read := group.Files
	if c.looksUp(group) {
		read = slices.Concat(read, olderFiles(group))
	}
	return slices.ContainsFunc(read, func(f *table.File) bool {
		return f.Keys.Retractions != 0 && scan.LiveFileOf(f).Schema.Evolution.CanFail()
	})
}

// mayHaveMisfits reports whether some of the files may have records that do not fit the table's types.
func mayHaveMisfits(files []*table.File) bool {
	return slices.ContainsFunc(files, func(f *table.File) bool {
		written := scan.LiveFileOf(f).Schema
		return len(written.Casts) > 0 || written.Evolution.ForbidsNulls
	})
}
