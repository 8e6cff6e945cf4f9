package manifest

import (
	"fmt"

	"maintd/host/internal/engine/avro"
	"maintd/host/internal/table"
)

// EachRemoved visits the files that the manifest's own snapshot removed. An entry's Ordinal counts
// only those, and it is valid during its visit.
func (m *Manifest) EachRemoved(visit func(*Entry) error) error {
	var e Entry
	ordinal, partitions := 0, map[string]*table.Partition{}
	err := m.avro.Each(func(r *avro.Record) error {
		if Status(r.Int(idStatus, -1)) != Deleted || r.Int(idSnapshot, m.File.SnapshotID) != m.File.SnapshotID {
			return nil
		}
		if err := m.decode(r, &e, partitions); err != nil {
			return err
		}
		e.Ordinal = ordinal
		ordinal++
		return visit(&e)
	})
	if err != nil {
		return fmt.Errorf("manifest %s: %w", m.File.Location, err)
	}
	return nil
}

// AddCopy records a copy of an entry's file as a new file, with the original's data sequence number and metrics.
func (w *Writer) AddCopy(source *Manifest, e *Entry, location string) error {
	set := avro.Values{
		idStatus: int(Added), idSnapshot: w.SnapshotID, idSequence: e.Sequence, idFileSequence: nil,
		idDataFile: avro.Edit{Base: e.file, Set: avro.Values{idPath: location}},
	}
	return w.append(source, avro.Edit{Base: e.entry, Set: set}, Added, e)
}
