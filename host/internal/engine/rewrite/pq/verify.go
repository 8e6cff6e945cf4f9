package pq

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"maintd/host/internal/engine/rewrite/column"
)

// Proof is what a written file's pages are held to: each must have the bytes that
// were written, and those that were not copied must decode to the values given.
type Proof [][]chunkProof // by row group and leaf

type chunkProof struct {
	pages   []pageProof // the dictionary first
	values  column.Sum
	adopted prefixProof
}

type pageProof struct {
	hash   uint64
	copied bool
}

func hashPage(header, body []byte) uint64 { return xxh3.Hash(header) ^ xxh3.Hash(body) }

// prefixProof is of an input's dictionary, to which copied pages refer. The output's
// must begin with it.
type prefixProof struct {
	size int
	hash uint64
}

var errDiffers = errors.New("it differs")

func (w *chunkWriter) proof() chunkProof {
	proof := chunkProof{values: w.digest.Sum(), adopted: w.adopted, pages: make([]pageProof, 0, len(w.pages)+1)}
	if w.indexedPages > 0 {
		proof.pages = append(proof.pages, w.dictionaryPage.pageProof)
	}
	for _, page := range w.pages {
		proof.pages = append(proof.pages, page.pageProof)
	}
	return proof
}

// Verify reads all of a file's pages, and holds them to a proof.
func (r *Reader) Verify(ctx context.Context, f *File, proof Proof) error {
	leaves := f.Layout.Leaves
	if len(f.groups) != len(proof) || slices.ContainsFunc(proof, func(chunks []chunkProof) bool { return len(chunks) != len(leaves) }) {
		return errors.New("its row groups or columns are not those that were written")
	}
	lanes := r.lanesFor(len(leaves))
	for n, group := range f.groups {
		chunks, err := f.chunks(group)
		if err != nil {
			return err
		}
		err = r.inWaves(ctx, f, chunks, leaves, r.limits.RangeBytes, func(set *chunkSet, first, end int) error {
			return heaviestFirst(r.resources, first, end, func(i int) int64 { return chunks[i].plain }, func(i int) error {
				l, leaf := lanes[i], leaves[i]
				set.start(&l.cursor, leaf)
				l.readAt = f.readerAt(ctx)
				err := l.verify(ctx, group.Int(3), &proof[n][leaf.Index])
				if errors.Is(err, errDiffers) {
					return fmt.Errorf("column %s differs from what was read", leaf.Name())
				}
				return inColumn(leaf, err)
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// inWaves fetches a row group as runs of columns of about so many bytes, which is
// for work that takes each column from its start to its end.
func (r *Reader) inWaves(ctx context.Context, f *File, chunks []chunk, leaves []*column.Leaf, bytes int64, work func(set *chunkSet, first, end int) error) error {
	plain := 1.0
	for i := range chunks {
		plain += float64(chunks[i].plain)
	}
	for first, end := 0, 0; first < len(leaves); first = end {
		for size := int64(0); end < len(leaves); end++ {
			if leaf := leaves[end]; leaf != nil {
				size += chunks[leaf.Index].end - chunks[leaf.Index].start
				if size > bytes && end > first {
					break
				}
			}
		}
		set, err := r.fetch(ctx, f, chunks, leaves[first:end])
		if err != nil {
			return err
		}
		// Every lane keeps its buffers, so each has the share that it would have beside all others.
		set.count, set.plain = len(leaves), plain
		if err := work(&set, first, end); err != nil {
			return err
		}
	}
	return nil
}

func (l *lane) verify(ctx context.Context, rows int64, proof *chunkProof) error {
	var digest column.Digest
	var current pageProof
	pages, same := proof.pages, true
	l.seen = func(p *page) {
		same = same && len(pages) > 0 && pages[0].hash == p.hash()
		if same {
			current, pages = pages[0], pages[1:]
		}
	}
	defer func() {
		l.seen = nil
		l.dropOutsize()
	}()
	skipped := false
	for l.more() {
		if err := errors.Join(ctx.Err(), l.turn()); err != nil {
			return err
		}
		switch {
		case !same:
			return errDiffers
		case current.copied:
			digest.AddPage(current.hash)
			rows, l.left, skipped = rows-int64(l.left), 0, true
			continue
		}
		if err := l.decode(l.ahead, l.step*4, true); err != nil {
			return err
		}
		rows -= int64(l.ahead.Rows)
		if l.ahead.Leaf == &l.indexLeaf {
			digest.AddIndexed(l.ahead, 0, l.ahead.Rows, &l.dictionary)
		} else {
			digest.Add(l.ahead, 0, l.ahead.Rows)
		}
	}
	entries := l.dictionary.Data[:min(len(l.dictionary.Data), proof.adopted.size)]
	// The rows in a copied page of lists were counted when it was read.
	if !same || len(pages) > 0 || digest.Sum() != proof.values || rows != 0 && (!skipped || l.leaf.MaxRep == 0) ||
		proof.adopted.size > 0 && xxh3.Hash(entries) != proof.adopted.hash {
		return errDiffers
	}
	return nil
}

// dropOutsize frees the memory of outsize values that have been handed on.
func (l *lane) dropOutsize() {
	l.ahead.DropOutsize()
	l.rows.DropOutsize()
	l.mover.kept.DropOutsize()
}

// decode replaces a column by the current page's next rows, as indices if that is
// wanted and the page has them.
func (c *cursor) decode(to *column.Column, rows int, asIndices bool) error {
	if asIndices && c.page.isIndexed() {
		to.Reset(&c.indexLeaf)
	} else {
		to.Reset(c.leaf)
	}
	return c.fill(to, rows, true)
}
