package scan

import (
	"time"

	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/table"
)

// Date is when a delete was made. The zero value stands for none.
type Date struct {
	Ms int64
	// IsBound says that the truth is unknown, and may be later.
	IsBound bool `json:",omitzero"`
}

// UnknownDate is that of a delete of which nothing is known.
var UnknownDate = Date{Ms: table.LongAgo.UnixMilli(), IsBound: true}

// Time is zero for the zero Date.
func (d Date) Time() time.Time {
	if d.Ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(d.Ms).UTC()
}

// Earlier returns the date of two deletes taken together.
func Earlier(a, b Date) Date {
	if a.Ms == 0 || b.Ms != 0 && b.Ms < a.Ms {
		return b
	}
	return a
}

// DateFinder finds the oldest Date among the deletes of a data file, without listing those.
type DateFinder struct {
	index  *DeleteIndex
	oldest map[*treeNode]Date
}

// NewDateFinder is for deletes that have been dated.
func (index *DeleteIndex) NewDateFinder() *DateFinder {
	return &DateFinder{index, map[*treeNode]Date{}}
}

// Oldest returns the dates of the deletes that name a file, and of the others that apply to it.
func (finder *DateFinder) Oldest(f *table.File) (own, shared Date) {
	named, hasVector := finder.index.ScopedTo(f)
	for _, d := range named {
		own = Earlier(own, d.Date)
	}
	for _, scope := range []string{GlobalScope, manifest.PartitionKey(f.Partition)} {
		for _, tree := range finder.index.byScope[scope] {
			if hasVector && !tree.example.IsEquality {
				continue
			}
			if q, possible := newDeleteQuery(f, tree.example); possible {
				shared = Earlier(shared, finder.within(tree.root, tree.ranksOf(q)))
			}
		}
	}
	return own, shared
}

func (finder *DateFinder) within(node *treeNode, wanted []rankRange) Date {
	switch some, all := node.meets(wanted); {
	case !some:
		return Date{}
	case !all:
		return Earlier(finder.within(node.children[0], wanted), finder.within(node.children[1], wanted))
	}
	oldest, isKnown := finder.oldest[node]
	if !isKnown {
		for _, p := range node.points {
			oldest = Earlier(oldest, p.Date)
		}
		finder.oldest[node] = oldest
	}
	return oldest
}
