package tableschema

import (
	"slices"
	"strings"

	"maintd/host/internal/base/schema"
)

const (
	blobType   = "BLOB"
	vectorType = "VECTOR"
)

// BlobType is the type of a BLOB column to whoever wants its values, which maintd never reads.
var BlobType = schema.Type{Kind: schema.Opaque, Name: blobType}

// resolveStorage works out where the blob and vector columns are stored. An ordinary data
// file has an inline or managed blob as the bytes of a descriptor or a view, which say where the value is.
func (s *Schema) resolveStorage(isKeyed bool) {
	inline := slices.Concat(namesIn(s.Options.descriptorFields()), namesIn(s.Options["blob-view-field"]))
	_, hasVectorFiles := s.Options["vector.file.format"]
	for i := range s.Columns {
		column := &s.Columns[i]
		switch blob := s.blobIn(column); {
		case blob == column && slices.Contains(inline, column.Name):
			blob.Type = schema.Type{Kind: schema.Binary}
		case blob != nil && isKeyed:
			blob.Type = schema.Type{Kind: schema.Binary}
			s.ManagedBlobs = append(s.ManagedBlobs, *column)
		case blob != nil, s.declared[column.ID] == vectorType && hasVectorFiles:
			s.Dedicated = append(s.Dedicated, *column)
		}
	}
	if len(s.Dedicated) > 0 && s.Options.Bool("data-evolution.write-cols-optimization.enabled", false) {
		s.ImpliedWriteColumns = s.OrdinaryWriteColumns()
	}
}

func (o Options) descriptorFields() string {
	return o.Text("blob-descriptor-field", o["blob.stored-descriptor-fields"])
}

// HasBlobDescriptors reports whether the values of some column are the paths of files.
func (o Options) HasBlobDescriptors() bool { return strings.TrimSpace(o.descriptorFields()) != "" }

func namesIn(list string) (names []string) {
	for name := range strings.SplitSeq(list, ",") {
		names = append(names, strings.TrimSpace(name))
	}
	return names
}

// IsBlob reports whether a field is declared as BLOB, however it is stored.
func (s *Schema) IsBlob(fieldID int) bool { return s.declared[fieldID] == blobType }

// blobIn returns the BLOB of a column that is a BLOB, an ARRAY<BLOB> or a MAP<K, BLOB>, and else nil.
func (s *Schema) blobIn(column *schema.Field) *schema.Field {
	field := column
	if kind, parts := column.Type.Kind, column.Type.Fields; kind == schema.List || kind == schema.Map {
		field = &parts[len(parts)-1]
	}
	if !s.IsBlob(field.ID) {
		return nil
	}
	return field
}

// IsDedicated reports whether a column's values are in blob or vector files.
func (s *Schema) IsDedicated(fieldID int) bool {
	return slices.ContainsFunc(s.Dedicated, func(f schema.Field) bool { return f.ID == fieldID })
}

// Ordinary returns the schema of the ordinary data files, which lack the dedicated columns.
func (s *Schema) Ordinary() *Schema {
	ordinary := *s
	ordinary.Columns = slices.DeleteFunc(slices.Clone(s.Columns), func(f schema.Field) bool { return s.IsDedicated(f.ID) })
	ordinary.Positions = positionsOf(ordinary.Columns)
	return &ordinary
}

// OrdinaryWriteColumns is what a manifest entry records of a file that has every ordinary
// column. It is nil if those are all the columns.
func (s *Schema) OrdinaryWriteColumns() *[]string {
	if len(s.Dedicated) == 0 {
		return nil
	}
	var names []string
	for _, column := range s.Ordinary().Columns {
		names = append(names, column.Name)
	}
	return &names
}
