package job

import (
	"encoding/json"

	"maintd/host/internal/table"
)

// UnmarshalJSON implements json.Unmarshaler, so that null does not become zero.
func (f *Figure) UnmarshalJSON(data []byte) error {
	*f = table.Unknown
	return json.Unmarshal(data, (*int64)(f))
}
