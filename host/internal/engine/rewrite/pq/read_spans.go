package pq

import (
	"context"
	"sort"

	"maintd/host/internal/base/parallel"
)

const (
	// maxGapBytes is how much that nobody wants is fetched to save a request.
	maxGapBytes = 8 << 10
	// maxLocalSpanBytes is how much of some small pages is read from local disk at once.
	maxLocalSpanBytes = 128 << 10
	// maxSpanRequests is how many requests for one list of spans are under way at once.
	maxSpanRequests = 16
)

// span is a range of a file's bytes.
type span struct{ start, end int64 }

func (s span) size() int64 { return s.end - s.start }

// spanList is ascending spans, each worth a request.
type spanList struct {
	spans []span
	bytes int64
}

// joins reports whether a span is near the last one.
func (l *spanList) joins(s span) bool {
	return len(l.spans) > 0 && s.start-l.spans[len(l.spans)-1].end <= maxGapBytes
}

// add takes a span that starts no earlier than the last, and joins the two if they are near.
func (l *spanList) add(s span) {
	if l.joins(s) {
		last := &l.spans[len(l.spans)-1]
		l.bytes += max(s.end-last.end, 0)
		last.end = max(last.end, s.end)
		return
	}
	l.spans = append(l.spans, s)
	l.bytes += s.size()
}

// heldSpans keeps scattered parts of a file in memory.
type heldSpans struct {
	parts  []heldPart
	buffer buffer
}

type heldPart struct {
	span
	data []byte
}

// fetch replaces what is held.
func (h *heldSpans) fetch(ctx context.Context, resources Resources, file Bytes, list spanList) error {
	h.forget()
	if err := h.buffer.resize(resources, list.bytes); err != nil {
		return err
	}
	parts, room := h.parts, h.buffer.data
	for _, s := range list.spans {
		parts = append(parts, heldPart{s, room[:s.size()]})
		room = room[s.size():]
	}
	read := func(ctx context.Context, part heldPart) error { return file.ReadAt(ctx, part.data, part.start) }
	var err error
	if len(parts) == 1 {
		err = read(ctx, parts[0])
	} else {
		err = parallel.Each(ctx, maxSpanRequests, parts, read)
	}
	if err == nil {
		h.parts = parts
	}
	return err
}

// get returns nil unless all of a span is held.
func (h *heldSpans) get(s span) []byte {
	i := sort.Search(len(h.parts), func(i int) bool { return h.parts[i].end >= s.end })
	if i == len(h.parts) || h.parts[i].start > s.start {
		return nil
	}
	part := h.parts[i]
	return part.data[s.start-part.start : s.end-part.start]
}

func (h *heldSpans) forget() {
	clear(h.parts)
	h.parts = h.parts[:0]
}
