package filter

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/base/text"
	"maintd/host/internal/table"
)

// PartitionSet is some of a table's partitions.
type PartitionSet interface {
	// Check refuses a set that makes no sense under the table's current spec.
	Check(*table.Spec) error
	Match(*table.Partition) bool
}

// Partitions is a list of whole or partial partition specs, as written.
type Partitions [][]pair

type pair struct {
	key, value string
	quoted     bool
}

// ParsePartitions reads k=v,k=v;k=v. A value in quotes may hold the separators.
func ParsePartitions(source string) (Partitions, error) {
	partitions, err := parsePartitions(source)
	if err != nil {
		return nil, fault.Usagef("--partitions: %w; write k=v,k=v;k=v, with quotes around a value that holds , or ;", err)
	}
	return partitions, nil
}

func parsePartitions(rest string) (Partitions, error) {
	if len(rest) > maxLength {
		return nil, fmt.Errorf("the list is longer than %s", text.Size(maxLength))
	}
	var partitions Partitions
	var spec []pair
	for strings.TrimSpace(rest) != "" {
		var next pair
		var err error
		if next, rest, err = cutPair(rest); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(spec, func(p pair) bool { return p.key == next.key }) {
			return nil, fmt.Errorf("one partition names %q twice", next.key)
		}
		spec = append(spec, next)
		if !strings.HasPrefix(rest, ",") {
			partitions, spec = append(partitions, spec), nil
		}
		rest = rest[min(1, len(rest)):]
	}
	if spec != nil || partitions == nil {
		return nil, errors.New("a k=v pair is missing")
	}
	return partitions, nil
}

// cutPair reads one k=v, and returns what is left from the separator on.
func cutPair(source string) (p pair, rest string, err error) {
	key, rest, ok := strings.Cut(source, "=")
	p.key = strings.TrimSpace(key)
	if !ok || p.key == "" || strings.ContainsAny(key, ",;") {
		return p, "", fmt.Errorf("%q does not start with a k=v pair", source)
	}
	rest = strings.TrimSpace(rest)
	p.quoted = rest != "" && (rest[0] == '\'' || rest[0] == '"')
	if !p.quoted {
		end := strings.IndexAny(rest+";", ",;")
		p.value = strings.TrimSpace(rest[:end])
		if p.value == "" {
			return p, "", fmt.Errorf("%q has no value (an empty one is '')", p.key)
		}
		return p, rest[end:], nil
	}
	quote, quoted := rest[:1], tokenPattern.FindString(rest)
	rest = strings.TrimSpace(rest[len(quoted):])
	if quoted == "" || (rest != "" && rest[0] != ',' && rest[0] != ';') {
		return p, "", fmt.Errorf("the quotes around the value of %q do not enclose it", p.key)
	}
	p.value = strings.ReplaceAll(quoted[1:len(quoted)-1], quote+quote, quote)
	return p, rest, nil
}

// Check refuses keys that the table is not partitioned by, and values that can
// be no partition's.
func (ps Partitions) Check(spec *table.Spec) error {
	if len(spec.Fields) == 0 {
		return fault.Usagef("--partitions: the table is not partitioned; leave the flag out, or select files with --where")
	}
	names := make([]string, len(spec.Fields))
	for i, field := range spec.Fields {
		names[i] = field.Name
	}
	for _, p := range slices.Concat(ps...) {
		if !slices.Contains(names, p.key) {
			return fault.Usagef("--partitions: %q is not a partition key; the table's are %s", p.key, strings.Join(names, ", "))
		}
	}
	return ps.CheckValues(spec)
}

// CheckValues is Check for only the keys that the spec has.
func (ps Partitions) CheckValues(spec *table.Spec) error {
	for _, p := range slices.Concat(ps...) {
		for _, field := range spec.Fields {
			if field.Name != p.key {
				continue
			}
			if err := p.checkValue(field); err != nil {
				return fault.Usagef("--partitions: key %s: %w", p.key, err)
			}
		}
	}
	return nil
}

func (p pair) checkValue(field table.PartitionField) error {
	if p.isNullOf(field) || field.Type.Kind == schema.Opaque {
		return nil
	}
	_, err := schema.Parse(field.Type, p.value)
	switch {
	case err == nil || field.IsSpelling != nil && field.IsSpelling(p.value):
		return nil
	case field.Transform != nil && field.Type.Kind == schema.Int32:
		return fmt.Errorf("%q is not a value of the transform %s; write one such as %s",
			p.value, field.Transform, field.Transform.Format(int64(0)))
	}
	return err
}

// Match reports whether some spec of the list covers the partition. One of an
// older spec that lacks a named key is not covered: it holds other rows too.
func (ps Partitions) Match(partition *table.Partition) bool {
	return slices.ContainsFunc(ps, func(spec []pair) bool {
		return !slices.ContainsFunc(spec, func(p pair) bool { return !p.matches(partition) })
	})
}

func (p pair) isNull() bool {
	return !p.quoted && (strings.EqualFold(p.value, "null") || p.value == "__DEFAULT_PARTITION__")
}

func (p pair) isNullOf(field table.PartitionField) bool {
	return p.isNull() || !p.quoted && p.value == field.NullName
}

// matches accepts a value as maintd prints it, as its folder spells it, or in
// any other spelling of the same typed value.
func (p pair) matches(partition *table.Partition) bool {
	i := slices.IndexFunc(partition.Spec.Fields, func(f table.PartitionField) bool { return f.Name == p.key })
	if i < 0 {
		return false
	}
	field, value := partition.Spec.Fields[i], partition.Values[i]
	if value == nil {
		return p.isNullOf(field)
	}
	if p.isNull() {
		return false
	}
	if *partition.Text(i) == p.value || (field.Spell != nil && field.Spell(value) == p.value) {
		return true
	}
	parsed, err := schema.Parse(field.Type, p.value)
	return err == nil && schema.Compare(parsed, value) == 0
}
