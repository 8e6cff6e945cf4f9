package column

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/zeebo/xxh3"
)

// Digest sums up rows of one leaf. It depends on their order, and not on how they
// were cut into batches or pages, nor on whether a dictionary held them.
type Digest struct{ def, rep, values xxh3.Hasher }

// Sum is a finished digest.
type Sum [3]xxh3.Uint128

// markBatch is how many values are gathered to be hashed at once.
const markBatch = 512

// isOwnMark reports whether a leaf's values enter a digest as they are. Others
// enter as their hashes, which a dictionary needs to compute only once.
func (l *Leaf) isOwnMark() bool { return l.Width == 4 || l.Width == 8 || l.Physical == Boolean }

func (d *Digest) addLevels(c *Column, s Span) {
	// A hasher's Write never fails.
	if c.Leaf.MaxDef > 0 {
		_, _ = d.def.Write(arrow.GetBytes(c.Def[s.FirstLevel:s.EndLevel]))
	}
	if c.Leaf.MaxRep > 0 {
		_, _ = d.rep.Write(arrow.GetBytes(c.Rep[s.FirstLevel:s.EndLevel]))
	}
}

// Add takes in rows from..to.
func (d *Digest) Add(c *Column, from, to int) {
	s := c.Span(from, to)
	d.addLevels(c, s)
	if c.Leaf.isOwnMark() {
		_, _ = d.values.Write(c.Data[c.offset(s.FirstValue):c.offset(s.EndValue)])
		return
	}
	var marks [markBatch]uint64
	for first := s.FirstValue; first < s.EndValue; first += markBatch {
		part := marks[:min(markBatch, s.EndValue-first)]
		for i := range part {
			part[i] = xxh3.Hash(c.Value(first + i))
		}
		_, _ = d.values.Write(arrow.GetBytes(part))
	}
}

// AddIndexed takes in rows from..to of a column of indices into a dictionary.
func (d *Digest) AddIndexed(c *Column, from, to int, dictionary *Dictionary) {
	s := c.Span(from, to)
	d.addLevels(c, s)
	indices := c.Indices()[s.FirstValue:s.EndValue]
	switch dictionary.Leaf.Width {
	case 4:
		addMarks(d, indices, arrow.GetData[uint32](dictionary.Data))
	case 8:
		addMarks(d, indices, arrow.GetData[uint64](dictionary.Data))
	default:
		for i := len(dictionary.marks); i < dictionary.Rows; i++ {
			dictionary.marks = append(dictionary.marks, xxh3.Hash(dictionary.Value(i)))
		}
		addMarks(d, indices, dictionary.marks)
	}
}

func addMarks[T uint32 | uint64](d *Digest, indices []uint32, of []T) {
	var marks [markBatch]T
	for len(indices) > 0 {
		n := min(markBatch, len(indices))
		gather(marks[:n], indices[:n], of)
		_, _ = d.values.Write(arrow.GetBytes(marks[:n]))
		indices = indices[n:]
	}
}

// AddPage stands for rows that are known by their page's hash, and so keeps their
// place among the others.
func (d *Digest) AddPage(hash uint64) {
	mark := le.AppendUint64(nil, hash)
	_, _ = d.def.Write(mark)
	_, _ = d.values.Write(mark)
}

// Sum returns the digest of the rows so far.
func (d *Digest) Sum() Sum { return Sum{d.def.Sum128(), d.rep.Sum128(), d.values.Sum128()} }
