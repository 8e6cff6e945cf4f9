package iceberg

import (
	"context"
	"slices"

	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/table"
)

// holdings remembers what manifests hold, by location. They never change, so a
// job reads each once, however many attempts and commits it makes.
type holdings struct {
	scan    *scan
	data    map[string][]*table.File
	deletes map[string][]*deleteFile
	scanned map[deleteID][]*deleteFile
}

func newHoldings(s *scan) *holdings {
	h := &holdings{scan: s, data: map[string][]*table.File{}, deletes: map[string][]*deleteFile{}, scanned: map[deleteID][]*deleteFile{}}
	for _, unit := range s.units {
		for _, f := range unit.Files {
			home := entryOf(f).manifest.Location
			h.data[home] = append(h.data[home], f)
		}
	}
	for _, d := range s.deletes.all {
		h.deletes[d.manifest.Location] = append(h.deletes[d.manifest.Location], d)
		h.scanned[d.deleteID] = append(h.scanned[d.deleteID], d)
	}
	return h
}

func unread[T any](manifests []*manifest.File, known map[string]T) []*manifest.File {
	return slices.DeleteFunc(slices.Clone(manifests), func(m *manifest.File) bool {
		_, ok := known[m.Location]
		return ok
	})
}

func (h *holdings) readData(ctx context.Context, a *attempt, manifests []*manifest.File) error {
	manifests = unread(manifests, h.data)
	found, err := h.scan.readFiles(ctx, a.reader, a.layout, manifests, nil)
	if err != nil {
		return err
	}
	for i, m := range manifests {
		h.data[m.Location] = found[i]
	}
	return nil
}

// liveDeletes returns the deletes of an attempt's parent.
func (h *holdings) liveDeletes(ctx context.Context, a *attempt) (live []*deleteFile, err error) {
	manifests := slices.DeleteFunc(slices.Clone(a.list.Files), func(m *manifest.File) bool { return !holdsDeletes(m) })
	fresh := unread(manifests, h.deletes)
	found, err := readDeletes(ctx, a.reader, a.layout, h.scan.layout, fresh)
	if err != nil {
		return nil, err
	}
	for i, m := range fresh {
		h.deletes[m.Location] = found[i]
	}
	listed := make(map[string][]*deleteFile, len(manifests))
	for _, m := range manifests {
		listed[m.Location], live = h.deletes[m.Location], append(live, h.deletes[m.Location]...)
	}
	h.deletes = listed
	return live, nil
}
