// Package binpack plans as Apache Iceberg's BinPackRewriteFilePlanner does: it
// picks files that are too small, too large or full of deletes, and packs each
// unit's picks into groups. docs/reference/binpack.md has the rules and the options.
package binpack

import (
	"cmp"
	"fmt"
	"slices"

	"maintd/abi"
)

// Strategy returns the planner.
func Strategy() abi.Strategy {
	return abi.Strategy{
		Description: abi.Description{
			Name:    "binpack",
			Version: "1",
			Help:    "Rewrites files that are too small, too large or full of deletes, as Iceberg's bin-pack planner does.",
			Options: declaredOptions(),
			Columns: []abi.Column{abi.ColumnRows, abi.ColumnDeleteFiles, abi.ColumnDeletedRows},
		},
		Plan: plan,
	}
}

// bin is a group in the making.
type bin struct {
	files  []int
	bytes  int64
	unit   int
	reason string

	index, partitionIndex int
}

type planner struct {
	settings
	files *abi.Files

	candidates                []int // the files of every bin, in one allocation
	kept                      []bin
	wellSized, tooFew, capped []int
}

func plan(req *abi.PlanRequest) (*abi.Plan, error) {
	s, err := readSettings(req)
	if err != nil {
		return nil, err
	}
	p := planner{settings: s, files: &req.Files, candidates: make([]int, 0, req.Files.Len()), kept: make([]bin, 0, len(req.Units))}
	for i, unit := range req.Units {
		p.pack(i, unit)
	}
	result := &abi.Plan{
		TotalGroupCount:  len(p.kept),
		WriteMaxFileSize: s.writeMaxFileSize(),
		OutputSpecID:     &s.outputSpecID,
	}
	p.applyFileCap()
	p.number(req.Units)
	p.order()
	result.Groups = slices.Grow(result.Groups, len(p.kept))
	for _, b := range p.kept {
		result.Groups = append(result.Groups, abi.Group{
			Files:               b.files,
			Reason:              b.reason,
			ExpectedOutputFiles: int(s.expectedOutputFiles(b.bytes)),
			SplitSize:           s.splitSize(b.bytes),
			Index:               b.index,
			PartitionIndex:      b.partitionIndex,
		})
	}
	result.Skipped = p.skips()
	return result, nil
}

// pack fills one bin at a time in the order of the files, which is what Java's
// packer does with a lookback of one.
func (p *planner) pack(index int, unit abi.Unit) {
	open := bin{unit: index}
	closeBin := func() {
		if len(open.files) == 0 {
			return
		}
		open.reason = p.reasonToRewrite(open)
		if open.reason != "" {
			p.kept = append(p.kept, open)
		} else {
			p.tooFew = append(p.tooFew, open.files...)
		}
		open = bin{unit: index}
	}
	for file := unit.First; file < unit.First+unit.Count; file++ {
		if !p.isCandidate(file) {
			p.wellSized = append(p.wellSized, file)
			if unit.Kind != abi.Unordered {
				closeBin()
			}
			continue
		}
		size := p.files.Size[file]
		if size > p.maxGroupSize-open.bytes || int64(len(open.files)) >= p.maxGroupFiles {
			closeBin()
		}
		p.candidates = append(p.candidates, file)
		end := len(p.candidates)
		open.files = p.candidates[end-len(open.files)-1 : end : end]
		open.bytes += size
	}
	closeBin()
}

func (p *planner) isCandidate(file int) bool {
	size := p.files.Size[file]
	return p.rewriteAll || size < p.minSize || size > p.maxSize ||
		p.hasTooManyDeletes(file) || p.hasHighDeleteRatio(file) ||
		p.full && (size < p.targetSize || p.hasDeletes(file))
}

func (p *planner) hasDeletes(file int) bool {
	count, _ := p.files.DeleteFiles.At(file)
	return count > 0
}

func (p *planner) hasTooManyDeletes(file int) bool {
	count, _ := p.files.DeleteFiles.At(file)
	return count >= p.deleteFileThreshold
}

func (p *planner) hasHighDeleteRatio(file int) bool {
	deleted, _ := p.files.DeletedRows.At(file)
	rows, _ := p.files.Rows.At(file)
	return deleted > 0 && rows > 0 && float64(min(deleted, rows))/float64(rows) >= p.deleteRatioThreshold
}

// reasonToRewrite returns "" for a bin that is not worth a rewrite.
func (p *planner) reasonToRewrite(b bin) string {
	n := int64(len(b.files))
	switch {
	case p.rewriteAll:
		return optRewriteAll + " is set"
	case p.full && p.expectedOutputFiles(b.bytes) < n:
		return "full compaction: the files merge into fewer"
	case p.full && slices.ContainsFunc(b.files, p.hasDeletes):
		return "full compaction: a file has deletes"
	case p.full && !slices.ContainsFunc(b.files, func(file int) bool { return p.files.Size[file] > p.maxSize }):
		// Files near the target are candidates here, so count and size alone prove no gain.
		return ""
	case n > 1 && n >= p.minInputFiles:
		return "the number of files reaches " + optMinInputFiles
	case n > 1 && b.bytes > p.targetSize:
		return "together the files exceed " + optTargetSize
	case b.bytes > p.maxSize:
		return "the file exceeds " + optMaxSize
	case slices.ContainsFunc(b.files, p.hasTooManyDeletes):
		return "a file's delete files reach " + optDeleteFileThreshold
	case slices.ContainsFunc(b.files, p.hasHighDeleteRatio):
		return "a file's deleted rows reach " + optDeleteRatioThreshold
	}
	return ""
}

// applyFileCap keeps the first files up to the cap. As in Java, a group that it
// cuts short is not judged again.
func (p *planner) applyFileCap() {
	room, groups := p.maxFiles, 0
	for i := range p.kept {
		b := &p.kept[i]
		take := min(room, int64(len(b.files)))
		for _, file := range b.files[take:] {
			b.bytes -= p.files.Size[file]
			p.capped = append(p.capped, file)
		}
		b.files = b.files[:take]
		room -= take
		if take > 0 {
			groups++
		}
	}
	p.kept = p.kept[:groups]
}

func (p *planner) number(units []abi.Unit) {
	inPartition := make(map[string]int, len(p.kept))
	for i := range p.kept {
		b := &p.kept[i]
		partition := units[b.unit].PartitionKey()
		b.index, b.partitionIndex = i+1, inPartition[partition]+1
		inPartition[partition] = b.partitionIndex
	}
}

func (p *planner) order() {
	if weight := jobOrders[p.jobOrder]; weight != nil {
		slices.SortFunc(p.kept, func(a, b bin) int {
			return cmp.Or(cmp.Compare(weight(a), weight(b)), cmp.Compare(a.index, b.index))
		})
	}
}

// jobOrders weighs a group for each job order; the lightest goes first.
var jobOrders = map[string]func(bin) int64{
	"none":       nil,
	"bytes-asc":  func(b bin) int64 { return b.bytes },
	"bytes-desc": func(b bin) int64 { return -b.bytes },
	"files-asc":  func(b bin) int64 { return int64(len(b.files)) },
	"files-desc": func(b bin) int64 { return -int64(len(b.files)) },
}

func (p *planner) skips() []abi.Skip {
	smallest := p.minSize
	tooFew := fmt.Sprintf("too little to merge: fewer than %d files (%s) that together do not exceed %s",
		max(2, p.minInputFiles), optMinInputFiles, formatSize(p.targetSize))
	if p.full {
		smallest, tooFew = p.targetSize, "merging them would not leave fewer files"
	}
	return slices.DeleteFunc([]abi.Skip{
		{Code: "well_sized", Files: p.wellSized, Reason: fmt.Sprintf(
			"already between %s and %s, and under the delete thresholds", formatSize(smallest), formatSize(p.maxSize))},
		{Code: "too_few_files", Files: p.tooFew, Reason: tooFew},
		{Code: "file_cap", Files: p.capped, Reason: fmt.Sprintf("beyond the first %d files (%s)", p.maxFiles, optMaxFiles)},
	}, func(s abi.Skip) bool { return len(s.Files) == 0 })
}
