package rewrite

import (
	"context"
	"errors"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/pq"
)

// scanLimits are for reading one chunk at a time.
var scanLimits = pq.ReadLimits{BatchRows: batchRows, BatchBytes: 256 * kib, RangeBytes: 4 * mib, PageBytes: frugalPageBytes}

// Scan decodes every page of a Parquet file by its own schema, on one thread and within a
// budget, and returns its rows. If the budget is too small, the error says what suffices.
func Scan(ctx context.Context, memory *budget.Budget, bytes pq.Bytes) (int64, error) {
	for expected := int64(0); ; {
		account, release, err := reserve(ctx, memory, memoryPlan{expected: expected, isReadOnly: true})
		var rows int64
		if err == nil {
			rows, err = scan(ctx, account, bytes)
			release()
		}
		if lacksMemory(err) {
			return 0, &budget.TooLargeError{Limit: memory.Limit(), Enough: scanNeed(ctx, memory, bytes)}
		}
		if !errors.Is(err, budget.ErrContended) {
			return rows, err
		}
		expected = max(account.peak, min(2*account.peak, memory.Limit()/heapFactor))
	}
}

func scan(ctx context.Context, account *memoryAccount, bytes pq.Bytes) (_ int64, err error) {
	defer recoverInto(&err)
	reader := pq.NewReader(struct {
		*memoryAccount
		oneThread
	}{memoryAccount: account}, scanLimits)
	defer reader.Release()
	file, err := reader.Open(ctx, bytes)
	if err != nil {
		return 0, err
	}
	if err := account.Charge(scanLimits.ScanMemory(len(file.Layout.Leaves))); err != nil {
		return 0, err
	}
	return file.Rows, reader.Scan(ctx, file)
}

// scanNeed returns a limit that suffices for Scan, or 0 if that cannot be measured.
func scanNeed(ctx context.Context, memory *budget.Budget, bytes pq.Bytes) int64 {
	room, release, err := reserveForSurvey(ctx, memory)
	if err != nil {
		return 0
	}
	defer release()
	reader := pq.NewReader(room, scanLimits)
	defer reader.Release()
	file, err := reader.Open(ctx, bytes)
	if err != nil {
		return 0
	}
	live := room.charged + scanLimits.ScanMemory(len(file.Layout.Leaves)) + 3*scanLimits.RangeBytes
	var most pq.ChunkNeed
	if reader.Measure(ctx, file, func(_ *column.Leaf, need pq.ChunkNeed) { most.Raise(need) }) != nil {
		return 0
	}
	limit := (heapFactor*(live+scanLimits.LaneMemory(most, 1))/mib + 1) * mib
	return max(limit, memory.Limit()/mib*mib+mib)
}
