package pq

import (
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/thrift"
)

const (
	logicalGeometry  = 17
	logicalGeography = 18
)

// geospatialAnnotation spells out the defaults too, as the Java writers do.
func geospatialAnnotation(t schema.Type) (logical int16, details *thrift.Record) {
	details = thrift.New().Binary(1, []byte(t.CRS))
	if t.Kind == schema.Geometry {
		return logicalGeometry, details
	}
	return logicalGeography, details.I32(2, slices.Index(schema.EdgeAlgorithms, t.EdgeAlgorithm))
}

// geospatialStatistics gives a chunk's bounding box, and leaves its geometry types unknown.
func geospatialStatistics(extent *column.Extent) *thrift.Record {
	box := thrift.New()
	for axis, has := range extent.Has {
		if has {
			box.Double(int16(2*axis+1), extent.Low[axis]).Double(int16(2*axis+2), extent.High[axis])
		}
	}
	return thrift.New().Struct(1, box)
}
