package store

import (
	"path"
	"path/filepath"
	"strings"
)

var schemeAliases = map[string]string{"s3a": "s3", "s3n": "s3", "gcs": "gs", "abfss": "abfs", "wasbs": "wasb"}

// LocalPath returns a location on local disk without its scheme.
func LocalPath(location string) string {
	return path.Clean(strings.TrimPrefix(strings.TrimPrefix(location, "file://localhost"), "file:"))
}

// Canonical is equal for the spellings of one folder.
func Canonical(location string) string {
	if IsLocal(location) {
		if resolved, err := filepath.EvalSymlinks(LocalPath(location)); err == nil {
			return resolved
		}
		return LocalPath(location)
	}
	scheme, rest, _ := strings.Cut(location, "://")
	scheme = strings.ToLower(scheme)
	if schemeAliases[scheme] != "" {
		scheme = schemeAliases[scheme]
	}
	return scheme + "://" + strings.TrimRight(rest, "/")
}

// IsWithin reports whether a location is a folder or lies in it. Both are canonical.
func IsWithin(location, dir string) bool {
	return location == dir || strings.HasPrefix(location, strings.TrimSuffix(dir, "/")+"/")
}

// Parent returns the folder that a location is in.
func Parent(location string) string {
	return location[:max(0, strings.LastIndexByte(location, '/'))]
}
