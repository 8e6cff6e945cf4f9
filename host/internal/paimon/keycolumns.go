package paimon

import (
	"encoding/json"

	"maintd/host/internal/paimon/tableschema"
	"maintd/host/internal/schema"
)

// KeyColumns returns the partition columns, or none if their types cannot be read.
func (t *formatTable) KeyColumns() schema.Schema {
	encoded, err := json.Marshal(t.schema)
	if err != nil {
		return nil
	}
	parsed, err := tableschema.Parse(encoded)
	if err != nil {
		return nil
	}
	return parsed.PartitionKeys
}
