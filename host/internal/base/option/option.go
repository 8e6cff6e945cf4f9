// Package option declares a job's options as the tagged fields of a struct, so that
// one line gives an option its flag, its rule key, its HTTP key and its documentation.
//
//	OlderThan time.Duration `option:"older-than" default:"3d" help:"spare younger files"`
//
// A field is a bool, int, float64, string, []string, time.Duration, Size, or an
// encoding.TextUnmarshaler. A pointer stays nil unless the option is set. The fields of
// an embedded struct are options too. These tags may follow option and help:
//
//	default   the value that holds if nothing sets one
//	unset     in words, what holds if there is no default
//	value     what help calls the value, such as ZONE
//	min, max  the range of a number; an int is from 1 by default
//	choices   the allowed texts, separated by commas
//	hint      added to the error for a bad value
//	flag      the flag, if it is not the option's name; "-" for none; no-NAME negates
//	bare      the boolean option that the flag stands for when it has no value
//	rule      the key in a rule, if it is not options.JOB.NAME; "-" for none
//	property  "true" if the table's property of the same name comes before the default
//	local     "true" if only a command takes the option, and the daemon does not
package option

import (
	"cmp"
	"encoding"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Type is the kind of an option's value.
type Type string

// The types. Their names appear in the reference.
const (
	Boolean  Type = "boolean"
	Integer  Type = "integer"
	Number   Type = "number"
	Duration Type = "duration"
	Bytes    Type = "size"
	List     Type = "list"
	Text     Type = "text"
)

// Size is a positive number of bytes, or zero if the option is not set.
type Size int64

// Spec describes one option. Flag and RuleKey are empty if it has none.
type Spec struct {
	Name, Help, Placeholder string
	Type                    Type
	Default, Unset          string
	Choices                 []string
	Flag, Bare, RuleKey     string
	Property, Local         bool

	field reflect.StructField
}

// Specs are the options of one struct, in the order of its fields.
type Specs []Spec

// Of reads the options of a struct. A rule holds them under options.section.
func Of[Options any](section string) Specs {
	var specs Specs
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Options]()) {
		tag := field.Tag.Get
		name := tag("option")
		if name == "" {
			continue
		}
		spec := Spec{
			Name: name, Help: tag("help"), Type: typeOf(field.Type), Default: tag("default"), Unset: tag("unset"),
			Flag: orNone(tag("flag"), name), Bare: tag("bare"), RuleKey: orNone(tag("rule"), RulePrefix(section)+name),
			Property: tag("property") == "true", Local: tag("local") == "true", field: field,
		}
		spec.Placeholder = cmp.Or(tag("value"), placeholders[spec.Type])
		if choices := tag("choices"); choices != "" {
			spec.Choices = strings.Split(choices, ",")
		}
		if spec.Type == Boolean && field.Type.Kind() != reflect.Pointer {
			spec.Default = cmp.Or(spec.Default, "false")
		}
		specs = append(specs, spec)
	}
	return specs
}

// RulePrefix begins the rule keys of a job's or a plugin's options.
func RulePrefix(section string) string { return "options." + section + "." }

var placeholders = map[Type]string{Integer: "N", Number: "NUMBER", Duration: "DURATION", Bytes: "SIZE", List: "LIST", Text: "TEXT"}

func orNone(tag, fallback string) string {
	if tag == "-" {
		return ""
	}
	return cmp.Or(tag, fallback)
}

func typeOf(field reflect.Type) Type {
	if field.Kind() == reflect.Pointer {
		field = field.Elem()
	}
	if reflect.PointerTo(field).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return Text
	}
	known, ok := map[reflect.Type]Type{
		reflect.TypeFor[bool](): Boolean, reflect.TypeFor[int](): Integer, reflect.TypeFor[float64](): Number,
		reflect.TypeFor[time.Duration](): Duration, reflect.TypeFor[Size](): Bytes,
		reflect.TypeFor[[]string](): List, reflect.TypeFor[string](): Text,
	}[field]
	if !ok {
		panic("an option cannot have the type " + field.String())
	}
	return known
}

// Find returns the option of a name.
func (specs Specs) Find(name string) (Spec, bool) {
	i := slices.IndexFunc(specs, func(spec Spec) bool { return spec.Name == name })
	if i < 0 {
		return Spec{}, false
	}
	return specs[i], true
}

// InRules returns the names of the options that a rule holds under options.
func (specs Specs) InRules() (names []string) {
	for _, spec := range specs {
		if strings.HasPrefix(spec.RuleKey, "options.") {
			names = append(names, spec.Name)
		}
	}
	return names
}

// Negated reports whether the flag turns the option off.
func (s Spec) Negated() bool { return s.Flag == "no-"+s.Name }

// HTTPKey is the flag as a key of a request, or empty if a request has no such key.
func (s Spec) HTTPKey() string {
	if s.Local {
		return ""
	}
	return strings.ReplaceAll(s.Flag, "-", "_")
}

// EmptyIsUnset reports whether an empty value means the same as none.
func (s Spec) EmptyIsUnset() bool {
	return s.field.Type == reflect.TypeFor[string]() && s.Choices == nil
}

// Fallback says in words what holds if the user does not set the option.
func (s Spec) Fallback() string {
	if s.Property {
		return "the table's, else " + s.Default
	}
	return cmp.Or(s.Default, s.Unset)
}

// FlagHelp is the help of the option's flag, with what holds without it.
func (s Spec) FlagHelp() string {
	fallback := s.Fallback()
	switch {
	case s.Negated():
		return "do not " + s.Help
	case s.Type == Boolean && s.Default == "false", fallback == "":
		return s.Help
	case s.RuleKey != "":
		fallback = "the rule's, else " + fallback
	}
	return s.Help + " (default " + fallback + ")"
}
