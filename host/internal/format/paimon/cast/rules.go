package cast

import "maintd/host/internal/base/schema"

func isBytes(k schema.Kind) bool { return k == schema.String || k == schema.Binary }

func isNumber(k schema.Kind) bool { return k.IsInteger() || k.IsFloating() || k == schema.Decimal }

func isTimestamp(k schema.Kind) bool { return k == schema.Timestamp || k == schema.TimestampTZ }

// countsSeconds reports whether a kind is cast to and from timestamps, as seconds since 1970.
func countsSeconds(k schema.Kind) bool { return k == schema.Int32 || k == schema.Int64 }

// ruleFor has the pairs of primitive types that Java's CastExecutors has.
func ruleFor(fromType, toType Type) (rule, error) {
	from, to := fromType.Kind, toType.Kind
	switch {
	case from == schema.Time && to == schema.TimestampTZ:
		return timeToInstant, nil
	case needsTimeZone(from, to):
		return nil, ErrTimeZone

	case from == schema.Binary && to == schema.String:
		return unchanged, nil // whatever the length, and even if it is not UTF-8
	case isBytes(from) && to == schema.Binary:
		return toBinary, nil
	case to == schema.String && hasText(from):
		return toText, nil

	case from == schema.String && to == schema.Boolean:
		return textToBoolean, nil
	case from == schema.String && to.IsInteger():
		return textToInteger, nil
	case from == schema.String && to.IsFloating():
		return textToFloat, nil
	case from == schema.String && to == schema.Decimal:
		return textToDecimal, nil
	case from == schema.String && (to == schema.Date || to == schema.Time):
		return textToDateOrTime, nil
	case from == schema.String && to == schema.Timestamp:
		return textToTimestamp, nil

	case from.IsInteger() && to == schema.Boolean:
		return integerToBoolean, nil
	case (from.IsInteger() || from == schema.Boolean) && isNumber(to):
		return integerToNumber, nil
	case from.IsFloating() && isNumber(to):
		return floatToNumber, nil
	case from == schema.Decimal && isNumber(to):
		return decimalToNumber, nil

	case (countsSeconds(from) || from == schema.Date || from == schema.Time) && to == schema.Timestamp:
		return countToTimestamp, nil
	case isTimestamp(from) && (countsSeconds(to) || to == schema.Date || to == schema.Time):
		return timestampToCount, nil
	case isTimestamp(from) && to == from:
		return timestampToTimestamp, nil
	default:
		return nil, ErrNoRule
	}
}

func needsTimeZone(from, to schema.Kind) bool {
	isWallClock := func(k schema.Kind) bool {
		return k == schema.String || k == schema.Date || k == schema.Time || k == schema.Timestamp
	}
	return from == schema.TimestampTZ && isWallClock(to) ||
		to == schema.TimestampTZ && (isWallClock(from) || countsSeconds(from))
}

func unchanged(_, _ side) convert {
	return func(dst, value []byte) ([]byte, error) { return append(dst, value...), nil }
}
