package job

import (
	"encoding/json"
	"strconv"

	"maintd/host/internal/table"
)

// Figure is a count or size that may be table.Unknown, which is null in JSON.
type Figure int64

// IsKnown reports whether the figure is a number.
func (f Figure) IsKnown() bool { return f != table.Unknown }

func (f Figure) String() string {
	if !f.IsKnown() {
		return "unknown"
	}
	return strconv.FormatInt(int64(f), 10)
}

// MarshalJSON implements json.Marshaler.
func (f Figure) MarshalJSON() ([]byte, error) {
	if !f.IsKnown() {
		return []byte("null"), nil
	}
	return []byte(f.String()), nil
}

// UnmarshalJSON implements json.Unmarshaler, so that null does not become zero.
func (f *Figure) UnmarshalJSON(data []byte) error {
	*f = table.Unknown
	return json.Unmarshal(data, (*int64)(f))
}
