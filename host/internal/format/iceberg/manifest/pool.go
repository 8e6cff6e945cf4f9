package manifest

import (
	"fmt"

	"maintd/host/internal/engine/avro"
	"maintd/host/internal/format/iceberg/meta"
)

// PassesOnSameRowIDs compares two lists' records of one manifest. The first
// commit after an upgrade to version 3 gives row ids to manifests that had none.
func (f *File) PassesOnSameRowIDs(other *File) bool {
	return f.stored.Int(idListFirstRow, -1) == other.stored.Int(idListFirstRow, -1)
}

// SummaryBytes is what a file counts for in a snapshot's total-files-size. A
// deletion vector counts for its own part of its file.
func (e *Entry) SummaryBytes() int64 { return summaryBytes(e.file) }

// EncodedLen is about what an entry takes up when it is held.
func (e *Entry) EncodedLen() int64 {
	const fixedPart = 256
	return int64(fixedPart + len(e.entry.Raw(idDataFile)) + len(e.Location))
}

// Pool lets the entries of several manifests, of one spec and content, be
// reordered and share manifests, whichever Avro schemas their writers chose.
type Pool struct {
	// source stands for all the manifests. Its schema has the fields of each.
	source *Manifest
	// copiesPartitions says that they all have one schema, and opaque partitions.
	copiesPartitions bool
}

// PoolKey is equal for manifests of one spec and content that can be in one Pool.
func (m *Manifest) PoolKey() *avro.Type {
	if m.hasOpaquePartitions() {
		return m.avro.Type
	}
	return nil
}

// Held is a copy of an entry that stays valid after EachLive has moved on.
type Held struct {
	Entry   Entry
	encoded []byte
}

// WithoutEntries returns a copy that has only the manifest's description and Avro schema.
func (m *Manifest) WithoutEntries() *Manifest {
	header := *m
	header.avro = &avro.File{Type: m.avro.Type, Header: map[string]string{}}
	return &header
}

// NewPool takes at least one manifest. It does not need their entries.
func NewPool(version int, spec *meta.Spec, manifests []*Manifest) (*Pool, error) {
	partition, copiesPartitions := partitionFields(spec), manifests[0].hasOpaquePartitions()
	if copiesPartitions {
		partition = nil
	}
	typ, err := entryType(version, partition)
	if err != nil {
		return nil, err
	}
	ownPartition, seen := typ.Field(idDataFile).Field(idPartition), map[*avro.Type]bool{}
	for _, m := range manifests {
		if !seen[m.avro.Type] {
			typ, seen[m.avro.Type] = typ.Extend(m.avro.Type), true
		}
	}
	if !copiesPartitions { // A manifest may have partition fields that its spec lacks.
		typ = typ.WithField(idDataFile, typ.Field(idDataFile).WithField(idPartition, ownPartition))
	}
	source := manifests[0].WithoutEntries()
	source.Spec, source.avro.Type = spec, typ
	return &Pool{source, copiesPartitions}, nil
}

// Hold copies an entry. Its partition is encoded anew, as a column may have been
// widened since. It is safe for concurrent use.
func (p *Pool) Hold(e *Entry) (*Held, error) {
	file := avro.Values{idContent: int(e.Content), idBlockSize: e.file.Int(idBlockSize, legacyBlockSize)}
	if !p.copiesPartitions {
		file[idPartition] = encodePartition(p.source.Spec, e.Partition)
	}
	encoded, err := p.source.avro.Type.Encode(avro.Edit{Base: e.entry, Set: avro.Values{
		idSnapshot: e.SnapshotID, idDataFile: avro.Edit{Base: e.file, Set: file},
	}})
	if err != nil {
		return nil, fmt.Errorf("the entry of %s does not fit with those of other manifests: %w", e.Location, err)
	}
	held := &Held{Entry: *e, encoded: encoded}
	held.Entry.entry, held.Entry.file = nil, nil
	return held, nil
}

// Carry writes a held entry as Existing.
func (p *Pool) Carry(w *Writer, held *Held) error {
	e := held.Entry
	e.entry = p.source.avro.Type.Decode(held.encoded)
	e.file, _ = e.entry.Get(idDataFile).(*avro.Record)
	return w.Carry(p.source, &e, Existing)
}
