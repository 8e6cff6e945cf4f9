package pq

import (
	"context"
	"slices"

	"github.com/cespare/xxhash/v2"

	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/thrift"
)

const (
	// bloomHeaderBytes is more than a filter's header takes, and less than the smallest filter with its header.
	bloomHeaderBytes = 32
	// localRequestBytes is how much of a column takes as long to read and decode as a further
	// read from local disk. For an object store that is maxGapBytes.
	localRequestBytes = 256
)

// BloomHash returns the hash under which a bloom filter knows a stored value.
func BloomHash(value []byte) uint64 { return xxhash.Sum64(value) }

// Bloom is the blocks of a chunk's split-block bloom filter that some hashes fall in.
type Bloom struct {
	bitset span
	whole  []byte // the file, if it is in memory
	parts  *heldSpans
}

// HasBloom reports whether a leaf has a bloom filter that can be relied on. That takes a known
// writer, and a type in which equal values have equal bytes: the same as for bounds.
func (s *GroupSummary) HasBloom(leaf *column.Leaf) bool {
	file, start := s.reader.file, s.chunks[leaf.Index].metadata.Int(14)
	return start > 0 && start <= file.dataEnd-bloomHeaderBytes &&
		leaf.Physical != column.Boolean && file.hasSoundBounds(asTopLevel(leaf))
}

// Bloom fetches what a leaf's filter says of some hashes, and is valid until the next call. It returns
// nil if the filter is unusable, or would cost more than reading so many bytes of a column.
// Iceberg gives every chunk a filter of 1 MiB by default, so it is rarely worth fetching whole.
func (s *GroupSummary) Bloom(ctx context.Context, leaf *column.Leaf, hashes []uint64, worth int64) (_ *Bloom, cost int64, err error) {
	r, request := s.reader, s.reader.file.requestBytes()
	if !s.HasBloom(leaf) || 2*request > worth {
		return nil, 0, nil
	}
	metadata := s.chunks[leaf.Index].metadata
	bloom := &Bloom{whole: r.file.bytes.Whole, parts: &r.shared}
	if bloom.bitset, err = r.findBitset(ctx, bloom, metadata); err != nil || bloom.bitset.size() == 0 {
		return nil, request, inColumn(leaf, err)
	}
	known := hashesOfBounds(metadata.Struct(12))
	if bloom.whole == nil {
		list := bloom.blocksOf(slices.Concat(hashes, known), request, r.file.bytes.Remote)
		cost = list.bytes + request*int64(1+len(list.spans))
		if cost > worth || list.bytes > max(r.limits.RangeBytes, maxBloomBytes) {
			return nil, request, nil
		}
		if err := r.shared.fetch(ctx, r.resources, r.file.bytes, list); err != nil {
			return nil, cost, inColumn(leaf, err)
		}
	}
	// A filter has no checksum. One that denies the chunk's own bounds is damaged, or hashed otherwise.
	if slices.ContainsFunc(known, bloom.Lacks) {
		return nil, cost, nil
	}
	return bloom, cost, nil
}

func (f *File) requestBytes() int64 {
	switch {
	case f.bytes.Whole != nil:
		return 0
	case f.bytes.Remote:
		return maxGapBytes
	default:
		return localRequestBytes
	}
}

// findBitset reads a filter's header. The span is empty unless the filter is of the one known kind.
func (r *Reader) findBitset(ctx context.Context, bloom *Bloom, metadata thrift.Struct) (span, error) {
	at := span{metadata.Int(14), metadata.Int(14) + bloomHeaderBytes}
	if bloom.whole == nil {
		if err := r.shared.fetch(ctx, r.resources, r.file.bytes, spanList{spans: []span{at}, bytes: at.size()}); err != nil {
			return span{}, err
		}
	}
	header, length, err := thrift.Parse(bloom.bytesAt(at))
	start, size := at.start+int64(length), header.Int(1)
	isKnown := err == nil && header.Struct(2).Member() == 1 && header.Struct(3).Member() == 1 && header.Struct(4).Member() == 1
	fits := size > 0 && size%bloomBlockBytes == 0 && size <= min(r.file.dataEnd-start, 1<<31)
	agrees := !metadata.Has(15) || metadata.Int(15) == int64(length)+size
	if !isKnown || !fits || !agrees {
		return span{}, nil
	}
	return span{start, start + size}, nil
}

// hashesOfBounds returns those of a chunk's least and greatest value, unless they are marked as inexact.
func hashesOfBounds(statistics thrift.Struct) (hashes []uint64) {
	for _, field := range []struct{ bound, isExact int16 }{{5, 7}, {6, 8}} {
		if statistics.Has(field.bound) && (!statistics.Has(field.isExact) || statistics.Bool(field.isExact)) {
			hashes = append(hashes, BloomHash(statistics.Bytes(field.bound)))
		}
	}
	return hashes
}

func (b *Bloom) blockOf(hash uint64) span {
	start := b.bitset.start + bloomBlockBytes*int64((hash>>32)*uint64(b.bitset.size()/bloomBlockBytes)>>32)
	return span{start, start + bloomBlockBytes}
}

// blocksOf lists the requests for some hashes, which it sorts. Blocks less than a gap apart share one.
func (b *Bloom) blocksOf(hashes []uint64, gap int64, isRemote bool) (list spanList) {
	slices.Sort(hashes) // which is the order of their blocks
	for _, hash := range hashes {
		block := b.blockOf(hash)
		if last := len(list.spans) - 1; last >= 0 && block.start-list.spans[last].end <= gap {
			list.spans[last].end = block.end
		} else {
			list.spans = append(list.spans, block)
		}
	}
	if isRemote && len(list.spans) > maxSpanRequests {
		list.spans = []span{{list.spans[0].start, list.spans[len(list.spans)-1].end}}
	}
	for _, s := range list.spans {
		list.bytes += s.size()
	}
	return list
}

func (b *Bloom) bytesAt(at span) []byte {
	if b.whole != nil {
		return b.whole[at.start:at.end]
	}
	return b.parts.get(at)
}

// Lacks reports whether no value of the chunk has a hash, which must be one of those that were asked for.
func (b *Bloom) Lacks(hash uint64) bool {
	block := b.bytesAt(b.blockOf(hash))
	for i, salt := range bloomSalts {
		if le.Uint32(block[4*i:])&(1<<(uint32(hash)*salt>>27)) == 0 {
			return true
		}
	}
	return false
}
