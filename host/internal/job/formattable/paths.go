package formattable

import (
	"fmt"
	"strconv"
	"strings"

	"maintd/host/internal/base/text"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// IsHidden reports whether readers pass over a file, or a directory and all in it.
func IsHidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_")
}

// Path is a partition's default directory, relative to the table's. It is the same
// for equal specs, and differs for others.
func (t *Table) Path(spec table.PartitionSpec) (string, error) {
	names := make([]string, len(t.Keys))
	for i, key := range t.Keys {
		value, ok := spec[key]
		switch {
		case !ok:
			return "", fmt.Errorf("partition %q has no value for the key %q, so its directory cannot be located", spec, key)
		case value == "" || t.ValueOnly && (value == "." || value == ".."):
			return "", fmt.Errorf("partition %q has the value %q, which cannot name a directory", spec, value)
		case t.ValueOnly:
			names[i] = text.EscapeFolder(value)
		default:
			names[i] = text.EscapeFolder(key) + "=" + text.EscapeFolder(value)
		}
	}
	if len(spec) != len(t.Keys) {
		return "", fmt.Errorf("partition %q has other keys than the table's, which are %q", spec, t.Keys)
	}
	return strings.Join(names, "/"), nil
}

// Directory is the location of a Path.
func (t *Table) Directory(path string) string {
	if path == "" {
		return t.Location
	}
	return store.Join(t.Location, path)
}

// Values is a spec as results show it, with nil for null.
func (t *Table) Values(spec table.PartitionSpec) map[string]*string {
	values := make(map[string]*string, len(spec))
	for key, value := range spec {
		values[key] = nil
		if value != t.DefaultName {
			values[key] = &value
		}
	}
	return values
}

// Value reads the name of a directory at the level of the given key. It reports
// false for one that is hidden, or is no partition's.
func (t *Table) Value(key, name string) (string, bool) {
	if t.ValueOnly {
		value := unescape(name)
		return value, value != "." && value != ".." && (!IsHidden(name) || value == t.DefaultName)
	}
	at := strings.LastIndexByte(strings.TrimSuffix(name, "="), '=')
	if at <= 0 || IsHidden(name) || unescape(name[:at]) != key {
		return "", false
	}
	return unescape(name[at+1:]), true
}

// unescape takes %XX for a character, not a byte, as Java does.
func unescape(name string) string {
	var plain strings.Builder
	for i := 0; i < len(name); i++ {
		if name[i] == '%' && i+2 < len(name) {
			if code, err := strconv.ParseUint(name[i+1:i+3], 16, 8); err == nil {
				plain.WriteRune(rune(code))
				i += 2
				continue
			}
		}
		plain.WriteByte(name[i])
	}
	return plain.String()
}
