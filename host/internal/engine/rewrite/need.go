package rewrite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/pq"
	"maintd/host/internal/engine/rewrite/sharedmap"
	"maintd/host/internal/engine/rewrite/variant"
	"maintd/host/internal/store"
)

// A task that fails for lack of memory has seen only some of its inputs, so what it was refused
// says little. Instead, all its inputs are measured, and the need is an upper bound on what its last
// attempt will charge. That attempt has the frugal plan, which opens one source at a time.

// minSurveyBytes may exceed a tiny limit, within which not even one page could be measured.
const minSurveyBytes = 64 * mib

// survey is what a task's files take to read. Columns are known by their paths.
type survey struct {
	inputs, others map[string]*leafSurvey
	footer         int64 // the most that any file's was charged
	// leaves and fewestLeaves are those of the widest file and of the narrowest.
	leaves, fewestLeaves int
	rows, bytes          int64 // of all files
	hasShredded          bool
	// mapKeys is the most that the keys of one file's shredded maps take.
	mapKeys int64
}

type leafSurvey struct {
	pq.ChunkNeed       // the most of any chunk
	total        int64 // all chunks, decoded
}

// withNeed replaces a lack of memory by an error that names no file, and states a limit that suffices.
func (e *Engine) withNeed(ctx context.Context, task Task, leaves int, options *pq.WriteOptions, err error) error {
	if !lacksMemory(err) || LeftFiles(err) {
		return err
	}
	need, err := e.need(ctx, task, leaves, options)
	tooLarge := &budget.TooLargeError{Limit: e.Budget.Limit()}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("%w (how much could not be measured: %s)", tooLarge, err.Error())
	}
	if need > tooLarge.Limit { // otherwise it failed on something that is not measured
		tooLarge.Enough = need
	}
	return tooLarge
}

// need returns 0 if it cannot promise that any amount suffices.
func (e *Engine) need(ctx context.Context, task Task, leaves int, options *pq.WriteOptions) (int64, error) {
	s, err := e.survey(ctx, task)
	if err != nil {
		return 0, err
	}
	if options != nil && task.hasUnmeasuredShredding(s.hasShredded) {
		return 0, nil
	}
	limit := int64(minFrugalLimit)
	for s.mostCharged(task, planFrugally(task, leaves, options, limit), options, limit) > mostLive(limit) {
		limit += max(limit/16/mib, 1) * mib
		if limit > 1<<50 {
			return 0, errors.New("no limit is enough")
		}
	}
	return limit, nil
}

// mostCharged bounds the live bytes of an attempt with a frugal plan.
func (s *survey) mostCharged(task Task, plan memoryPlan, options *pq.WriteOptions, limit int64) int64 {
	var row int64
	for _, leaf := range s.inputs {
		row += leaf.Row
	}
	for path, leaf := range s.others {
		if known := s.inputs[path]; known == nil {
			row += leaf.Row
		} else {
			row += max(leaf.Row-known.Row, 0)
		}
	}
	row += 16 * int64(plan.leaves) // for those that no file stores

	leaves := max(plan.leaves, s.leaves)
	read := plan.read(slices.Concat(task.Inputs, task.Needs.Others), leaves, 1)
	_, largest := measure(slices.Concat(task.Inputs, task.Needs.Others))
	source := read.buffers + 3*read.limits.RangeBytes + min(read.limits.HeldBytes(leaves), largest) + s.footer
	if s.hasShredded {
		// A value is built and then copied, both into memory that grows in steps.
		source += 8*int64(read.limits.BatchBytes) + 3*row + s.mapKeys
	}
	filled := 2 * min(s.rows, batchRows) * int64(max(plan.leaves-s.fewestLeaves, 0)+16)
	reading := int64(max(task.Needs.Joined, 1))*source + filled + lanesMemory(s.inputs, read.limits, leaves)
	if len(s.others) > 0 {
		// Where only some rows are read, a page and a dictionary are fetched beside the cursor's own.
		reading += source + 3*lanesMemory(s.others, read.limits, leaves)
	}
	probing := planProbe(plan.limit)
	reading += int64(task.Needs.Probers) * (s.footer + probing.Memory(16) + 2*probing.RangeBytes + 8*mib)

	operating := task.Needs.Least + s.rows // a bit a row for each of a few sets of positions
	if task.Pipeline != nil {
		batch := plan.batchBytes() + row + 256*int64(plan.leaves)
		operating += plan.spare + 8*mib + int64(task.Needs.Rows)*batch + int64(task.Needs.Rows)*batch/4
	}
	if options == nil {
		return plan.fixed + plan.leastRowGroup(limit) + reading + operating
	}
	tail := s.tailBytes(task, plan, options, limit)
	// A large page is charged until its row group is written, and before and after compression.
	large := 2*plan.leastRowGroup(limit) + row + row/5 + s.largestValue()
	if len(task.Writer.Shredding.Declared) > 0 { // rows are shredded, and assembled again to verify that
		large += 8*plan.shreddingBytes() + 6*row + 256*int64(plan.leaves)
	}
	writing := reading + operating + pq.TailCopies*tail + large
	verifying := source + tail + s.verifyingMemory(plan, read.limits) + s.rows
	return plan.fixed + plan.leastRowGroup(limit) + max(writing, verifying)
}

func lanesMemory(leaves map[string]*leafSurvey, limits pq.ReadLimits, count int) (bytes int64) {
	for _, leaf := range leaves {
		bytes += limits.LaneMemory(leaf.ChunkNeed, count)
	}
	return bytes
}

func (s *survey) largestValue() (bytes int64) {
	for _, leaves := range []map[string]*leafSurvey{s.inputs, s.others} {
		for _, leaf := range leaves {
			bytes = max(bytes, leaf.Row)
		}
	}
	return bytes
}

// verifyingMemory bounds the lanes that read an output back, whose pages are the plan's.
func (s *survey) verifyingMemory(plan memoryPlan, limits pq.ReadLimits) (bytes int64) {
	for _, leaf := range s.written() {
		page := min(plan.columnBytes/2, leaf.total) + leaf.Row
		need := pq.ChunkNeed{Stored: page + page/4, Plain: page + page/8, Dictionary: 4 * (page - leaf.Row), Row: leaf.Row}
		if leaf.Row > frugalPageBytes {
			need.Decoder = 8 * mib
		} else {
			need.Burst = page
		}
		bytes += limits.LaneMemory(need, plan.leaves)
	}
	return bytes
}

// written returns the columns whose values may reach an output.
func (s *survey) written() (leaves []leafSurvey) {
	for path, leaf := range s.inputs {
		both := *leaf
		if other := s.others[path]; other != nil {
			both.Raise(other.ChunkNeed)
			both.total += other.total
		}
		leaves = append(leaves, both)
	}
	return leaves
}

// tailBytes bounds the footer and the indexes of one output.
func (s *survey) tailBytes(task Task, plan memoryPlan, options *pq.WriteOptions, limit int64) (bytes int64) {
	const chunkBytes, pageBytes, pageBoundBytes, chunkBoundBytes, bloomValueBytes = 160, 32, 64, 2048, 8
	inOneFile := 1.0
	if task.Sizes.Split > 0 {
		inOneFile = min(2*float64(max(task.Sizes.Split, task.Sizes.Max))/float64(max(s.bytes, 1)), 1)
	}
	part := func(all int64) int64 { return int64(float64(all) * inOneFile) }
	groupBytes := min(plan.leastRowGroup(limit), positiveOr(task.Writer.RowGroupBytes, defaultRowGroupBytes))
	if sorted := sortedRowGroupBytes(task, plan.leaves); sorted > 0 {
		groupBytes = min(groupBytes, sorted)
	}
	leaves, rows := s.written(), part(s.rows)
	var decoded int64
	for _, leaf := range leaves {
		decoded += leaf.total
	}
	groups := min(part(decoded)/groupBytes+1, rows+1)
	pagesByRows := groups + rows/int64(options.PageRows)
	for _, leaf := range leaves {
		pages := min(pagesByRows+2*part(leaf.total)/min(int64(options.PageBytes), plan.columnBytes/3), rows+1)
		bytes += 2*groups*min(leaf.Row, chunkBoundBytes) + pages*(pageBytes+2*min(leaf.Row, pageBoundBytes))
	}
	return bytes + (groups+1)*chunkBytes*int64(plan.leaves) + rows*bloomValueBytes*int64(len(options.BloomFilters))
}

func (e *Engine) survey(ctx context.Context, task Task) (*survey, error) {
	room, release, err := reserveForSurvey(ctx, e.Budget)
	if err != nil {
		return nil, err
	}
	defer release()
	s := &survey{inputs: map[string]*leafSurvey{}, others: map[string]*leafSurvey{}}
	for i, input := range slices.Concat(task.Inputs, task.Needs.Others) {
		leaves := s.inputs
		if i >= len(task.Inputs) {
			leaves = s.others
		}
		if err := s.add(ctx, e.Store, input, room, leaves); err != nil {
			return nil, fmt.Errorf("reading %s: %w", input.Location, err)
		}
	}
	return s, nil
}

func (s *survey) add(ctx context.Context, files store.Store, input Input, room *fixedMemory, leaves map[string]*leafSurvey) (err error) {
	defer recoverInto(&err)
	bytes, err := fetchFile(ctx, files, input, input.Size <= maxLocalWholeBytes)
	if err != nil {
		return err
	}
	reader := pq.NewReader(room, scanLimits)
	defer reader.Release()
	file, err := reader.Open(ctx, bytes)
	if err != nil {
		return err
	}
	s.footer, s.leaves = max(s.footer, room.charged+maxLocalWholeBytes), max(s.leaves, len(file.Layout.Leaves))
	s.rows, s.bytes = s.rows+file.Rows, s.bytes+input.Size
	if s.fewestLeaves == 0 || len(file.Layout.Leaves) < s.fewestLeaves {
		s.fewestLeaves = len(file.Layout.Leaves)
	}
	mapKeys := sharedmap.KeysMemory(file.Layout, file.KeyValue(sharedmap.FooterKey))
	s.mapKeys = max(s.mapKeys, mapKeys)
	return reader.Measure(ctx, file, func(leaf *column.Leaf, need pq.ChunkNeed) {
		s.hasShredded = s.hasShredded || variant.IsTyped(leaf) || s.mapKeys > 0
		path := strings.Join(leaf.Path, "\x00")
		if leaves[path] == nil {
			leaves[path] = &leafSurvey{}
		}
		leaves[path].Raise(need)
		leaves[path].total += need.Decoded
	})
}

// fixedMemory is the pq.Resources of one thread that has its memory already.
type fixedMemory struct {
	oneThread
	limit, charged int64
}

func reserveForSurvey(ctx context.Context, from *budget.Budget) (_ *fixedMemory, release func(), _ error) {
	reserved, err := from.Reserve(ctx, min(max(from.Limit()/2, minSurveyBytes), from.Limit()))
	if err != nil {
		return nil, nil, err
	}
	return &fixedMemory{limit: max(reserved.Bytes(), minSurveyBytes)}, reserved.Release, nil
}

// Charge implements pq.Resources.
func (m *fixedMemory) Charge(bytes int64) error {
	if bytes > 0 && m.charged+bytes > m.limit {
		return &budget.TooLargeError{Limit: m.limit}
	}
	m.charged += bytes
	return nil
}

type oneThread struct{}

// Each implements pq.Resources.
func (oneThread) Each(n int, work func(i int) error) error {
	for i := range n {
		if err := work(i); err != nil {
			return err
		}
	}
	return nil
}
