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
	holds map[*heapHold]bool
	// limit and growth are the collector's settings from before the first hold.
	limit  int64
	growth int
}

type heapHold struct {
	// job is the job's budget, and process the one that all jobs share.
	job, process int64
	// metadata is the heap that was outside the budget when the job began to read.
	metadata int64
}

// Hold limits the heap until it is released. The two budgets may be the same.
func (h *Heap) Hold(job, process *Budget) (release func()) {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	hold := &heapHold{job: min(job.Limit(), math.MaxInt32<<20), process: process.Limit(), metadata: int64(stats.HeapAlloc)}

	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.holds) == 0 {
		h.holds = map[*heapHold]bool{}
		h.limit = debug.SetMemoryLimit(-1)
		h.growth = debug.SetGCPercent(growthPercent)
		if os.Getenv("GOGC") != "" {
			debug.SetGCPercent(h.growth)
		}
	} else {
		hold.metadata -= process.Used() // what the other jobs hold
	}
	h.holds[hold] = true
	h.apply()
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.holds, hold)
		h.apply()
	}
}

func (h *Heap) apply() {
	if len(h.holds) == 0 {
		debug.SetMemoryLimit(h.limit)
		debug.SetGCPercent(h.growth)
		return
	}
	var jobs, process, metadata int64
	for hold := range h.holds {
		jobs += hold.job
		process = max(process, hold.process)
		metadata = max(metadata, hold.metadata)
	}
	// A commit reads the table's metadata a second time.
	debug.SetMemoryLimit(min(h.limit, min(jobs, process)+2*metadata+heapSlack))
}
