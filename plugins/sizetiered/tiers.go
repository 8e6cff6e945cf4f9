package sizetiered

import (
	"cmp"
	"slices"

	"maintd/abi"
)

// planAppended merges a unit's small files. In an ordered unit, a file that is
// left alone parts those before it from those after.
func (p *planner) planAppended(unit abi.Unit) {
	var stretch []int
	for file := unit.First; file < unit.First+unit.Count; file++ {
		size := p.files.Size[file]
		deletes, _ := p.files.DeleteFiles.At(file)
		if p.rewriteAll || size < p.smallSize || p.full && (size < p.targetSize || deletes > 0) {
			stretch = append(stretch, file)
			continue
		}
		if unit.Kind == abi.Ordered {
			p.mergeSimilar(stretch)
			stretch = nil
		}
		p.leave(&p.wellSized, file)
	}
	if unit.Kind == abi.Unordered && !p.full && !p.rewriteAll {
		slices.SortStableFunc(stretch, p.bySize)
	}
	p.mergeSimilar(stretch)
}

// mergeSimilar groups files of which none outweighs the others together. So
// each rewrite at least doubles the size of the file that a row is in.
func (p *planner) mergeSimilar(files []int) {
	if len(files) == 0 {
		return
	}
	var total int64
	for _, file := range files {
		total += p.files.Size[file]
	}
	largest := slices.MaxFunc(files, p.bySize)
	switch deletes, _ := p.files.DeleteFiles.At(largest); {
	case p.rewriteAll:
		p.addGroup(files, 0, optRewriteAll+" is set")
	case p.full && (len(files) > 1 || deletes > 0):
		p.addGroup(files, 0, "full compaction")
	case p.files.Size[largest] >= p.mergeBelow && p.files.Size[largest] > total-p.files.Size[largest]:
		at := slices.Index(files, largest)
		p.mergeSimilar(files[:at:at])
		p.leave(&p.noPeers, largest)
		p.mergeSimilar(files[at+1:])
	case int64(len(files)) >= p.minInputFiles:
		p.addGroup(files, 0, "the files of similar size reach "+optMinInputFiles)
	case total >= p.targetSize:
		p.addGroup(files, 0, "together the files of similar size fill "+optTargetSize)
	default:
		p.leave(&p.noPeers, files...)
	}
}

// leave skips files that need no merge, unless their deletes call for a rewrite.
func (p *planner) leave(skipped *[]int, files ...int) {
	for _, file := range files {
		deleted, _ := p.files.DeletedRows.At(file)
		if rows, _ := p.files.Rows.At(file); deleted > 0 && float64(deleted) >= p.deleteRatio*float64(rows) {
			p.addGroup([]int{file}, 0, "the file's deleted rows reach "+optDeleteRatio)
		} else {
			*skipped = append(*skipped, file)
		}
	}
}

func (p *planner) bySize(a, b int) int { return cmp.Compare(p.files.Size[a], p.files.Size[b]) }
