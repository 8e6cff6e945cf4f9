package compact

import (
	"context"
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/table"
)

// bucketFiles are the live files of one bucket.
type bucketFiles map[manifest.Identity]*table.File

// bucketWatch follows some buckets of a scan into later snapshots. It reads each
// manifest at most once.
type bucketWatch struct {
	scan     *scan.Scan
	keyTypes []schema.Type
	units    map[meta.BucketKey]*table.Unit
	read     map[string][]bucketEntry // by manifest
}

// bucketEntry adds a file to a watched bucket or, without one, deletes it.
type bucketEntry struct {
	bucket   meta.BucketKey
	identity manifest.Identity
	place    scan.Placement
	file     *table.File
}

func newBucketWatch(s *scan.Scan) *bucketWatch {
	return &bucketWatch{
		scan: s, keyTypes: tableschema.TypesOf(scan.SortKey(s.Schemas.Current)), units: map[meta.BucketKey]*table.Unit{},
		read: map[string][]bucketEntry{},
	}
}

func (w *bucketWatch) add(unit *table.Unit) {
	w.units[scan.LiveFileOf(unit.Files[0]).Bucket.BucketKey] = unit
}

// describe gives what the rules for sorted runs look at.
func (w *bucketWatch) describe(data *manifest.DataFile) *table.File {
	keys, _ := scan.KeysOf(data, w.keyTypes)
	return &table.File{
		Location: data.Name, Level: int(data.Level), MinSequence: data.MinSequence, MaxSequence: data.MaxSequence, Keys: keys,
	}
}

func (w *bucketWatch) filesAt(ctx context.Context, base *commit.Base) (map[meta.BucketKey]bucketFiles, error) {
	scanned := map[string]bool{}
	for _, meta := range w.scan.Manifests {
		scanned[meta.Name] = true
	}
	// The scan already covers its own manifests, unless some were merged or rolled back.
	manifests := slices.DeleteFunc(slices.Clone(base.Manifests), func(m manifest.Meta) bool { return scanned[m.Name] })
	extendsScan := len(base.Manifests)-len(manifests) == len(w.scan.Manifests)
	if !extendsScan {
		manifests = base.Manifests
	}
	if err := meta.FoldUnread(ctx, w.scan.Branch.ReadAndCacheEntries, manifests, w.read, w.note); err != nil {
		return nil, err
	}
	live := map[meta.BucketKey]bucketFiles{}
	for key, unit := range w.units {
		live[key] = bucketFiles{}
		if extendsScan {
			for _, file := range unit.Files {
				live[key][scan.LiveFileOf(file).Identity] = file
			}
		}
	}
	for _, meta := range manifests {
		for _, entry := range w.read[meta.Name] {
			live[entry.bucket][entry.identity] = entry.file
			if entry.file == nil {
				delete(live[entry.bucket], entry.identity)
			}
		}
	}
	return live, nil
}

// deletedPlacementsAt returns what a base deletes in the manifests that filesAt has read.
func (w *bucketWatch) deletedPlacementsAt(base *commit.Base) map[scan.Placement]bool {
	deletedAt := map[scan.Placement]bool{}
	for _, meta := range base.Manifests {
		for _, entry := range w.read[meta.Name] {
			if entry.file == nil {
				deletedAt[entry.place] = true
			}
		}
	}
	return deletedAt
}

func (w *bucketWatch) note(entries *[]bucketEntry, entry *manifest.Entry) {
	if key := meta.BucketOfEntry(entry); w.units[key] != nil {
		noted := bucketEntry{bucket: key, identity: entry.Identity(), place: scan.PlacementOf(&entry.File)}
		if entry.Kind == manifest.Add {
			noted.file = w.describe(&entry.File)
			if entry.File.Level == 0 {
				noted.file.Entry = new(*entry) // in case it must be read
			}
		}
		*entries = append(*entries, noted)
	}
}
