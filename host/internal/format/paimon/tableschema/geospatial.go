package tableschema

import (
	"regexp"
	"strings"

	"maintd/host/internal/base/schema"
)

// The first parameter is a coordinate reference system, whose case matters. It may stand in quotes.
var geospatialPattern = regexp.MustCompile(
	`(?is)^(GEOMETRY|GEOGRAPHY)\s*` +
		`(?:\(\s*(?:'((?:[^']|'')+)'|([^\s,()']+))\s*(?:,\s*'?(\w+)'?\s*)?\))?(?: NOT)?(?: NULL)?$`)

// parseGeospatial takes a type as it is declared, and reports false for any other than these two.
func parseGeospatial(declared string) (schema.Type, bool) {
	match := geospatialPattern.FindStringSubmatch(declared)
	if match == nil {
		return schema.Type{}, false
	}
	crs, algorithm := strings.ReplaceAll(match[2], "''", "'")+match[3], match[4]
	if strings.EqualFold(match[1], "GEOMETRY") {
		return schema.NewGeometry(crs), algorithm == ""
	}
	return schema.NewGeography(crs, algorithm)
}
