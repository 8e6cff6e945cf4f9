package formattable

import (
	"context"
	"fmt"
	"path"

	"maintd/host/internal/job/trash"
)

func oldFiles(targets []*loadTarget) (files []File) {
	for _, t := range targets {
		files = append(files, t.old...)
	}
	return files
}

// checkTrashable refuses, before a file is published, an overwrite that could not be undone.
func (l *loader) checkTrashable(targets []*loadTarget) error {
	if l.NoTrash {
		return nil
	}
	_, err := l.openTrash().list(oldFiles(targets))
	return err
}

// beginRemoval records how the partitions are now, and returns the function that then takes
// their old files away.
func (l *loader) beginRemoval(ctx context.Context, r *loadRecord, targets []*loadTarget) (remove func() error, _ error) {
	old := oldFiles(targets)
	if l.NoTrash {
		locations := make([]string, len(old))
		for i, file := range old {
			locations[i] = file.Location
		}
		return func() error { return l.remove(ctx, locations) }, nil
	}
	added := map[string][]string{}
	for i, file := range r.Files {
		added[file.Partition] = append(added[file.Partition], path.Join(file.Partition, r.name(i)))
	}
	undo := overwrite{ID: r.ID}
	for _, t := range targets {
		before := formerPartition{Spec: t.Spec, Registered: t.registered, Location: t.customLocation, Added: added[t.Path]}
		undo.Partitions = append(undo.Partitions, before)
	}
	run, err := l.openTrash().begin(ctx, trash.Plan{Job: loadJob, Table: l.Name, Grace: l.TrashGrace}, old, undo)
	if err != nil {
		return nil, err
	}
	l.result.Run = run
	return func() error { return moveAll(ctx, run) }, nil
}

// purgeDue is no part of the load, so its failure is only a warning.
func (l *loader) purgeDue(ctx context.Context) {
	if _, err := l.PurgeTrash(ctx, PurgeOptions{}); err != nil {
		l.result.Warnings = append(l.result.Warnings, fmt.Sprintf("the trash was not purged: %v", err))
	}
}
