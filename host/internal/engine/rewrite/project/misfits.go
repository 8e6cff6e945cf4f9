package project

import (
	"encoding/binary"
	"slices"

	"maintd/host/internal/engine/rewrite/column"
)

// A misfit is a row that cannot be given in the table's types: it has a null in a required field,
// or a value that has no cast. Users delete or overwrite such rows before they change a type, and
// readers never look at them again. So a misfit that will be dropped must not fail its file.

// Deferral leaves it to the consumer to refuse the misfits that it does not drop.
type Deferral struct {
	// Marker is the id of an optional, top-level int64 column. It gets the position of each
	// misfit, and is null for other rows. Nothing is deferred unless that column is read.
	Marker int
	// Except are top-level columns whose values the consumer needs, even to drop a row.
	Except []int
}

type deferralPlan struct {
	marker column.Column
	// except is set, by leaf, for the columns of Deferral.Except.
	except []bool
	// misfits has the rows of the batch that is being made.
	misfits map[int]bool
}

func (p *Projection) planDeferral(table *column.Layout, deferral *Deferral) {
	if deferral == nil || table.Scalar(deferral.Marker) == nil {
		return
	}
	p.deferral = &deferralPlan{
		marker: column.Column{Leaf: table.Scalar(deferral.Marker)},
		except: make([]bool, len(table.Leaves)), misfits: map[int]bool{},
	}
	for _, node := range table.Root.Children {
		if slices.Contains(deferral.Except, node.ID) {
			for _, leaf := range node.Leaves() {
				p.deferral.except[leaf.Index] = true
			}
		}
	}
}

// IgnoreMisfits names the rows that the caller drops. Several goroutines may call isDeleted at once.
func (p *Projection) IgnoreMisfits(isDeleted func(position int64) bool) { p.isDeleted = isDeleted }

// makeAroundMisfits is for rows that could not be made together. It makes them one by one, with
// a stand-in for each misfit, and fails at the first misfit that counts.
func (p *Projection) makeAroundMisfits(leaf int, sources []*column.Column, rows int, position int64,
) (*column.Column, error) {
	plan := &p.leaves[leaf]
	out := &column.Column{Leaf: plan.out.Leaf}
	standIn := make([]byte, out.Leaf.Width)
	oneRow := make([]*column.Column, len(sources))
	for i, source := range sources {
		if source != nil {
			oneRow[i] = &column.Column{Leaf: source.Leaf}
		}
	}
	for row := range rows {
		for i, source := range sources {
			if source != nil {
				oneRow[i].Reset(source.Leaf)
				oneRow[i].AppendRows(source, row, row+1)
			}
		}
		made, err := plan.make(oneRow, 1)
		switch {
		case err == nil:
			out.AppendRows(made, 0, 1)
		case p.isDeleted != nil && p.isDeleted(position+int64(row)):
			out.AppendScalar(standIn)
		case p.deferral != nil && p.applied != nil && !p.deferral.except[leaf]:
			p.deferral.misfits[row] = true
			out.AppendScalar(standIn)
		default:
			return nil, err
		}
	}
	return out, nil
}

// markMisfits completes a batch that starts at a position.
func (p *Projection) markMisfits(position int64) {
	if p.deferral == nil || len(p.deferral.misfits) == 0 {
		return
	}
	marker := &p.deferral.marker
	marker.Reset(marker.Leaf)
	for row := range p.batch.Rows {
		switch {
		case !p.deferral.misfits[row]:
			marker.AppendNull()
		case p.scattered != nil:
			marker.AppendScalar(binary.LittleEndian.AppendUint64(nil, uint64(p.scattered[row])))
		default:
			marker.AppendScalar(binary.LittleEndian.AppendUint64(nil, uint64(position+int64(row))))
		}
	}
	p.batch.Columns[marker.Leaf.Index] = marker
	clear(p.deferral.misfits)
}
