package rewrite

import (
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/pq"
	"maintd/host/internal/engine/rewrite/sharedmap"
)

// showPlainMaps gives a file that was just opened a layout in which its shredded maps are plain ones.
func (f *Files) showPlainMaps(file *pq.File) (err error) {
	f.maps, err = sharedmap.NewAssembler(file.Layout, file.KeyValue(sharedmap.FooterKey))
	if f.maps != nil {
		file.Layout = f.maps.Layout
	}
	return err
}

// storedLeaves returns what must be read for some leaves of that layout.
func (f *Files) storedLeaves(leaves []*column.Leaf) ([]*column.Leaf, error) {
	if f.maps == nil {
		return leaves, nil
	}
	return f.maps.Select(leaves, f.mapsHeld.Raise)
}

// assemble puts the maps of a batch together, and pays for that and for its variants, which the
// projection puts together. Both are read from more columns than were planned for.
func (f *Files) assemble(batch *column.Batch) (_ *column.Batch, err error) {
	if f.maps == nil && !f.projection.Assembles() {
		return batch, nil
	}
	decoders := f.plan.limits.Memory(len(batch.Columns)) - f.plan.limits.Memory(len(f.layout.Leaves))
	if f.maps != nil {
		if batch, err = f.maps.Assemble(batch); err != nil {
			return nil, err
		}
	}
	return batch, f.assembly.Raise(max(decoders, 0) + f.projection.AssemblyBytes(batch))
}
