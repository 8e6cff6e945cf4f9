package meta

import (
	"regexp"

	"maintd/host/internal/base/schema"
)

var (
	geometryType  = regexp.MustCompile(`(?i)^geometry\s*(?:\(\s*([^)]*?)\s*\))?$`)
	geographyType = regexp.MustCompile(`(?i)^geography\s*(?:\(\s*([^,]*?)\s*(?:,\s*(\w*)\s*)?\))?$`)
)

// parseGeospatial reports false for the name of any other type.
func parseGeospatial(name string) (schema.Type, bool) {
	if m := geometryType.FindStringSubmatch(name); m != nil {
		return schema.NewGeometry(m[1]), true
	}
	if m := geographyType.FindStringSubmatch(name); m != nil {
		return schema.NewGeography(m[1], m[2])
	}
	return schema.Type{}, false
}
