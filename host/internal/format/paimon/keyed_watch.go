package paimon

import (
	"context"
	"slices"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/table"
)

// bucketFiles are the live files of one bucket.
type bucketFiles map[manifest.Identity]*table.File

// bucketWatch follows some buckets of a scan into later snapshots. It reads each
// manifest at most once.
type bucketWatch struct {
	scan     *scan
	keyTypes []schema.Type
	units    map[bucketKey]*table.Unit
	read     map[string][]bucketEntry // by manifest
}

// bucketEntry adds a file to a watched bucket or, without one, deletes it.
type bucketEntry struct {
	bucket   bucketKey
	identity manifest.Identity
	place    placement
	file     *table.File
}

func newBucketWatch(s *scan) *bucketWatch {
	return &bucketWatch{scan: s, keyTypes: tableschema.TypesOf(sortKey(s.schemas.current)), units: map[bucketKey]*table.Unit{}, read: map[string][]bucketEntry{}}
}

func (w *bucketWatch) add(unit *table.Unit) {
	w.units[liveFileOf(unit.Files[0]).bucket.bucketKey] = unit
}

// describe gives what the rules for sorted runs look at.
func (w *bucketWatch) describe(data *manifest.DataFile) *table.File {
	keys, _ := keysOf(data, w.keyTypes)
	return &table.File{Location: data.Name, Level: int(data.Level), MinSequence: data.MinSequence, MaxSequence: data.MaxSequence, Keys: keys}
}

func (w *bucketWatch) filesAt(ctx context.Context, base *base) (map[bucketKey]bucketFiles, error) {
	scanned := map[string]bool{}
	for _, meta := range w.scan.manifests {
		scanned[meta.Name] = true
	}
	// The scan stands for its manifests, unless some were merged or rolled back.
	manifests := slices.DeleteFunc(slices.Clone(base.manifests), func(m manifest.Meta) bool { return scanned[m.Name] })
	extendsScan := len(base.manifests)-len(manifests) == len(w.scan.manifests)
	if !extendsScan {
		manifests = base.manifests
	}
	if err := w.readManifests(ctx, manifests); err != nil {
		return nil, err
	}
	live := map[bucketKey]bucketFiles{}
	for key, unit := range w.units {
		if live[key] = (bucketFiles{}); extendsScan {
			for _, file := range unit.Files {
				live[key][liveFileOf(file).identity] = file
			}
		}
	}
	for _, meta := range manifests {
		for _, entry := range w.read[meta.Name] {
			if live[entry.bucket][entry.identity] = entry.file; entry.file == nil {
				delete(live[entry.bucket], entry.identity)
			}
		}
	}
	return live, nil
}

// vacatedAt returns what a base deletes in the manifests that filesAt has read.
func (w *bucketWatch) vacatedAt(base *base) map[placement]bool {
	vacated := map[placement]bool{}
	for _, meta := range base.manifests {
		for _, entry := range w.read[meta.Name] {
			if entry.file == nil {
				vacated[entry.place] = true
			}
		}
	}
	return vacated
}

func (w *bucketWatch) readManifests(ctx context.Context, manifests []manifest.Meta) error {
	unread := slices.DeleteFunc(slices.Clone(manifests), func(m manifest.Meta) bool { _, seen := w.read[m.Name]; return seen })
	entries := make([][]bucketEntry, len(unread))
	err := parallel.Range(ctx, parallelReads, len(unread), func(ctx context.Context, i int) error {
		return w.scan.branch.eachEntry(ctx, unread[i], func(entry *manifest.Entry) error {
			if key := bucketOfEntry(entry); w.units[key] != nil {
				noted := bucketEntry{bucket: key, identity: entry.Identity(), place: placementOf(&entry.File)}
				if entry.Kind == manifest.Add {
					noted.file = w.describe(&entry.File)
				}
				entries[i] = append(entries[i], noted)
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	for i, meta := range unread {
		w.read[meta.Name] = entries[i]
	}
	return nil
}
