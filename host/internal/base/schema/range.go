package schema

import "math"

// IsNaN reports whether a value is a float that is not a number.
func IsNaN(value Value) bool {
	number, isFloat := value.(float64)
	return isFloat && math.IsNaN(number)
}

// Range sums up some values of one type. Its bounds leave out null and NaN, and are nil if nothing else was added.
type Range struct {
	HasNull, HasNaN bool
	Lower, Upper    Value
}

// Add widens the range to take in a value.
func (r *Range) Add(value Value) {
	switch {
	case value == nil:
		r.HasNull = true
	case IsNaN(value):
		r.HasNaN = true
	case r.Lower == nil:
		r.Lower, r.Upper = value, value
	case Compare(value, r.Lower) < 0:
		r.Lower = value
	case Compare(value, r.Upper) > 0:
		r.Upper = value
	}
}
