package formattable

import (
	"context"

	"maintd/host/internal/base/page"
	"maintd/host/internal/base/text"
	"maintd/host/internal/job"
)

// SplitsJob defines splits.
var SplitsJob = job.Define(job.Definition{Name: "splits", Kind: job.Local, Summary: "Show how an engine would divide the reading of a format table"}, Splits)

// SplitsOptions say how fast to list.
type SplitsOptions struct {
	Parallelism int `option:"format-table.scan.list-parallelism" flag:"list-parallelism" rule:"-" property:"true" default:"64" max:"1000" help:"partitions to list at a time"`
}

// SplitList is how an engine would read a format table.
type SplitList struct {
	job.ReadOnly
	Table  string        `json:"table"`
	Splits []ListedSplit `json:"splits"`
	// Missing are the registered partitions that have no directory.
	Missing []map[string]*string `json:"missing"`
}

// ListedSplit is what one task reads.
type ListedSplit struct {
	Partition map[string]*string `json:"partition"`
	Files     []string           `json:"files"`
	Bytes     int64              `json:"bytes"`
	// Ranges has an element for each file, if only a part of any is read.
	Ranges []SplitRange `json:"ranges,omitempty"`
}

// SplitRange is the part of a file that a split reads.
type SplitRange struct {
	Offset int64 `json:"offset"`
	Length int64 `json:"length"`
}

// Splits plans the reading of a format table.
func Splits(ctx context.Context, run *job.Run, options SplitsOptions) (*SplitList, error) {
	target := run.Target
	t, err := Open(target.Table, "splits")
	if err != nil {
		return nil, err
	}
	splits, missing, err := t.Splits(ctx, options.Parallelism)
	if err != nil {
		return nil, err
	}
	list := &SplitList{Table: target.Name, Splits: make([]ListedSplit, len(splits)), Missing: []map[string]*string{}}
	for _, p := range missing {
		run.Log.Warn("a registered partition has no directory, and reads as empty; `maintd repair --mode sync` drops it", "table", target.Name, "directory", p.Directory)
		list.Missing = append(list.Missing, t.Values(p.Spec))
	}
	for i, from := range splits {
		split, cut := ListedSplit{Partition: t.Values(from.Partition.Spec)}, false
		for _, part := range from.Ranges {
			split.Files, split.Ranges = append(split.Files, part.Location), append(split.Ranges, SplitRange{part.Offset, part.Length})
			split.Bytes, cut = split.Bytes+part.Length, cut || part.Length != part.Size
		}
		if !cut {
			split.Ranges = nil
		}
		list.Splits[i] = split
	}
	return list, nil
}

// Describe implements job.Result.
func (list *SplitList) Describe(p *page.Page) {
	p.Line("%s: %s", list.Table, text.Count(len(list.Splits), "split"))
	if len(list.Splits) == 0 {
		return
	}
	header, rows := []any{"partition", "files", "size", "first file"}, make([][]any, len(list.Splits))
	for i, split := range list.Splits {
		rows[i] = []any{partitionLabel(split.Partition), len(split.Files), text.Size(split.Bytes), split.Files[0]}
	}
	page.AlignRight(header, rows, 2)
	p.Line("")
	p.Table(header, rows)
}
