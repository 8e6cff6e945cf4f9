package keyed

// copiesInUse is how many times over an aggregate that outgrows its inputs holds
// them: as the result, the one before it, what it is made from, and in the output.
const copiesInUse = 4

// unionBytes is what it takes to unite sets of this stored size. Beside the copies,
// that is an index of a bitmap's containers, or a sketch's unpacked registers.
func unionBytes(stored int64) int64 { return copiesInUse*stored + min(20*stored, 32<<20) }

// aggregateMemory charges what a folder's aggregators need, on top of its output.
type aggregateMemory struct {
	out   *output
	bytes int64
}

// reserve is called before a step that needs so much. Buffers are kept from key to
// key, so the largest step counts.
func (a *aggregator) reserve(bytes int64) error {
	if bytes <= a.reserved {
		return nil
	}
	a.memory.bytes += bytes - a.reserved
	a.reserved = bytes
	out := a.memory.out
	return out.held.Raise(max(3*out.limit, out.batch.Footprint()) + a.memory.bytes)
}

// growth returns the size of a result that may be larger than any one version.
func (a *aggregator) growth(result cell) int64 {
	switch {
	case a.collection != nil:
		bytes, _ := a.collection.measure(result)
		return bytes
	case a.Function == listAgg || a.union != nil:
		return int64(len(result.value))
	default:
		return 0
	}
}
