package rewrite

import (
	"context"
	"slices"
	"sync"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/engine/rewrite/pq"
	"maintd/host/internal/store"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	// heapFactor turns live bytes into reserved ones: Go's collector lets the heap
	// grow to twice what is live.
	heapFactor = 2

	// A frugal plan is made as if for this part of the limit, but for no less than minFrugalLimit.
	frugalDivisor   = 16
	minFrugalLimit  = 16 * mib
	frugalPageBytes = 4 * mib

	minRowGroupBytes = 256 * kib
	batchRows        = 8192

	// partialBytes is the most that an input with Only counts for in a plan, and is fetched
	// of it at once. Its rows are not known yet, and are mostly few.
	partialBytes = 2 * mib
)

// mostLive is how much a task that has the whole budget to itself may hold. The collector then
// runs more often, which costs little for a heap of large buffers.
func mostLive(limit int64) int64 { return limit - limit/4 }

// memoryPlan divides a task's memory, in live bytes.
type memoryPlan struct {
	limit int64 // that the buffers are sized for
	// isFrugal marks the plan of a task's last attempt.
	isFrugal, isReadOnly bool

	leaves      int
	columnBytes int64 // for each leaf's open page and dictionary
	fixed       int64 // the above, and what compression and uploads take
	reader      int64 // a guess at what one source will charge
	spare       int64 // the most that operators and further sources should take
	expected    int64 // a guess at all that will be charged
	rowGroup    int64
	workers     int // how many threads have room to compress at once
}

// readPlan sizes the buffers of one source.
type readPlan struct {
	limits        pq.ReadLimits
	prefetchBytes int64
	buffers       int64 // charged when the source is opened
	pages         int64 // a guess at what will be charged once footers and pages are seen
}

func clamp(bytes, low, high int64) int64 { return max(min(bytes, high), low) }

func measure(inputs []Input) (total, largest int64) {
	for _, input := range inputs {
		size := input.Size
		if input.isPartial() {
			size = min(size, partialBytes)
		}
		total, largest = total+size, max(largest, size)
	}
	return total, largest
}

// planRead plans one of so many sources that are open at once.
func planRead(inputs []Input, leaves int, limit int64, readers int) readPlan {
	live, smallestBatch := limit/heapFactor, int64(64*kib)
	if readers > 1 {
		live, smallestBatch = live/int64(readers), 16*kib
	}
	total, largest := measure(inputs)
	p := readPlan{
		limits: pq.ReadLimits{
			BatchRows:  batchRows,
			BatchBytes: int(clamp(min(live/48, 4*total), smallestBatch, 4*mib)),
			RangeBytes: clamp(live/16, 128*kib, 16*mib),
		},
		prefetchBytes: min(clamp(live/16, 128*kib, 16*mib), 4*total),
	}
	if slices.ContainsFunc(inputs, Input.isPartial) {
		p.limits.RangeBytes = min(p.limits.RangeBytes, max(largest, partialBytes))
	}
	p.buffers = p.limits.Memory(leaves) + int64(p.limits.BatchBytes) + min(p.prefetchBytes, total)
	p.pages = min(largest, p.limits.HeldBytes(leaves)) + min(4*largest, int64(leaves)*mib*3/4)
	return p
}

// read is planRead under this plan.
func (p memoryPlan) read(inputs []Input, leaves, readers int) readPlan {
	if !p.isFrugal {
		return planRead(inputs, leaves, p.limit, readers)
	}
	read := planRead(inputs, leaves, p.limit, 1)
	read.limits.PageBytes = frugalPageBytes
	return read
}

// batchBytes grows with the width, so that a batch has enough rows to outweigh what each column costs.
func (p memoryPlan) batchBytes() int64 {
	const leafBytes = 512
	return max(clamp(p.spare/128, 32*kib, mib), min(int64(p.leaves)*leafBytes, p.spare/16, 4*mib))
}

// leastRowGroup is the size below which row groups do not shrink. Each adds to a footer that is held too.
func (p memoryPlan) leastRowGroup(limit int64) int64 {
	if p.isReadOnly {
		return 0
	}
	return min(max(limit/32, minRowGroupBytes), p.rowGroup)
}

// planProbe sizes the buffers of a Prober, so that a dozen fit beside a merge.
func planProbe(limit int64) pq.ReadLimits {
	live := limit / heapFactor
	return pq.ReadLimits{
		BatchRows:  batchRows / 2,
		BatchBytes: int(clamp(live/1024, 16*kib, 128*kib)),
		RangeBytes: clamp(live/64, 128*kib, 4*mib),
	}
}

// planMemory sizes a task's buffers to the task and to the budget's limit. options
// is nil if nothing is written.
func planMemory(task Task, leaves int, options *pq.WriteOptions, limit int64, threads int) memoryPlan {
	live := limit / heapFactor
	p := memoryPlan{limit: limit, isReadOnly: options == nil, leaves: leaves, workers: min(threads, leaves)}
	if options != nil {
		p.planWriting(task, *options, live)
	}
	one := planRead(task.Inputs, leaves, limit, 1)
	p.reader = one.buffers + min(one.pages, live/8)
	// A third stays for row groups, and for guesses that were too low.
	p.spare = max(live-p.fixed-p.reader, 0) * 2 / 3
	wanted := clamp(task.Needs.Memory, 0, live)
	if readers := min(task.Needs.Readers, len(task.Inputs)); readers > 1 {
		each := planRead(task.Inputs[:(len(task.Inputs)+readers-1)/readers], leaves, limit, task.Needs.Readers)
		wanted += max(int64(readers)*(each.buffers+each.pages)-p.reader, 0)
	}
	p.expected = p.reader + min(wanted, p.spare)
	return p
}

// planFrugally is the plan of last resort, for one thread and one source at a time. What it can
// charge is bounded by survey.mostCharged.
func planFrugally(task Task, leaves int, options *pq.WriteOptions, limit int64) memoryPlan {
	p := planMemory(task, leaves, options, max(limit/frugalDivisor, min(limit, minFrugalLimit)), 1)
	p.isFrugal, p.expected = true, 0
	// Less would make sorted runs of only a few rows.
	p.spare = max(p.spare, limit/frugalDivisor)
	return p
}

func (p *memoryPlan) planWriting(task Task, options pq.WriteOptions, live int64) {
	total, _ := measure(task.Inputs)
	n := int64(p.leaves)
	honoured := int64(3 * max(options.PageBytes, options.DictionaryBytes))
	p.columnBytes = clamp(min(live/4/n, max(16*total/n, 256*kib)), 8*kib, honoured)
	scratch := options.Codec.Memory() + 2*min(int64(options.PageBytes), p.columnBytes/3)
	p.workers = int(clamp(live/8/scratch, 1, int64(p.workers)))
	const digestBytes = 8 * kib // for each leaf, of the inputs and of the outputs
	p.fixed = n*(p.columnBytes+digestBytes) + int64(p.workers)*scratch
	if len(task.Inputs) > 0 && !store.IsLocal(task.Inputs[0].Location) {
		p.fixed += min(store.WriterMemory, 4*total)
	}
	// Outputs are rarely much larger than inputs, and cost only an extra row group if they are.
	wanted := min(positiveOr(task.Writer.RowGroupBytes, defaultRowGroupBytes), 2*total+4*mib)
	if task.Sizes.Split > 0 {
		wanted = min(wanted, 2*max(task.Sizes.Split, task.Sizes.Max))
	}
	p.rowGroup = max(wanted+wanted/8, minRowGroupBytes)
}

// share is an attempt's part of the engine's memory and threads: pq.Resources.
type share struct {
	*memoryAccount
	workerPool
}

// memoryAccount keeps a task within its reservation. When more is charged than was
// expected it grows the reservation, and at the budget's limit shrinks row groups.
type memoryAccount struct {
	grow  func(bytes int64) error
	limit int64
	plan  memoryPlan

	mu      sync.Mutex
	charged int64
	peak    int64 // the most that was asked for, granted or not
}

// reserve waits for a task's share of the budget, and returns how to release it.
func reserve(ctx context.Context, from *budget.Budget, plan memoryPlan) (*memoryAccount, func(), error) {
	a := &memoryAccount{limit: from.Limit(), plan: plan, peak: plan.expected}
	share, err := from.Reserve(ctx, a.need())
	if err != nil {
		return nil, nil, err
	}
	a.grow = func(bytes int64) error { return share.GrowTo(ctx, bytes) }
	return a, share.Release, nil
}

func (a *memoryAccount) rowGroupRoom() int64 {
	if a.plan.isFrugal {
		return a.plan.leastRowGroup(a.limit)
	}
	return max(min(a.plan.rowGroup, a.limit/heapFactor-a.plan.fixed-a.peak), a.plan.leastRowGroup(a.limit))
}

// need returns the reservation for the peak so far.
func (a *memoryAccount) need() int64 {
	live := a.plan.fixed + a.peak + a.rowGroupRoom()
	if live <= mostLive(a.limit) {
		return min(heapFactor*live, a.limit)
	}
	return heapFactor * live
}

// rowGroupBytes returns how much a row group may hold in memory now.
func (a *memoryAccount) rowGroupBytes() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.rowGroupRoom()
}

// Charge implements pq.Resources.
func (a *memoryAccount) Charge(bytes int64) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if bytes > 0 {
		a.peak = max(a.peak, a.charged+bytes)
		if err := a.grow(a.need()); err != nil {
			return err
		}
	}
	a.charged += bytes
	return nil
}
