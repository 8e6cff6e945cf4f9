package option

import (
	"cmp"
	"encoding"
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/text"
)

// Validator is a struct of options that can be wrong together.
type Validator interface{ Validate() error }

// Decode sets a struct of options from their texts. Those that are absent take their defaults.
func Decode[Options any](values map[string]string) (options Options, err error) {
	specs := Of[Options]("")
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if _, known := specs.Find(name); !known {
			return options, fault.Usagef("there is no option %.100q", name)
		}
	}
	for _, spec := range specs {
		value, isSet := values[spec.Name]
		if !isSet && spec.Default == "" {
			continue
		} else if !isSet {
			value = spec.Default
		}
		field := reflect.ValueOf(&options).Elem().FieldByIndex(spec.field.Index)
		if err := spec.set(field, value); err != nil {
			return options, err
		}
	}
	if validator, ok := any(&options).(Validator); ok {
		err = validator.Validate()
	}
	return options, err
}

// Check refuses a text that is no value of the option.
func (s Spec) Check(value string) error { return s.set(reflect.New(s.field.Type).Elem(), value) }

func (s Spec) set(field reflect.Value, value string) error {
	if field.Kind() == reflect.Pointer {
		field.Set(reflect.New(field.Type().Elem()))
		field = field.Elem()
	}
	var err error
	if custom, ok := field.Addr().Interface().(encoding.TextUnmarshaler); ok {
		err = custom.UnmarshalText([]byte(value))
	} else {
		var parsed any
		parsed, err = s.parse(value)
		field.Set(reflect.ValueOf(parsed).Convert(field.Type()))
	}
	if err == nil {
		return nil
	}
	if hint := s.field.Tag.Get("hint"); hint != "" {
		err = fmt.Errorf("%w; %s", err, hint)
	}
	return fault.Usagef("option %s: %w", s.Name, err)
}

func (s Spec) parse(value string) (any, error) {
	least, most := s.Bounds()
	switch s.Type {
	case Boolean:
		return text.ParseBool(value)
	case Duration:
		return text.ParseDuration(value)
	case List:
		return SplitList(value)
	case Integer:
		n, err := strconv.Atoi(strings.TrimSpace(value))
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("%.100q is not a whole number from %d to %d", value, least, most)
		}
		return n, nil
	case Number:
		n, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
		if err != nil || math.IsNaN(n) || n < float64(least) || n > float64(most) {
			return 0, fmt.Errorf("%.100q is not a number from %d to %d", value, least, most)
		}
		return n, nil
	case Bytes:
		size, err := text.ParseSize(value)
		if err == nil && size == 0 {
			err = errors.New("must be more than zero")
		}
		return size, err
	}
	if s.Choices != nil && !slices.Contains(s.Choices, value) {
		return "", fmt.Errorf("%.100q is not one of %s", value, strings.Join(s.Choices, ", "))
	}
	return value, nil
}

// Bounds returns the range of a number.
func (s Spec) Bounds() (least, most int) {
	least, _ = strconv.Atoi(cmp.Or(s.field.Tag.Get("min"), "1"))
	most, _ = strconv.Atoi(cmp.Or(s.field.Tag.Get("max"), "1000000000"))
	return least, most
}

// FromProperty returns the value that a table's property gives the option. As in Java,
// a whole number that is out of range is brought into it.
func (s Spec) FromProperty(property string) (string, error) {
	value := strings.TrimSpace(property)
	if n, err := strconv.Atoi(value); s.Type == Integer && err == nil {
		least, most := s.Bounds()
		value = strconv.Itoa(min(max(n, least), most))
	}
	if s.Check(value) != nil {
		return "", fault.Usagef("the table's option %s is %q, which is not valid; set it to a value such as %s", s.Name, property, s.Default)
	}
	return value, nil
}

// SplitList reads the text of a list, which is one record of CSV. The result is never nil.
func SplitList(value string) ([]string, error) {
	records, err := csv.NewReader(strings.NewReader(value)).ReadAll()
	if len(records) > 1 {
		err = errors.New("the list has a line break; separate its names with commas")
	}
	return append([]string{}, slices.Concat(records...)...), err
}

// JoinList reverses SplitList.
func JoinList(elements []string) string {
	quoted := make([]string, len(elements))
	for i, element := range elements {
		quoted[i] = `"` + strings.ReplaceAll(element, `"`, `""`) + `"`
	}
	return strings.Join(quoted, ",")
}
