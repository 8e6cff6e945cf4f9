package job

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"maintd/host/internal/base/page"
	"maintd/host/internal/base/text"
)

// Describe implements Result.
func (h *Health) Describe(p *page.Page) {
	snapshot, partitions := "none yet", "unpartitioned"
	if h.SnapshotID != nil {
		snapshot = *h.SnapshotID + ", committed " + h.SnapshotTime.Format(time.RFC3339)
	}
	if len(h.PartitionKeys) > 0 {
		partitions = fmt.Sprintf("%d, by %s", h.Partitions, strings.Join(h.PartitionKeys, ", "))
	}
	rows := "unknown rows"
	if h.Rows.IsKnown() {
		rows = text.Count(int64(h.Rows), "row")
	}
	facts := [][]any{
		{"Table", h.Table},
		{"Format", fmt.Sprintf("%s, version %d", h.Format, h.FormatVersion)},
		{"Location", h.Location},
		{"Snapshot", snapshot},
		{"Partitions", partitions},
		{"Data files", fmt.Sprintf("%d, holding %s in %s", h.Files, rows, text.Size(h.Bytes))},
		{"Delete files", h.DeleteFiles},
		{"Manifests", h.Manifests},
		{"Target size", text.Size(h.TargetFileSize)},
	}
	if h.SortedRuns.IsKnown() {
		facts = append(facts, []any{"Sorted runs", fmt.Sprintf("%d, in the bucket that has most", h.SortedRuns)})
	}
	p.Table(nil, facts)
	describeHistogram(p, h.Histogram, h.Files)
	if h.Due == nil {
		return
	}
	p.Line("")
	for _, due := range h.Due {
		p.Line("Due: %s: %s", due.Job, due.Reason)
	}
	for _, refused := range h.Refused {
		p.Line("Cannot %s: %s", refused.Job, refused.Reason)
	}
	if len(h.Due)+len(h.Refused) == 0 {
		p.Line("Nothing is due.")
	}
}

// describeHistogram prints the bins from the first that has a file to the last.
func describeHistogram(p *page.Page, bins []SizeBin, files int64) {
	const barWidth = 30
	first := slices.IndexFunc(bins, func(bin SizeBin) bool { return bin.Files > 0 })
	if first < 0 {
		return
	}
	var rows [][]any
	for i, left := first, files; left > 0; i++ {
		bin := bins[i]
		var label string
		if bin.Below != nil {
			label = "under " + text.Size(*bin.Below)
		} else {
			label = text.Size(*bins[i-1].Below) + " and over"
		}
		rows = append(rows, []any{label, bin.Files, text.Size(bin.Bytes), strings.Repeat("█", int((bin.Files*barWidth+files-1)/files))})
		left -= bin.Files
	}
	p.Line("")
	p.Table([]any{"file size", "files", "total", ""}, rows)
}
