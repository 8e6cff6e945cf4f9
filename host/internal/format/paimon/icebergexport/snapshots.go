package icebergexport

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
)

// amount counts data files.
type amount struct{ files, rows, bytes int64 }

// newSnapshot is an Iceberg snapshot whose manifests are being written.
type newSnapshot struct {
	*Draft
	original *meta.Snapshot
	diff     *fileDiff
	writer   manifestWriter

	list           []listedManifest
	listed         map[fileKey]bool // those of the diff's files that are in a manifest
	added, deleted amount
	partitions     map[string]bool // with a file that was added or deleted
}

// addSnapshot appends the mirror of a Paimon snapshot to the draft. parent is the Paimon snapshot that
// the draft ends with, or nil if that is not known.
func (d *Draft) addSnapshot(ctx context.Context, parent, original *meta.Snapshot) (err error) {
	s := &newSnapshot{
		Draft: d, original: original, listed: map[fileKey]bool{}, partitions: map[string]bool{},
		writer: manifestWriter{draft: d, snapshot: original.ID, content: contentData},
	}
	var before []listedManifest
	if previous := d.history.last(); previous != nil {
		if before, err = d.readList(ctx, previous.ManifestList); err != nil {
			return err
		}
	}
	if s.diff, err = d.chooseDiff(ctx, parent, original); err != nil {
		return err
	}
	if err := s.writeDataManifests(ctx, before); err != nil {
		return err
	}
	if d.withVectors {
		areUnchanged := s.diff.removed != nil && parent.IndexManifest == original.IndexManifest && s.added.files == 0
		if err := s.writeVectorManifests(ctx, before, areUnchanged); err != nil {
			return err
		}
	}
	return s.finish(ctx)
}

// chooseDiff goes by the snapshot's delta if that is all that has changed.
func (d *Draft) chooseDiff(ctx context.Context, parent, original *meta.Snapshot) (*fileDiff, error) {
	mayExceed, err := d.mayExceedTopLevel(ctx, original)
	if err != nil {
		return nil, err
	}
	// A higher format version can export more levels.
	if parent != nil && !mayExceed && d.history.last() != nil && d.history.FormatVersion == d.formatVersion {
		diff, err := d.describer.diffOfDelta(ctx, original)
		if err != nil || diff.totals.LeadsFrom(parent, original) {
			return diff, err
		}
	}
	return d.describer.diffOfTable(ctx, original, d.history.last() == nil)
}

func (s *newSnapshot) count(total *amount, file *entry) {
	total.files++
	total.rows += file.rows
	total.bytes += file.size
	s.partitions[file.partition.key(s.schema.PartitionTypes())] = true
}

// writeDataManifests merges the manifests that lose a file with the files that are new.
func (s *newSnapshot) writeDataManifests(ctx context.Context, before []listedManifest) error {
	for _, m := range before {
		if m.content != contentData || m.liveFiles() == 0 {
			continue
		}
		if !s.diff.mayAffect(&m) {
			s.list = append(s.list, m)
		} else if err := s.keepOrRewrite(ctx, m); err != nil {
			return err
		}
	}
	err := s.diff.eachFile(ctx, func(file *manifest.Entry) error {
		placed, err := s.describer.place(ctx, file)
		if err != nil {
			return err
		}
		key := s.keyOf(placed)
		if !s.diff.files[key] || s.listed[key] {
			return nil
		}
		s.listed[key] = true
		if err := s.describer.describe(ctx, placed, &file.File); err != nil {
			return err
		}
		s.count(&s.added, placed)
		return s.writer.add(ctx, placed)
	})
	if err != nil {
		return err
	}
	err = s.writer.flush(ctx)
	s.list = append(s.list, s.writer.written...)
	return err
}

func (s *newSnapshot) keepOrRewrite(ctx context.Context, m listedManifest) error {
	file, err := s.openAvro(ctx, m.path)
	if err != nil {
		return err
	}
	var loses, holds bool
	err = s.eachLiveEntry(file, &m, func(found *entry) error {
		if key := s.keyOf(found); s.diff.removes(key) {
			loses = true
		} else if s.diff.files[key] {
			s.listed[key], holds = true, true
		}
		return nil
	})
	if err != nil {
		return err
	}
	if !loses {
		s.list = append(s.list, m)
		s.diff.unaffected[m.path] = !holds
		return nil
	}
	return s.eachLiveEntry(file, &m, func(found *entry) error {
		found.status = statusExisting
		if s.diff.removes(s.keyOf(found)) {
			found.status, found.snapshot = statusDeleted, s.original.ID
			s.count(&s.deleted, found)
		}
		return s.writer.append(ctx, found)
	})
}

// writeVectorManifests lists all vectors anew if any has changed. So none is older than its data file.
func (s *newSnapshot) writeVectorManifests(ctx context.Context, before []listedManifest, areUnchanged bool) error {
	if areUnchanged {
		isData := func(m listedManifest) bool { return m.content == contentData }
		s.list = append(s.list, slices.DeleteFunc(before, isData)...)
		return nil
	}
	writer := manifestWriter{draft: s.Draft, snapshot: s.original.ID, content: contentDeletes}
	if err := s.describer.eachVector(ctx, s.original, func(e *entry) error { return writer.add(ctx, e) }); err != nil {
		return err
	}
	err := writer.flush(ctx)
	s.list = append(s.list, writer.written...)
	return err
}

func (s *newSnapshot) finish(ctx context.Context) (err error) {
	h, original := s.history, s.original
	made := snapshot{
		ID: original.ID, SequenceNumber: original.ID, TimestampMs: original.TimeMillis, SchemaID: original.SchemaID,
		Summary: s.summary(),
	}
	if previous := h.last(); previous != nil {
		made.ParentID = new(previous.ID)
	}
	if s.formatVersion >= 3 {
		s.assignRowIDs(&made)
	}
	if made.ManifestList, err = s.writeList(ctx, s.list); err != nil {
		return err
	}
	h.Snapshots = append(h.Snapshots, made)
	h.FormatVersion = s.formatVersion
	return nil
}

// assignRowIDs reserves ids for all live rows of each manifest that has none. Files that have ids leave gaps.
func (s *newSnapshot) assignRowIDs(made *snapshot) {
	var first int64
	if s.history.NextRowID != nil {
		first = *s.history.NextRowID
	}
	next := first
	for i := range s.list {
		if m := &s.list[i]; m.content == contentData && m.firstRowID == nil {
			m.firstRowID = new(next)
			next += m.liveRows()
		}
	}
	made.FirstRowID, made.AddedRows = &first, new(next-first)
	s.history.NextRowID = &next
}

const totalSizeKey = "total-files-size"

func (s *newSnapshot) summary() map[string]string {
	var totals [2]amount // by content
	for _, m := range s.list {
		totals[m.content].files += m.liveFiles()
		totals[m.content].rows += m.liveRows()
	}
	figures := map[string]int64{
		"added-data-files": s.added.files, "added-records": s.added.rows, "added-files-size": s.added.bytes,
		"deleted-data-files": s.deleted.files, "deleted-records": s.deleted.rows, "removed-files-size": s.deleted.bytes,
		"total-data-files": totals[contentData].files, "total-records": totals[contentData].rows,
		"total-delete-files": totals[contentDeletes].files, "total-position-deletes": totals[contentDeletes].rows,
		"total-equality-deletes": 0, "changed-partition-count": int64(len(s.partitions)),
	}
	if previous := s.history.last(); previous == nil {
		figures[totalSizeKey] = s.added.bytes
	} else if size, err := strconv.ParseInt(previous.Summary[totalSizeKey], 10, 64); err == nil {
		figures[totalSizeKey] = max(0, size+s.added.bytes-s.deleted.bytes)
	}

	summary := map[string]string{}
	maps.Copy(summary, s.original.Properties)
	for key, figure := range figures {
		summary[key] = strconv.FormatInt(figure, 10)
	}
	summary[identityKey] = identityOf(s.original)
	switch {
	case s.deleted.files == 0:
		summary["operation"] = "append"
	case s.original.CommitKind == meta.KindCompact:
		summary["operation"] = "replace"
	default:
		summary["operation"] = "overwrite"
	}
	return summary
}
