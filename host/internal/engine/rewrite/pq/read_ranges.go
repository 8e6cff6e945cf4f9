package pq

import "context"

// heldRange keeps a part of a file in memory. Reading on through the file fetches
// no byte twice, and from a remote store the next block while this one is in use.
type heldRange struct {
	resources Resources
	start     int64
	buffer    buffer

	ahead   buffer     // the bytes that follow
	arrival chan error // of those; nil if none are on their way
}

// get returns a range, which is valid until the next call. If block is not zero, at
// least so much is read, because what follows up to stop will be wanted too.
func (h *heldRange) get(ctx context.Context, file Bytes, start, end, block, stop int64) ([]byte, error) {
	if file.Whole != nil {
		return file.Whole[start:end], nil
	}
	heldEnd := h.start + int64(len(h.buffer.data))
	if start >= h.start && end <= heldEnd {
		return h.buffer.data[start-h.start : end-h.start], nil
	}
	var kept, arrived []byte
	if ok := h.wait(); start >= h.start && start <= heldEnd {
		kept = h.buffer.data[start-h.start:]
		if ok {
			arrived = h.ahead.data
		}
	}
	size := max(end-start, int64(len(kept)+len(arrived)))
	if size > int64(len(kept)+len(arrived)) {
		size = max(size, min(block, stop-start))
	}
	if err := h.buffer.resize(h.resources, size); err != nil {
		return nil, err
	}
	h.start = start
	have := copy(h.buffer.data, kept)
	have += copy(h.buffer.data[have:], arrived)
	if int64(have) < size {
		if err := file.ReadAt(ctx, h.buffer.data[have:], start+int64(have)); err != nil {
			h.forget()
			return nil, err
		}
	}
	if next := start + size; file.Remote && block > 0 && next < stop {
		if err := h.ahead.resize(h.resources, min(block, stop-next)); err != nil {
			return nil, err
		}
		arrival, into := make(chan error, 1), h.ahead.data
		h.arrival = arrival
		go func() { arrival <- file.ReadAt(ctx, into, next) }()
	}
	return h.buffer.data[:end-start], nil
}

// wait reports whether the bytes ahead arrived. If not, they are read again when
// they are wanted, and that failure is the one to tell.
func (h *heldRange) wait() bool {
	arrival := h.arrival
	h.arrival = nil
	return arrival != nil && <-arrival == nil
}

func (h *heldRange) forget() {
	h.wait()
	h.buffer.data = h.buffer.data[:0]
}

func (h *heldRange) release() {
	h.forget()
	h.buffer.release(h.resources)
	h.ahead.release(h.resources)
}
