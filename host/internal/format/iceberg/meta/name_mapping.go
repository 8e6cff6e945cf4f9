package meta

import (
	"encoding/json"

	"github.com/apache/iceberg-go"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/rewrite"
)

const nameMappingKey = "schema.name-mapping.default"

// ReadRules say how Java reads the table's imported files.
func (t *Table) ReadRules() rewrite.Rules {
	_, hasMapping := t.Properties[nameMappingKey]
	return rewrite.Rules{Format: rewrite.Iceberg, ByPosition: !hasMapping}
}

// NameMapping gives field ids to the columns of data files that were written without any.
func (t *Table) NameMapping() ([]rewrite.Name, error) {
	var mapping iceberg.NameMapping
	if err := json.Unmarshal([]byte(t.Properties.Get(nameMappingKey, "[]")), &mapping); err != nil {
		return nil, fault.Unsupportedf("table property schema.name-mapping.default is not a name mapping: %w", err)
	}
	return mappedNames(mapping), nil
}

// mappedNames leaves out what the mapping gives no id, as readers do.
func mappedNames(mapping []iceberg.MappedField) []rewrite.Name {
	var names []rewrite.Name
	for _, f := range mapping {
		if f.FieldID != nil {
			names = append(names, rewrite.Name{ID: *f.FieldID, Names: f.Names, Children: mappedNames(f.Fields)})
		}
	}
	return names
}
