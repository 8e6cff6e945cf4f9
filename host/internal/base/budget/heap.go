package budget

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
)

const (
	heapSlack = 32 << 20
	// growthPercent is low because most of a rewrite's heap is bytes, which cost next to nothing to collect.
	growthPercent = 40
)

// Heap makes the collector keep garbage within the budget too, while any job reads data.
// Left alone, it lets the heap grow to twice what is live. The collector's settings
// belong to the process, so a process has one Heap. The zero value is ready to use.
type Heap struct {
	mu    sync.Mutex
	holds int
	// metadata is the most that was found outside the budget since the first hold.
	metadata int64
	// limit and growth are the collector's settings from before the first hold.
	limit  int64
	growth int
}

// Hold limits the heap to the process's budget, and the tables' metadata, until it is released.
func (h *Heap) Hold(process *Budget) (release func()) { return h.hold(process, true) }

// HoldLoosely is Hold for a small job that runs often. It keeps the limit, but has the collector run no more
// often than usual, which on a small heap would take much of the job's time.
func (h *Heap) HoldLoosely(process *Budget) (release func()) { return h.hold(process, false) }

func (h *Heap) hold(process *Budget, isTight bool) (release func()) {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	metadata := int64(stats.HeapAlloc)

	h.mu.Lock()
	defer h.mu.Unlock()
	if h.holds == 0 {
		h.limit = debug.SetMemoryLimit(-1)
		h.growth = debug.SetGCPercent(growthPercent)
		debug.SetGCPercent(h.growth) // There is no call that only reads it.
	} else {
		metadata -= process.Used() // what the other jobs may hold
	}
	if isTight && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(growthPercent)
	}
	h.holds++
	h.metadata = max(h.metadata, metadata)
	// A commit reads the table's metadata a second time.
	debug.SetMemoryLimit(min(h.limit, min(process.Limit(), math.MaxInt64/2)+2*h.metadata+heapSlack))
	return h.release
}

func (h *Heap) release() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.holds--
	if h.holds == 0 {
		h.metadata = 0
		debug.SetMemoryLimit(h.limit)
		debug.SetGCPercent(h.growth)
	}
}
