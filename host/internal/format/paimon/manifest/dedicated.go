package manifest

import "strings"

// IsDedicated reports whether a data file holds blob or vector columns of rows that an ordinary
// file has too. Readers also go by the name alone.
func IsDedicated(name string) bool { return IsBlobFile(name) || strings.Contains(name, ".vector.") }

// IsBlobFile reports whether a data file holds the values of a blob column.
func IsBlobFile(name string) bool {
	return strings.HasSuffix(name, ".blob") || strings.HasSuffix(name, ".video")
}
