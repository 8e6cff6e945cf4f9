package column

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func randomBatch(r *rand.Rand, leaves []*Leaf, rows int) *Batch {
	b := NewBatch(leaves)
	b.Rows = rows
	for _, c := range b.Columns {
		hasNulls := c.Leaf.MaxDef > 0 && r.IntN(4) == 0
		for range rows {
			value := make([]byte, c.Leaf.Width)
			if len(value) == 0 {
				value = make([]byte, r.IntN(40))
			}
			for i := range value {
				value[i] = byte(r.Uint32())
			}
			if hasNulls && r.IntN(3) == 0 {
				c.AppendLevel(int16(r.IntN(int(c.Leaf.MaxDef))), 0)
			} else {
				c.AppendScalar(value)
			}
		}
	}
	return b
}

func flatLeaves() (leaves []*Leaf) {
	for _, width := range []int{0, 1, 4, 8, 12} {
		for maxDef := range int16(3) {
			leaves = append(leaves, &Leaf{Width: width, MaxDef: maxDef})
		}
	}
	return leaves
}

func randomRefs(r *rand.Rand, sources []*Batch, n int) []Ref {
	refs := make([]Ref, n)
	for i := range refs {
		source := r.IntN(len(sources))
		refs[i] = Ref{int32(source), int32(r.IntN(sources[source].Rows))}
	}
	return refs
}

func TestGatheringEqualsCopyingRowByRow(t *testing.T) {
	r, leaves := rand.New(rand.NewPCG(1, 2)), flatLeaves()
	for _, count := range []int{1, 2, 3, 5, fewSources, fewSources + 1} {
		var sources []*Batch
		for range count {
			sources = append(sources, randomBatch(r, leaves, 1+r.IntN(50)))
		}
		got, want := NewBatch(leaves), NewBatch(leaves)
		for _, n := range []int{0, 700, 1, fewSources, 300} {
			refs := randomRefs(r, sources, n)
			got.Gather(sources, refs)
			for _, ref := range refs {
				want.AppendRows(sources[ref.Batch], int(ref.Row), int(ref.Row)+1)
			}
		}
		for i, c := range got.Columns {
			w := want.Columns[i]
			if c.Rows != w.Rows || got.Rows != want.Rows || !slices.Equal(c.Def, w.Def) || !bytes.Equal(c.Data, w.Data) || !slices.Equal(c.ends, w.ends) {
				t.Errorf("from %d sources, values of %d bytes at depth %d differ", count, c.Leaf.Width, c.Leaf.MaxDef)
			}
		}
	}
}

func TestGatheringIntoAUsedBatchAllocatesNothing(t *testing.T) {
	r, leaves := rand.New(rand.NewPCG(1, 2)), flatLeaves()
	sources := []*Batch{randomBatch(r, leaves, 500), randomBatch(r, leaves, 500)}
	refs, out := randomRefs(r, sources, 1000), NewBatch(leaves)
	if allocations := testing.AllocsPerRun(3, func() { out.Reset(); out.Gather(sources, refs) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
