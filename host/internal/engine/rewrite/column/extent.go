package column

import (
	"encoding/binary"
	"math"
)

// The axes of a coordinate.
const (
	X = iota
	Y
	Z
	M
	axisCount
)

// maxGeometryDepth bounds collections within collections. A deeper value is kept, and gets no extent.
const maxGeometryDepth = 1000

// Extent is the box around some geometries. NaN coordinates do not count. The zero value covers none.
type Extent struct {
	Low, High [axisCount]float64
	Has       [axisCount]bool
	// unknown is set once a value was no well-known binary (WKB) of a type that both formats allow.
	unknown bool
}

// IsKnown reports whether there is a box that holds every value. It is safe on nil.
func (e *Extent) IsKnown() bool { return e != nil && !e.unknown && e.Has[X] && e.Has[Y] }

// Corners returns the least and the greatest point in the plane, each as x and y in little-endian doubles.
func (e *Extent) Corners() (low, high []byte) {
	point := func(p [axisCount]float64) []byte {
		return le.AppendUint64(le.AppendUint64(nil, math.Float64bits(p[X])), math.Float64bits(p[Y]))
	}
	return point(e.Low), point(e.High)
}

func (c *Column) extent() *Extent {
	e := &Extent{}
	for i := 0; i < c.Values() && !e.unknown; i++ {
		r := wkbReader{rest: c.Value(i), extent: e}
		e.unknown = !r.geometry(0) || len(r.rest) > 0
	}
	return e
}

// union changes neither extent. The receiver may be nil.
func (e *Extent) union(other *Extent) *Extent {
	if e == nil {
		return other
	}
	both := *e
	both.unknown = e.unknown || other.unknown
	for axis, has := range other.Has {
		if has {
			both.cover(axis, other.Low[axis])
			both.cover(axis, other.High[axis])
		}
	}
	return &both
}

func (e *Extent) cover(axis int, value float64) {
	switch {
	case math.IsNaN(value):
	case e.Has[axis]:
		e.Low[axis], e.High[axis] = min(e.Low[axis], value), max(e.High[axis], value)
	default:
		e.Low[axis], e.High[axis], e.Has[axis] = value, value, true
	}
}

// The last digits of a WKB type code. The four after these are collections of whole geometries.
const (
	wkbPoint      = 1
	wkbLineString = 2
	wkbPolygon    = 3
	wkbLastType   = 7
)

// wkbAxes are the axes of a coordinate, by the thousands of the type code.
var wkbAxes = [][]int{{X, Y}, {X, Y, Z}, {X, Y, M}, {X, Y, Z, M}}

// wkbReader widens an extent by one value. Its methods report false if the value is malformed.
type wkbReader struct {
	rest   []byte
	extent *Extent
	// order and axes are those of the geometry whose header was read last.
	order binary.ByteOrder
	axes  []int
}

func (r *wkbReader) geometry(depth int) bool {
	if depth > maxGeometryDepth || len(r.rest) == 0 || r.rest[0] > 1 {
		return false
	}
	r.order = binary.BigEndian
	if r.rest[0] == 1 {
		r.order = binary.LittleEndian
	}
	r.rest = r.rest[1:]
	code, ok := r.number()
	shape, dimensions := code%1000, code/1000
	if !ok || shape < wkbPoint || shape > wkbLastType || int(dimensions) >= len(wkbAxes) {
		return false
	}
	r.axes = wkbAxes[dimensions]
	switch shape {
	case wkbPoint:
		return r.coordinate()
	case wkbLineString:
		return r.each(r.coordinate)
	case wkbPolygon:
		return r.each(func() bool { return r.each(r.coordinate) })
	default:
		return r.each(func() bool { return r.geometry(depth + 1) })
	}
}

// each reads a count, and so many parts. Every part takes some bytes, which bounds the work.
func (r *wkbReader) each(part func() bool) bool {
	count, ok := r.number()
	for ; ok && count > 0; count-- {
		ok = part()
	}
	return ok
}

func (r *wkbReader) number() (uint32, bool) {
	if len(r.rest) < 4 {
		return 0, false
	}
	n := r.order.Uint32(r.rest)
	r.rest = r.rest[4:]
	return n, true
}

func (r *wkbReader) coordinate() bool {
	if len(r.rest) < 8*len(r.axes) {
		return false
	}
	for _, axis := range r.axes {
		r.extent.cover(axis, math.Float64frombits(r.order.Uint64(r.rest)))
		r.rest = r.rest[8:]
	}
	return true
}
