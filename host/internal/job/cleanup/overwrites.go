package cleanup

import (
	"context"
	"log/slog"

	"maintd/host/internal/job"
	"maintd/host/internal/job/formattable"
	"maintd/host/internal/table"
)

// asFormatTable returns nil for a table with snapshots.
func asFormatTable(target job.Target) *formattable.Table {
	if _, isFormatTable := target.Table.(table.FormatTable); !isFormatTable {
		return nil
	}
	t, _ := formattable.Open(target.Table, "") // It refuses only other tables.
	return t
}

// restoreOverwrite is Restore for a format table.
func restoreOverwrite(ctx context.Context, log *slog.Logger, target job.Target, t *formattable.Table, id string) (*RestoreResult, error) {
	run, err := restorableRun(ctx, target, t.Trash(), id)
	if err != nil {
		return nil, err
	}
	restored, err := t.Restore(ctx, run)
	if restored == nil {
		return nil, err
	}
	result := &RestoreResult{Table: target.Name, RunID: id, Runs: append([]string{}, restored.Runs...), Files: restored.Files}
	if restored.Removal != nil {
		result.RemovalRunID = restored.Removal.ID
	}
	if err == nil {
		log.Info("restored", "table", target.Name, "run", id, "files", result.Files)
	}
	return result, err
}

// emptyOverwrites is EmptyTrash for a format table.
func emptyOverwrites(ctx context.Context, target job.Target, t *formattable.Table, dryRun bool) (*EmptyTrashResult, error) {
	purged, err := t.PurgeTrash(ctx, formattable.PurgeOptions{Now: true, DryRun: dryRun})
	result := &EmptyTrashResult{target.Name, dryRun, append([]string{}, purged.Runs...), purged.Files, purged.Bytes, job.Skips{}}
	if len(purged.Damaged) > 0 {
		result.Skipped.Note(skipDamaged, purged.Damaged...)
	}
	for _, refusal := range purged.Refused {
		result.Skipped.Note(skipRefused, refusal.Location)
	}
	return result.withError(err)
}
