package cast

import (
	"math/big"
	"strconv"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// hasText reports whether printer knows a kind.
func hasText(k schema.Kind) bool {
	isWallClock := k == schema.Date || k == schema.Time || k == schema.Timestamp
	return isNumber(k) || isBytes(k) || k == schema.Boolean || isWallClock
}

// printer returns what writes a primitive value as text of any length.
func printer(from schema.Type, leaf *column.Leaf) convert {
	var floats floatPrinter
	var unscaled big.Int
	return func(dst, value []byte) ([]byte, error) {
		switch from.Kind {
		case schema.Boolean:
			return strconv.AppendBool(dst, value[0] != 0), nil
		case schema.Int8, schema.Int16, schema.Int32, schema.Int64:
			return strconv.AppendInt(dst, column.Int(value), 10), nil
		case schema.Float, schema.Double:
			return floats.append(dst, column.Real(value), from.Kind), nil
		case schema.Decimal:
			return appendDecimalText(dst, leaf.Unscaled(&unscaled, value), from.Scale), nil
		case schema.Date:
			return appendDateText(dst, column.Int(value))
		case schema.Time:
			return appendTimeText(dst, column.Int(value), from.Precision), nil
		case schema.Timestamp:
			seconds, nanos := leaf.Instant(value)
			return appendTimestampText(dst, seconds, nanos, from.Precision)
		default:
			return append(dst, value...), nil
		}
	}
}

func toText(from, to side) convert {
	appendText := printer(from.Type.Type, from.leaf)
	return func(dst, value []byte) ([]byte, error) {
		text, err := appendText(dst, value)
		return fitText(text, len(dst), to.Type), err
	}
}

// fitText cuts or pads text[start:] to the length of a type.
func fitText(text []byte, start int, to Type) []byte {
	if !to.Padded && len(text)-start <= to.MaxLength {
		return text
	}
	end, characters := start, 0
	for ; end < len(text) && characters < to.MaxLength; characters++ {
		end += characterBytes(text[end])
	}
	text = text[:min(end, len(text))]
	if to.Padded {
		return appendRepeated(text, ' ', to.MaxLength-characters)
	}
	return text
}

// characterBytes goes by the first byte alone, as Java does even in text that is not UTF-8.
func characterBytes(first byte) int {
	switch {
	case first < 0xC2 || first >= 0xF8:
		return 1
	case first < 0xE0:
		return 2
	case first < 0xF0:
		return 3
	default:
		return 4
	}
}

func toBinary(_, to side) convert {
	return func(dst, value []byte) ([]byte, error) { return fitBinary(dst, value, to.Type), nil }
}

// fitBinary appends a value, cut or padded to the length of a type.
func fitBinary(dst, value []byte, to Type) []byte {
	dst = append(dst, value[:min(len(value), to.MaxLength)]...)
	if to.Padded {
		return appendRepeated(dst, 0, to.MaxLength-len(value))
	}
	return dst
}

func appendRepeated(dst []byte, b byte, count int) []byte {
	for range count {
		dst = append(dst, b)
	}
	return dst
}
