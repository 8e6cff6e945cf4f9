package job

import (
	"context"

	"maintd/host/internal/formattable"
)

// SplitList is how an engine would read a format table.
type SplitList struct {
	Table  string  `json:"table"`
	Splits []Split `json:"splits"`
	// Missing are the registered partitions that have no directory.
	Missing []map[string]*string `json:"missing"`
}

// Split is what one task reads.
type Split struct {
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

// Splits plans the reading of a format table. A parallelism of zero is the table's own.
func (r *Runner) Splits(ctx context.Context, target Target, parallelism int) (*SplitList, error) {
	t, err := formattable.Open(target.Table, "splits")
	if err != nil {
		return nil, err
	}
	if parallelism, err = parallelismOn(t, parallelism, OptionListParallelism, defaultListParallelism); err != nil {
		return nil, err
	}
	splits, missing, err := t.Splits(ctx, parallelism)
	if err != nil {
		return nil, err
	}
	list := &SplitList{Table: target.Name, Splits: make([]Split, len(splits)), Missing: []map[string]*string{}}
	for _, p := range missing {
		r.Log.Warn("a registered partition has no directory, and reads as empty; `maintd repair --mode sync` drops it", "table", target.Name, "directory", p.Directory)
		list.Missing = append(list.Missing, t.Values(p.Spec))
	}
	for i, from := range splits {
		split, cut := Split{Partition: t.Values(from.Partition.Spec)}, false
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
