package column

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strings"
	"time"

	"maintd/host/internal/base/schema"
)

const (
	julianEpoch    = 2440588 // the Julian day of 1970-01-01
	secondsPerDay  = 24 * 60 * 60
	nanosPerSecond = int64(time.Second)
)

var le = binary.LittleEndian

// Name returns a leaf's dotted path.
func (l *Leaf) Name() string { return strings.Join(l.Path, ".") }

// Int reads a value stored as Int32 or Int64.
func Int(value []byte) int64 {
	if len(value) == 4 {
		return int64(int32(le.Uint32(value)))
	}
	return int64(le.Uint64(value))
}

// Real reads a value stored as Float or Double.
func Real(value []byte) float64 {
	if len(value) == 4 {
		return float64(math.Float32frombits(le.Uint32(value)))
	}
	return math.Float64frombits(le.Uint64(value))
}

// AppendInt stores n in a leaf of Int32 or Int64, and reports whether it fits.
func (l *Leaf) AppendInt(dst []byte, n int64) ([]byte, bool) {
	if l.Physical == Int64 {
		return le.AppendUint64(dst, uint64(n)), true
	}
	spare := 32
	if l.Type.Kind.IsInteger() {
		spare = 64 - 8<<(l.Type.Kind-schema.Int8)
	}
	return le.AppendUint32(dst, uint32(n)), n<<spare>>spare == n
}

func (l *Leaf) nanosPerTick() int64 {
	return [...]int64{3: 1e6, 6: 1e3, 9: 1}[l.Type.Precision]
}

// Instant reads a time or a timestamp as seconds and nanoseconds, the latter not
// negative. Before 1970 Paimon's INT96 counts back from the end of the day.
func (l *Leaf) Instant(value []byte) (seconds, nanos int64) {
	if l.Physical == Int96 {
		ofDay := Int(value[:8])
		seconds, nanos = (Int(value[8:])-julianEpoch)*secondsPerDay+ofDay/nanosPerSecond, ofDay%nanosPerSecond
	} else {
		ticks, tick := Int(value), l.nanosPerTick()
		perSecond := nanosPerSecond / tick
		seconds, nanos = ticks/perSecond, ticks%perSecond*tick
	}
	if nanos < 0 {
		return seconds - 1, nanos + nanosPerSecond
	}
	return seconds, nanos
}

// AppendInstant stores a time or a timestamp, and reports whether nothing was lost.
func (l *Leaf) AppendInstant(dst []byte, seconds, nanos int64) ([]byte, bool) {
	if l.Physical == Int96 {
		day, ofDay := seconds/secondsPerDay+julianEpoch, seconds%secondsPerDay
		if ofDay < 0 {
			day, ofDay = day-1, ofDay+secondsPerDay
		}
		dst = le.AppendUint64(dst, uint64(ofDay*nanosPerSecond+nanos))
		return le.AppendUint32(dst, uint32(day)), day == int64(int32(day))
	}
	tick := l.nanosPerTick()
	dst, fits := l.AppendInt(dst, seconds*(nanosPerSecond/tick)+nanos/tick)
	storedSeconds, storedNanos := l.Instant(dst[len(dst)-l.Width:])
	return dst, fits && storedSeconds == seconds && storedNanos == nanos
}

// Unscaled reads a decimal into n, and returns n.
func (l *Leaf) Unscaled(n *big.Int, value []byte) *big.Int {
	if l.Physical == Int32 || l.Physical == Int64 {
		return n.SetInt64(Int(value))
	}
	if len(value) == 0 || value[0] < 0x80 {
		return n.SetBytes(value)
	}
	var room [32]byte
	inverse := append(room[:0], value...)
	invert(inverse)
	return n.Not(n.SetBytes(inverse))
}

// AppendUnscaled stores a decimal, and reports whether it fits. It overwrites n.
func (l *Leaf) AppendUnscaled(dst []byte, n *big.Int) ([]byte, bool) {
	if l.Physical != FixedBytes {
		dst, fits := l.AppendInt(dst, n.Int64())
		return dst, fits && n.IsInt64()
	}
	negative := n.Sign() < 0
	if negative {
		n.Not(n)
	}
	if n.BitLen() >= 8*l.Width {
		return dst, false
	}
	dst = append(dst, make([]byte, l.Width)...)
	if value := n.FillBytes(dst[len(dst)-l.Width:]); negative {
		invert(value)
	}
	return dst, true
}

func invert(value []byte) {
	for i := range value {
		value[i] = ^value[i]
	}
}

// Decode returns a copy of a stored value in the Go type of its kind.
func (l *Leaf) Decode(value []byte) schema.Value {
	switch l.Type.Kind {
	case schema.Boolean:
		return value[0] != 0
	case schema.Int8, schema.Int16, schema.Int32, schema.Int64, schema.Date:
		return Int(value)
	case schema.Float, schema.Double:
		return Real(value)
	case schema.Decimal:
		return l.Unscaled(new(big.Int), value)
	case schema.Time:
		return Int(value) * l.nanosPerTick()
	case schema.Timestamp, schema.TimestampTZ:
		return time.Unix(l.Instant(value)).UTC()
	case schema.String:
		return string(value)
	default:
		return append([]byte{}, value...)
	}
}

// Encode returns the stored form of a value that is not null.
func (l *Leaf) Encode(value schema.Value) ([]byte, error) {
	stored, ok := l.encode(value)
	if !ok {
		return nil, fmt.Errorf("column %s of type %s cannot hold the %T %.80s", l.Name(), l.Type, value, fmt.Sprint(value))
	}
	return stored, nil
}

func (l *Leaf) encode(value schema.Value) ([]byte, bool) {
	kind := l.Type.Kind
	switch v := value.(type) {
	case bool:
		if v {
			return []byte{1}, kind == schema.Boolean
		}
		return []byte{0}, kind == schema.Boolean
	case int64:
		if kind == schema.Time {
			return l.AppendInstant(nil, v/nanosPerSecond, v%nanosPerSecond)
		} else if kind.IsInteger() || kind == schema.Date {
			return l.AppendInt(nil, v)
		}
	case float64:
		if kind == schema.Float {
			return le.AppendUint32(nil, math.Float32bits(float32(v))), float64(float32(v)) == v || math.IsNaN(v)
		}
		return le.AppendUint64(nil, math.Float64bits(v)), kind == schema.Double
	case *big.Int:
		if kind == schema.Decimal && v.CmpAbs(schema.PowerOfTen(l.Type.Precision)) < 0 {
			return l.AppendUnscaled(nil, new(big.Int).Set(v))
		}
	case time.Time:
		if kind == schema.Timestamp || kind == schema.TimestampTZ {
			return l.AppendInstant(nil, v.Unix(), int64(v.Nanosecond()))
		}
	case string:
		return append([]byte{}, v...), kind == schema.String
	case []byte:
		fixed := (kind == schema.Fixed || kind == schema.UUID) && len(v) == l.Width
		return append([]byte{}, v...), kind == schema.Binary || fixed
	}
	return nil, false
}

// Compare orders two stored values of a layout's leaf as schema.Compare would.
func (l *Leaf) Compare(a, b []byte) int {
	switch {
	case l.Physical == Int32 || l.Physical == Int64:
		return cmp.Compare(Int(a), Int(b))
	case l.Physical == Float || l.Physical == Double:
		return schema.CompareFloats(Real(a), Real(b))
	case l.Physical == Int96:
		return cmp.Or(cmp.Compare(Int(a[8:]), Int(b[8:])), cmp.Compare(Int(a[:8]), Int(b[:8])))
	case l.Type.Kind == schema.Decimal && a[0] != b[0]:
		return cmp.Compare(int8(a[0]), int8(b[0]))
	default:
		return bytes.Compare(a, b)
	}
}
