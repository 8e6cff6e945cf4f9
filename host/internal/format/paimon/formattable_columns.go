package paimon

import (
	"encoding/json"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/tableschema"
)

// Columns returns the columns with their types, or nil if the schema cannot be parsed.
func (t *formatTable) Columns() schema.Schema {
	encoded, err := json.Marshal(t.schema)
	if err != nil {
		return nil
	}
	parsed, err := tableschema.Parse(encoded)
	if err != nil {
		return nil
	}
	return parsed.Columns
}
