package history

import (
	"context"
	"time"

	"maintd/host/internal/job/state"
)

// memoRetention lets those of dropped tables go.
const memoRetention = 90 * 24 * time.Hour

// Memos returns what the daemon last noted of each table, by the table's name.
func (h *History) Memos(ctx context.Context) map[string][]byte {
	var name string
	var memo []byte
	memos := map[string][]byte{}
	_ = h.eachRow(ctx, "SELECT table_name, memo FROM memos", nil, []any{&name, &memo}, func() { memos[name] = memo })
	// Last, since a write that fails on a full disk would fail the read after it.
	_ = h.exec(ctx, "DELETE FROM memos WHERE saved_ms < ?", time.Now().Add(-memoRetention).UnixMilli())
	return memos
}

// SaveMemo replaces a table's memo when the batch is flushed.
func SaveMemo(ctx context.Context, batch *state.Batch, table string, memo []byte) {
	batch.Add(ctx, "INSERT OR REPLACE INTO memos VALUES (?, ?, ?)", table, time.Now().UnixMilli(), memo)
}
