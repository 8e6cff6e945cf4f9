package schema

import (
	"cmp"
	"slices"
	"strings"
)

// defaultCRS is longitude and latitude on WGS84.
const defaultCRS = "OGC:CRS84"

// EdgeAlgorithms are the ways to join a geography's points, in the order that Parquet numbers them.
var EdgeAlgorithms = []string{"spherical", "vincenty", "thomas", "andoyer", "karney"}

// IsGeospatial reports whether k is stored as well-known binary, whose bytes have no order.
func (k Kind) IsGeospatial() bool { return k == Geometry || k == Geography }

// NewGeometry returns the type with a coordinate reference system. An empty one is the default.
func NewGeometry(crs string) Type { return Type{Kind: Geometry, CRS: cmp.Or(crs, defaultCRS)} }

// NewGeography is NewGeometry with the name of an edge algorithm. It reports false for an unknown one.
func NewGeography(crs, algorithm string) (Type, bool) {
	algorithm = cmp.Or(strings.ToLower(algorithm), EdgeAlgorithms[0])
	t := Type{Kind: Geography, CRS: cmp.Or(crs, defaultCRS), EdgeAlgorithm: algorithm}
	return t, slices.Contains(EdgeAlgorithms, algorithm)
}
