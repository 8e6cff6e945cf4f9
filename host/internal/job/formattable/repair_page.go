package formattable

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"maintd/host/internal/base/page"
	"maintd/host/internal/base/text"
)

// Describe implements job.Result.
func (result *RepairResult) Describe(p *page.Page) {
	added, dropped, reported := "added", "dropped", "updated"
	if result.DryRun {
		added, dropped, reported = "would add", "would drop", "would update"
	}
	if result.Changed() {
		p.Line("%s: %s %s, %s %d", result.Table, added, text.Count(len(result.Added), "partition"), dropped, len(result.Dropped))
	} else {
		p.Line("%s: nothing to repair", result.Table)
	}
	for _, partition := range result.Added {
		p.Line("+ %s", partitionLabel(partition))
	}
	for _, partition := range result.Dropped {
		p.Line("- %s", partitionLabel(partition))
	}
	if len(result.Measured) > 0 {
		p.Line("measured %s, and %s the figures of %d", text.Count(len(result.Measured), "partition"), reported, result.Reported)
	}
	result.Skipped.ListFiles(p)
}

// Describe implements job.Result.
func (result *Measurement) Describe(p *page.Page) {
	updated := "updated"
	if result.DryRun {
		updated = "would update"
	}
	p.Line("%s: measured %s, and %s the figures of %d", result.Table, text.Count(len(result.Measured), "partition"), updated, result.Reported)
	if len(result.Measured) > 0 {
		p.Line("")
		describeFigureRows(p, result.Measured)
	}
	result.Skipped.ListFiles(p)
}

// Describe implements job.Result.
func (list *PartitionList) Describe(p *page.Page) { describeFigureRows(p, list.Partitions) }

func describeFigureRows(p *page.Page, partitions []PartitionFigures) {
	header, rows := []any{"partition", "rows", "files", "size", "last file"}, make([][]any, len(partitions))
	for i, f := range partitions {
		size, created := "unknown", "unknown"
		if f.Bytes.IsKnown() {
			size = text.Size(int64(f.Bytes))
		}
		if f.LastCreated != nil {
			created = f.LastCreated.Format(time.RFC3339)
		}
		rows[i] = []any{partitionLabel(f.Partition), f.Rows.String(), f.Files.String(), size, created}
	}
	page.AlignRight(header, rows, 1, 2, 3)
	p.Table(header, rows)
}

func partitionLabel(values map[string]*string) string {
	pairs := make([]string, 0, len(values))
	for _, key := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, key+"="+*cmp.Or(values[key], new("null")))
	}
	return cmp.Or(strings.Join(pairs, ","), "(unpartitioned)")
}
