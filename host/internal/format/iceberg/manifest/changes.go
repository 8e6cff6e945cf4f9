package manifest

import (
	"errors"
	"fmt"

	"maintd/host/internal/engine/avro"
	"maintd/host/internal/table"
)

// FileChange is what partition statistics need of an entry, which may be a deleted one.
type FileChange struct {
	Status     Status
	SnapshotID int64
	Content    Content
	Format     string
	Partition  *table.Partition // shared by equal entries of a manifest
	Rows, Size int64
}

// EachChange visits all entries in order.
func (m *Manifest) EachChange(visit func(FileChange)) error {
	partitions := map[string]*table.Partition{}
	err := m.avro.Each(func(r *avro.Record) error {
		file, _ := r.Get(idDataFile).(*avro.Record)
		if file == nil {
			return errors.New("an entry lacks its file")
		}
		c := FileChange{
			Status: Status(r.Int(idStatus, -1)), SnapshotID: r.Int(idSnapshot, m.File.SnapshotID),
			Content: Content(file.Int(idContent, 0)), Format: file.String(idFormat),
			Rows: file.Int(idRows, -1), Size: file.Int(idSize, -1),
		}
		if c.Status < Existing || c.Status > Deleted || c.Content < Data || c.Content > EqualityDeletes {
			return fmt.Errorf("entry %q has an unknown status or content", file.String(idPath))
		}
		var err error
		if c.Partition, err = m.partitionOf(file, partitions); err != nil {
			return err
		}
		visit(c)
		return nil
	})
	if err != nil {
		return fmt.Errorf("manifest %s: %w", m.File.Location, err)
	}
	return nil
}
