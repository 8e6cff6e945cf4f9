package cleanup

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
	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/format/paimon/scan/reach"
	"maintd/host/internal/format/paimon/scan/verify"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// mergeMemory bounds the manifests that are kept in memory while the remaining ones are merged.
const mergeMemory = 64 << 20

// dropMissingChange is the change that takes missing files and manifests out of a branch.
type dropMissingChange struct {
	*meta.Branch
	options table.DropOptions
	// lost has the data files that the first attempt did not find, and is nil before.
	lost map[manifest.Identity]lostFile

	// The rest describes the current attempt.
	refs          *reach.BranchRefs
	locator       *reach.Locator
	present, gone []manifest.Meta
	kept          liveTotals
	// orphaned are the vectors of files that are not kept.
	orphaned map[meta.VectorKey]bool
	dirs     map[meta.BucketKey]string
	result   table.Dropped
}

type lostFile struct {
	*manifest.Entry
	location string
}

func (c Cleaner) DropMissing(ctx context.Context, options table.DropOptions) (table.Dropped, error) {
	b, err := c.Table.OpenBranch(ctx, options.Branch)
	if err != nil {
		return table.Dropped{}, err
	}
	s := &dropMissingChange{Branch: b, options: options}
	committer := commit.New(b, s, options.Origin)
	if options.DryRun {
		err = s.preview(ctx)
	} else {
		var id int64
		id, err = committer.Run(ctx)
		if committer.Published {
			s.result.Committed, s.result.SnapshotID = true, id
		} else {
			s.result = table.Dropped{}
		}
	}
	if errors.Is(err, store.ErrNotFound) && strings.Contains(err.Error(), "/manifest-list-") {
		err = fmt.Errorf("nothing says which files a snapshot has without its manifest lists; roll back to a snapshot that has them: %w", err)
	}
	return s.result, err
}

func (s *dropMissingChange) preview(ctx context.Context) (err error) {
	base := &commit.Base{}
	if base.Snapshot, base.Schema, err = s.HeadAndSchema(ctx); err != nil {
		return err
	}
	if err := meta.RefuseCommit(base.Schema, base.Snapshot); err != nil {
		return err
	}
	if base.Manifests, err = s.ReadManifests(ctx, base.Snapshot); err != nil {
		return err
	}
	if err := s.Check(ctx, base); !errors.Is(err, commit.ErrAlreadyApplied) {
		return err
	}
	return nil
}

var _ commit.Repairer = (*dropMissingChange)(nil)

// Repairs implements commit.Repairer.
func (*dropMissingChange) Repairs() {}

// Kind says that rows change. Streams pass over it.
func (*dropMissingChange) Kind() string { return meta.KindOverwrite }

func (s *dropMissingChange) Check(ctx context.Context, base *commit.Base) error {
	if base.Snapshot == nil {
		return commit.ErrAlreadyApplied
	}
	schemas := meta.NewSchemaHistory(s.Branch, base.Schema)
	if err := cmp.Or(meta.RefuseCleaning(base.Schema), meta.RefuseHiddenReferences(base.Snapshot), schemas.CheckPartitioning(ctx, base.Snapshot)); err != nil {
		return err
	}
	s.refs, s.locator, s.result = &reach.BranchRefs{Branch: s.Branch, Schema: base.Schema}, reach.NewLocator(s.Table), table.Dropped{}
	if err := s.findIncomplete(ctx, base); err != nil {
		return err
	}
	if err := s.findStatistics(ctx, base); err != nil {
		return err
	}
	if err := s.findManifests(ctx, base); err != nil {
		return err
	}
	if s.lost == nil {
		if err := s.findDataFiles(ctx); err != nil {
			return err
		}
	}
	indexes, err := s.ReadIndexEntries(ctx, base.Snapshot)
	if errors.Is(err, store.ErrNotFound) {
		return errIrreparable("the index manifest is missing, which says which rows are deleted and where keys are: %w", err)
	} else if err != nil {
		return err
	}
	vectors, err := scan.VectorsIn(indexes)
	if err != nil {
		return err
	}
	if err := s.foldKept(ctx, base, vectors); err != nil {
		return err
	}
	if err := s.checkIndexes(ctx, base, indexes); err != nil {
		return err
	}
	s.fillResult(base, vectors)
	if s.result.IsEmpty() {
		return commit.ErrAlreadyApplied
	}
	if s.options.Approve == nil {
		return nil
	}
	return s.options.Approve(ctx, s.result.Files)
}

// findIncomplete comes first, since the new totals would hide that a list has lost manifests.
func (s *dropMissingChange) findIncomplete(ctx context.Context, base *commit.Base) error {
	v := verify.New(s.Branch)
	list, err := s.options.Accepted(v.CheckHeadLists(ctx, base.Snapshot), meta.FileList)
	if err != nil && !meta.IsLoss(err) {
		return err
	}
	index, err := s.options.Accepted(v.CheckIndex(ctx, base.Snapshot, base.Schema, verify.AsHead), meta.FileIndexManifest)
	if err != nil && !meta.IsLoss(err) {
		return err
	}
	s.result.Incomplete = slices.Concat(list, index)
	return nil
}

func errIrreparable(format string, args ...any) error {
	return fault.Unsupportedf(format+"; bring it back from a backup, or roll back to a snapshot that does not need it", args...)
}

// findStatistics forgets a missing or damaged statistics file, over which every Java commit would fail.
func (s *dropMissingChange) findStatistics(ctx context.Context, base *commit.Base) error {
	_, err := s.ReadStatistics(ctx, base.Snapshot)
	if !meta.IsLoss(err) {
		return err
	}
	location := s.StatisticsLocation(base.Snapshot.Statistics)
	file := table.Reference{Location: location, Kind: meta.FileStatistics, Size: table.Unknown}
	if errors.Is(err, store.ErrNotFound) {
		s.result.Files = append(s.result.Files, file)
	} else {
		s.result.Damaged = append(s.result.Damaged, file)
	}
	base.Snapshot.Statistics = ""
	return nil
}

// findManifests sorts them into those that are present and those that are gone.
func (s *dropMissingChange) findManifests(ctx context.Context, base *commit.Base) error {
	var locations []string
	for _, meta := range base.Manifests {
		locations = append(locations, s.ManifestLocation(meta.Name))
	}
	missing, err := s.MissingFiles(ctx, locations)
	if err != nil {
		return err
	}
	s.present, s.gone = nil, nil
	for _, listed := range base.Manifests {
		switch location := s.ManifestLocation(listed.Name); {
		case !slices.Contains(missing, location):
			s.present = append(s.present, listed)
		case listed.Deleted > 0:
			return errIrreparable("%s is missing, and without it %d deleted files would come back", location, listed.Deleted)
		case len(base.Schema.PrimaryKeys) > 0 && len(s.present) > 0:
			return errIrreparable("%s is missing, and its files may have deleted keys that older files still have", location)
		case meta.ModeOf(base.Schema).Evolution:
			return errIrreparable("%s is missing, and its files may hold columns of other files' rows", location)
		default:
			s.gone = append(s.gone, listed)
		}
	}
	return nil
}

func (s *dropMissingChange) findDataFiles(ctx context.Context) error {
	const statsInBatch = 1024
	lost, batch := map[manifest.Identity]lostFile{}, map[string][]*manifest.Entry{}
	flush := func() error {
		missing, err := s.MissingFiles(ctx, slices.Collect(maps.Keys(batch)))
		for _, location := range missing {
			for _, entry := range batch[location] {
				lost[entry.Identity()] = lostFile{entry, location}
			}
		}
		clear(batch)
		return err
	}
	var failure error
	err := s.EachLive(ctx, s.present, func(entry *manifest.Entry) {
		if failure != nil {
			return
		}
		var place reach.FilePlace
		if place, failure = s.locator.LocateEntry(ctx, s.refs, entry); failure != nil {
			return
		}
		batch[place.Location] = append(batch[place.Location], entry)
		if len(batch) == statsInBatch {
			failure = flush()
		}
	})
	err = cmp.Or(err, failure)
	if err == nil {
		err = flush()
	}
	if err == nil {
		s.lost = lost
	}
	return err
}

// foldKept sums up the files that stay, and checks that they mean the same without the lost.
func (s *dropMissingChange) foldKept(ctx context.Context, base *commit.Base, vectors map[meta.VectorKey]scan.Vector) error {
	entangled := map[meta.BucketKey][]lostFile{}
	for _, file := range s.lost {
		key := meta.BucketOfEntry(file.Entry)
		entangled[key] = append(entangled[key], file)
	}
	s.kept, s.orphaned = liveTotals{}, map[meta.VectorKey]bool{}
	for key := range vectors {
		s.orphaned[key] = true
	}
	var refusal error
	stillLive, keyed, evolution := map[manifest.Identity]bool{}, len(base.Schema.PrimaryKeys) > 0, meta.ModeOf(base.Schema).Evolution
	err := s.EachLive(ctx, s.present, func(entry *manifest.Entry) {
		if identity := entry.Identity(); s.lost[identity].Entry != nil {
			stillLive[identity] = true
			return
		}
		key := meta.BucketOfEntry(entry)
		s.kept.add(entry)
		delete(s.orphaned, meta.VectorKey{BucketKey: key, Name: entry.File.Name})
		if refusal == nil && (keyed || evolution) {
			refusal = refuseLoss(entangled[key], &entry.File, base.Schema)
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
func (s *dropMissingChange) checkIndexes(ctx context.Context, base *commit.Base, indexes []manifest.IndexEntry) error {
	var needed []string
	s.dirs = map[meta.BucketKey]string{}
	for i := range indexes {
		index := &indexes[i]
		bucket := meta.BucketOfIndex(index)
		switch {
		case index.Type == manifest.DeletionVectorIndex:
			if !slices.ContainsFunc(index.Vectors, func(v *manifest.DeletionVector) bool {
				return !s.orphaned[meta.VectorKey{BucketKey: bucket, Name: v.DataFile}]
			}) {
				continue
			}
		case index.Type != meta.HashIndex && !meta.ModeOf(base.Schema).Evolution && len(s.lost)+len(s.gone) > 0:
			return fault.Unsupportedf("dropping files from under an index of type %q is not supported; drop the index first", index.Type)
		}
		place, err := s.locator.LocateIndex(ctx, &reach.Root{Snapshot: base.Snapshot, Branch: s.refs}, index)
		if err != nil {
			return err
		}
		needed = append(needed, place.Location)
		if index.Type != manifest.DeletionVectorIndex {
			continue
		}
		if inside, ok := strings.CutPrefix(place.Location, s.Location()+"/"); ok && index.ExternalPath == nil {
			s.dirs[bucket] = path.Dir(inside)
		} else if dirs, err := meta.PossibleDirsUnder(base.Schema, bucket); err == nil {
			s.dirs[bucket] = dirs[0]
		}
	}
	missing, err := s.MissingFiles(ctx, needed)
	if err == nil && len(missing) > 0 {
		return errIrreparable("the index file %s is missing, and without it deleted rows could come back or keys be doubled", missing[0])
	}
	return err
}

// fillResult counts the rows that no vector had deleted.
func (s *dropMissingChange) fillResult(base *commit.Base, vectors map[meta.VectorKey]scan.Vector) {
	for _, listed := range s.gone {
		s.result.Files = append(s.result.Files, table.Reference{
			Location: s.ManifestLocation(listed.Name), Kind: meta.FileManifest, Size: listed.Size,
		})
	}
	lostNames := map[string]bool{}
	for _, file := range s.lost {
		s.result.Files = append(s.result.Files, table.Reference{Location: file.location, Kind: meta.FileData, Size: file.File.Size})
		s.result.Rows, lostNames[file.File.Name] = s.result.Rows+file.File.Rows, true
	}
	slices.SortFunc(s.result.Files, func(a, b table.Reference) int { return cmp.Compare(a.Location, b.Location) })
	if len(s.gone) > 0 {
		s.result.Rows = *base.Snapshot.TotalRecordCount - s.kept.rows
	}
	for key := range s.orphaned {
		if len(s.gone) == 0 && !lostNames[key.Name] {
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

func (s *dropMissingChange) Entries(_ context.Context, _ *commit.Base, emit func(*manifest.Entry) error) error {
	for _, file := range slices.SortedFunc(maps.Values(s.lost), func(a, b lostFile) int { return cmp.Compare(a.location, b.location) }) {
		entry := *file.Entry
		entry.Kind = manifest.Delete
		if err := emit(&entry); err != nil {
			return err
		}
	}
	return nil
}

func (s *dropMissingChange) Amend(ctx context.Context, base *commit.Base, files *commit.MetadataFiles, next *meta.Snapshot) (err error) {
	next.TotalRecordCount, next.Statistics = new(s.kept.rows), "" // they describe other rows
	next.SetTotals(s.kept.Amount)
	acceptsLoss := len(s.result.Incomplete) > 0
	if acceptsLoss {
		next.Properties[meta.AcceptedProperty] = "true"
	}
	base.Manifests = s.present
	if len(s.gone) > 0 || acceptsLoss {
		// Writers fail on a DELETE whose ADD has gone, and a merge drops those.
		target, err := commit.ManifestTargetSize(base)
		if err != nil {
			return err
		}
		merged, err := commit.MergeManifests(ctx, files, base, target, table.ManifestOptions{Memory: mergeMemory})
		if err != nil {
			return err
		}
		base.Manifests = slices.Concat(merged.Kept, merged.Written)
	}
	// An accepted loss gets an index manifest of its own, at which a search for losses ends.
	if next.IndexManifest == "" || len(s.orphaned) == 0 && !acceptsLoss {
		return nil
	}
	edit := &commit.IndexEdit{
		VectorFiles: scan.VectorFiles{Table: s.Table, InDataDir: base.Schema.Options.Bool(meta.IndexInDataDirOption, false)},
		Base:        base, Files: files, Dirs: s.dirs,
	}
	if edit.Paths, err = commit.NewOutputPaths(s.Location(), base.Schema.Options); err != nil {
		return err
	}
	if err := edit.CarryOver(ctx, s.orphaned); err != nil {
		return err
	}
	next.IndexManifest, err = edit.Finish(ctx)
	return err
}
