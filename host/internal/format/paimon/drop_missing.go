package paimon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// mergeMemory is room for manifests while those of a salvage are merged.
const mergeMemory = 64 << 20

// salvage is the change that takes missing files and manifests out of a branch.
type salvage struct {
	*branch
	options table.DropOptions
	// lost has the data files that the first attempt did not find, and is nil before.
	lost map[manifest.Identity]lostFile

	// The rest describes the current attempt.
	on            *holdings
	locator       *locator
	present, gone []manifest.Meta
	kept          liveTotals
	// orphaned are the vectors of files that are not kept.
	orphaned map[vectorKey]bool
	dirs     map[bucketKey]string
	result   table.Dropped
}

type lostFile struct {
	*manifest.Entry
	location string
}

func (t *paimonTable) DropMissing(ctx context.Context, options table.DropOptions) (table.Dropped, error) {
	b, err := t.openBranch(ctx, options.Branch)
	if err != nil {
		return table.Dropped{}, err
	}
	s := &salvage{branch: b, options: options}
	committer := b.newCommitter(s, options.Origin)
	if options.DryRun {
		err = s.preview(ctx)
	} else if id, runErr := committer.run(ctx); committer.published {
		s.result.Committed, s.result.SnapshotID = true, id
	} else {
		s.result, err = table.Dropped{}, runErr
	}
	if errors.Is(err, store.ErrNotFound) && strings.Contains(err.Error(), "/manifest-list-") {
		err = fmt.Errorf("nothing says which files a snapshot has without its manifest lists; roll back to a snapshot that has them: %w", err)
	}
	return s.result, err
}

func (s *salvage) preview(ctx context.Context) (err error) {
	base := &base{}
	if base.snapshot, base.schema, err = s.headAndSchema(ctx); err != nil {
		return err
	}
	if err := refuseCommit(base.schema, base.snapshot); err != nil {
		return err
	}
	if base.manifests, err = s.manifests(ctx, base.snapshot); err != nil {
		return err
	}
	if err := s.check(ctx, base); !errors.Is(err, errAlreadyApplied) {
		return err
	}
	return nil
}

var _ repairer = (*salvage)(nil)

// repairs implements commit.Repairer.
func (*salvage) repairs() {}

// kind says that rows change. Streams pass over it.
func (*salvage) kind() string { return kindOverwrite }

func (s *salvage) check(ctx context.Context, base *base) error {
	if base.snapshot == nil {
		return errAlreadyApplied
	}
	schemas := newSchemaHistory(s.branch, base.schema)
	if err := cmp.Or(refuseCleaning(base.schema), refuseHiddenReferences(base.snapshot), schemas.checkPartitioning(ctx, base.snapshot)); err != nil {
		return err
	}
	s.on, s.locator, s.result = &holdings{branch: s.branch, current: base.schema}, newLocator(s.paimonTable), table.Dropped{}
	if err := s.findIncomplete(ctx, base); err != nil {
		return err
	}
	if err := s.findMetadata(ctx, base); err != nil {
		return err
	}
	if s.lost == nil {
		if err := s.findDataFiles(ctx); err != nil {
			return err
		}
	}
	indexes, err := s.indexEntries(ctx, base.snapshot)
	if errors.Is(err, store.ErrNotFound) {
		return errIrreparable("the index manifest is missing, which says which rows are deleted and where keys are: %w", err)
	} else if err != nil {
		return err
	}
	vectors, err := vectorsIn(indexes)
	if err != nil {
		return err
	}
	if err := s.foldKept(ctx, base, vectors); err != nil {
		return err
	}
	if err := s.checkIndexes(ctx, base, indexes); err != nil {
		return err
	}
	if s.describe(base, vectors); s.result.IsEmpty() {
		return errAlreadyApplied
	}
	if s.options.Approve == nil {
		return nil
	}
	return s.options.Approve(ctx, s.result.Files)
}

// findIncomplete comes first, since the new totals would hide that a list has lost manifests.
func (s *salvage) findIncomplete(ctx context.Context, base *base) error {
	v := s.newVerifier()
	list, err := s.options.Accepted(v.headLists(ctx, base.snapshot), fileList)
	if err != nil && !isLoss(err) {
		return err
	}
	index, err := s.options.Accepted(v.index(ctx, base.snapshot, base.schema, asHead), fileIndexManifest)
	if err != nil && !isLoss(err) {
		return err
	}
	s.result.Incomplete = slices.Concat(list, index)
	return nil
}

func errIrreparable(format string, args ...any) error {
	return fault.Unsupportedf(format+"; bring it back from a backup, or roll back to a snapshot that does not need it", args...)
}

// findMetadata sorts out the manifests, and forgets missing statistics, over which
// every Java commit would fail.
func (s *salvage) findMetadata(ctx context.Context, base *base) error {
	statistics := s.statisticsLocation(base.snapshot.Statistics)
	var locations []string
	if isPlainName(base.snapshot.Statistics) {
		locations = append(locations, statistics)
	}
	for _, meta := range base.manifests {
		locations = append(locations, s.manifestLocation(meta.Name))
	}
	missing, err := s.notFound(ctx, locations)
	if err != nil {
		return err
	}
	if slices.Contains(missing, statistics) {
		s.result.Files = append(s.result.Files, table.Reference{Location: statistics, Kind: fileStatistics, Size: table.Unknown})
		base.snapshot.Statistics = ""
	}
	s.present, s.gone = nil, nil
	for _, meta := range base.manifests {
		switch location := s.manifestLocation(meta.Name); {
		case !slices.Contains(missing, location):
			s.present = append(s.present, meta)
		case meta.Deleted > 0:
			return errIrreparable("%s is missing, and without it %d deleted files would come back", location, meta.Deleted)
		case len(base.schema.PrimaryKeys) > 0 && len(s.present) > 0:
			return errIrreparable("%s is missing, and its files may have deleted keys that older files still have", location)
		case modeOf(base.schema).evolution:
			return errIrreparable("%s is missing, and its files may hold columns of other files' rows", location)
		default:
			s.gone = append(s.gone, meta)
		}
	}
	return nil
}

func (s *salvage) findDataFiles(ctx context.Context) error {
	const statsInBatch = 1024
	lost, batch := map[manifest.Identity]lostFile{}, map[string][]*manifest.Entry{}
	flush := func() error {
		missing, err := s.notFound(ctx, slices.Collect(maps.Keys(batch)))
		for _, location := range missing {
			for _, entry := range batch[location] {
				lost[entry.Identity()] = lostFile{entry, location}
			}
		}
		clear(batch)
		return err
	}
	var failure error
	_, err := foldLive(ctx, s.readEntries, s.present, func(_ int, entry *manifest.Entry, live bool) {
		if !live || failure != nil {
			return
		}
		var place place
		if place, failure = s.locator.ofEntry(ctx, s.on, entry); failure != nil {
			return
		}
		if batch[place.location] = append(batch[place.location], entry); len(batch) == statsInBatch {
			failure = flush()
		}
	})
	if err = cmp.Or(err, failure); err == nil {
		err = flush()
	}
	if err == nil {
		s.lost = lost
	}
	return err
}

// foldKept sums up the files that stay, and checks that they mean the same without the lost.
func (s *salvage) foldKept(ctx context.Context, base *base, vectors map[vectorKey]vector) error {
	entangled := map[bucketKey][]lostFile{}
	for _, file := range s.lost {
		key := bucketOfEntry(file.Entry)
		entangled[key] = append(entangled[key], file)
	}
	s.kept, s.orphaned = liveTotals{}, map[vectorKey]bool{}
	for key := range vectors {
		s.orphaned[key] = true
	}
	var refusal error
	stillLive, keyed, evolution := map[manifest.Identity]bool{}, len(base.schema.PrimaryKeys) > 0, modeOf(base.schema).evolution
	_, err := foldLive(ctx, s.readEntries, s.present, func(_ int, entry *manifest.Entry, live bool) {
		if !live {
			return
		}
		if identity := entry.Identity(); s.lost[identity].Entry != nil {
			stillLive[identity] = true
			return
		}
		key := bucketOfEntry(entry)
		s.kept.add(entry)
		delete(s.orphaned, vectorKey{key, entry.File.Name})
		if refusal == nil && (keyed || evolution) {
			refusal = refuseLoss(entangled[key], &entry.File, base.schema)
		}
	})
	if err == nil && len(stillLive) != len(s.lost) {
		return fault.Conflictf("another commit removed some of the missing files; run the check again")
	}
	return cmp.Or(err, refusal)
}

// refuseLoss fails if a kept file's rows depend on a lost file of its bucket.
func refuseLoss(lost []lostFile, kept *manifest.DataFile, s *tableschema.Schema) error {
	keyed, byField := len(s.PrimaryKeys) > 0, s.Options.Text("sequence.field", "") != ""
	for _, l := range lost {
		file := &l.File
		switch {
		case keyed && (file.DeleteRows == nil || *file.DeleteRows > 0) && (byField || kept.MinSequence <= file.MaxSequence):
			return errIrreparable("%s is missing, and without it deleted rows of %s could come back", l.location, kept.Name)
		case !keyed && file.FirstRowID != nil && kept.FirstRowID != nil &&
			*file.FirstRowID < *kept.FirstRowID+kept.Rows && *kept.FirstRowID < *file.FirstRowID+file.Rows:
			return errIrreparable("%s is missing, and holds columns of the rows in %s", l.location, kept.Name)
		}
	}
	return nil
}

// checkIndexes refuses the loss of an index file that a kept file needs.
func (s *salvage) checkIndexes(ctx context.Context, base *base, indexes []manifest.IndexEntry) error {
	var needed []string
	s.dirs = map[bucketKey]string{}
	for i := range indexes {
		index := &indexes[i]
		bucket := bucketOfIndex(index)
		switch {
		case index.Type == manifest.DeletionVectorIndex:
			if !slices.ContainsFunc(index.Vectors, func(v *manifest.DeletionVector) bool { return !s.orphaned[vectorKey{bucket, v.DataFile}] }) {
				continue
			}
		case index.Type != hashIndex && !modeOf(base.schema).evolution && len(s.lost)+len(s.gone) > 0:
			return fault.Unsupportedf("dropping files from under an index of type %q is not supported; drop the index first", index.Type)
		}
		place, err := s.locator.ofIndex(ctx, &root{snapshot: base.snapshot, on: s.on}, index)
		if err != nil {
			return err
		}
		if needed = append(needed, place.location); index.Type != manifest.DeletionVectorIndex {
			continue
		}
		if inside, ok := strings.CutPrefix(place.location, s.location+"/"); ok && index.ExternalPath == nil {
			s.dirs[bucket] = path.Dir(inside)
		} else if dirs, err := possibleDirsUnder(base.schema, bucket); err == nil {
			s.dirs[bucket] = dirs[0]
		}
	}
	missing, err := s.notFound(ctx, needed)
	if err == nil && len(missing) > 0 {
		return errIrreparable("the index file %s is missing, and without it deleted rows could come back or keys be doubled", missing[0])
	}
	return err
}

// describe counts the rows that no vector had deleted.
func (s *salvage) describe(base *base, vectors map[vectorKey]vector) {
	for _, meta := range s.gone {
		s.result.Files = append(s.result.Files, table.Reference{Location: s.manifestLocation(meta.Name), Kind: fileManifest, Size: meta.Size})
	}
	lostNames := map[string]bool{}
	for _, file := range s.lost {
		s.result.Files = append(s.result.Files, table.Reference{Location: file.location, Kind: fileData, Size: file.File.Size})
		s.result.Rows, lostNames[file.File.Name] = s.result.Rows+file.File.Rows, true
	}
	slices.SortFunc(s.result.Files, func(a, b table.Reference) int { return cmp.Compare(a.Location, b.Location) })
	if len(s.gone) > 0 {
		s.result.Rows = *base.snapshot.TotalRecordCount - s.kept.rows
	}
	for key := range s.orphaned {
		if len(s.gone) == 0 && !lostNames[key.name] {
			continue
		}
		if vectors[key].Cardinality == nil {
			s.result.Rows = table.Unknown
			return
		}
		s.result.Rows -= *vectors[key].Cardinality
	}
	s.result.Rows = max(s.result.Rows, table.Unknown)
}

func (s *salvage) entries(_ context.Context, _ *base, emit func(*manifest.Entry) error) error {
	for _, file := range slices.SortedFunc(maps.Values(s.lost), func(a, b lostFile) int { return cmp.Compare(a.location, b.location) }) {
		entry := *file.Entry
		entry.Kind = manifest.Delete
		if err := emit(&entry); err != nil {
			return err
		}
	}
	return nil
}

func (s *salvage) amend(ctx context.Context, base *base, files *metadataFiles, next *snapshot) (err error) {
	next.TotalRecordCount, next.Statistics = new(s.kept.rows), "" // they describe other rows
	next.setTotals(s.kept.Amount)
	acceptsLoss := len(s.result.Incomplete) > 0
	if acceptsLoss {
		next.Properties[acceptedProperty] = "true"
	}
	base.manifests = s.present
	if len(s.gone) > 0 || acceptsLoss {
		// Writers fail on a DELETE whose ADD has gone, and a merge drops those.
		target, err := manifestTargetSize(base)
		if err != nil {
			return err
		}
		merged, err := mergeManifests(ctx, files, base, target, mergeMemory)
		if err != nil {
			return err
		}
		base.manifests = slices.Concat(merged.kept, merged.written)
	}
	// An accepted loss gets an index manifest of its own, at which a search for losses ends.
	if next.IndexManifest == "" || len(s.orphaned) == 0 && !acceptsLoss {
		return nil
	}
	edit := &indexEdit{vectorFiles: vectorFiles{s.paimonTable, base.schema.Options.Bool(indexInDataDirOption, false)}, base: base, files: files, dirs: s.dirs}
	if edit.paths, err = newOutputPaths(s.location, base.schema.Options); err != nil {
		return err
	}
	if err := edit.carryOver(ctx, s.orphaned); err != nil {
		return err
	}
	next.IndexManifest, err = edit.finish(ctx)
	return err
}
