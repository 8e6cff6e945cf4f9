package cli

import (
	"context"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"maintd/host/internal/api"
	"maintd/host/internal/job"
	"maintd/host/internal/text"
)

func (a *app) compactCommand() *cobra.Command {
	var flags compactFlags
	command := a.tableCommand("compact", "Merge a table's small files: plan, rewrite, verify, commit", func(ctx context.Context, reference string) error {
		if a.server != "" {
			return followJob(ctx, a, flags.Request, api.Compact, reference, flags.memoryLimit, (*page).compacted)
		}
		c, err := a.prepare(ctx, reference, &flags)
		if err != nil {
			return err
		}
		result, err := a.compact(ctx, c)
		return report(a, result, err, (*page).compacted)
	})
	command.Example = `  maintd compact /data/warehouse/shop.db/orders
  maintd compact lake.shop.orders --partitions 'dt=2026-10-10' -o target-file-size-bytes=256MiB
  maintd compact lake.shop.orders --planner my-planner.wasm`
	flags.register(command)
	return command
}

func (a *app) compact(ctx context.Context, c compaction) (*job.CompactResult, error) {
	plan, err := c.runner.PlanCompaction(ctx, c.target, c.request)
	if err != nil {
		return nil, err
	}
	if len(plan.Groups) > 0 {
		defer holdHeap(c.runner.Budget.Limit())()
	}
	advance, done := a.progressBar("compacting", plan.Bytes())
	defer done()
	return c.runner.Compact(ctx, plan, advance)
}

// holdHeap makes the collector keep garbage within the budget too; left alone,
// it lets the heap grow to twice what is live. The table's metadata is outside
// the budget, and a commit reads it a second time.
func holdHeap(budget int64) (release func()) {
	const slack = 32 << 20
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	limit := min(budget, math.MaxInt64/2) + 2*int64(stats.HeapAlloc) + slack
	previous := debug.SetMemoryLimit(min(limit, debug.SetMemoryLimit(-1)))
	// Most of a rewrite's heap is bytes, which cost next to nothing to collect.
	const growthPercent = 40
	growth := debug.SetGCPercent(growthPercent)
	if os.Getenv("GOGC") != "" {
		debug.SetGCPercent(growth)
	}
	return func() {
		debug.SetMemoryLimit(previous)
		debug.SetGCPercent(growth)
	}
}

func (p *page) compacted(result *job.CompactResult) {
	if len(result.SnapshotIDs) == 0 {
		p.line("%s: nothing to compact", result.Table)
	} else {
		p.line("%s: committed snapshot %s", result.Table, strings.Join(result.SnapshotIDs, ", "))
		p.line("%s rewrote %s (%s) into %d (%s), with %s",
			text.Count(result.Tasks, "task"), text.Count(result.FilesRemoved, "file"), text.Size(result.BytesRemoved),
			result.FilesAdded, text.Size(result.BytesAdded), text.Count(result.RowsWritten, "row"))
	}
	if result.FilesUpgraded > 0 {
		p.line("%s moved to a higher level without a rewrite", text.Count(result.FilesUpgraded, "file"))
	}
	if result.DanglingDeletesRemoved > 0 {
		p.line("%s removed", text.Count(result.DanglingDeletesRemoved, "dangling delete file"))
	}
	p.skips(result.Skipped)
}
