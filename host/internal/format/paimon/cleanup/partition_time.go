package cleanup

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/table"
)

// timeSpellings are the ways to put a key of a date or time type into partition.timestamp-pattern.
// Java puts in a date's count of days, which no formatter reads rightly, so that is not among them.
var timeSpellings = []struct{ date, timestamp string }{
	{date: time.DateOnly}, // with a timestamp as Java prints it
	{date: time.DateOnly, timestamp: "2006-01-02 15:04:05.999999999"},
	{date: "20060102", timestamp: "20060102150405"},
}

// partitionKey is one key of a partition, with its value.
type partitionKey struct {
	table.PartitionField
	value schema.Value
}

// moment returns the value of a date or timestamp key.
func (k partitionKey) moment() (time.Time, bool) {
	if days, isNumber := k.value.(int64); isNumber && k.Type.Kind == schema.Date {
		return time.Unix(0, 0).UTC().AddDate(0, 0, int(days)), true
	}
	at, isTimestamp := k.value.(time.Time)
	return at, isTimestamp
}

func (k partitionKey) spell(dateLayout, timestampLayout string) string {
	at, isMoment := k.moment()
	switch {
	case k.Type.Kind == schema.Date:
		return at.Format(dateLayout)
	case k.Type.Kind == schema.Time:
		return schema.Format(k.Type, k.value)
	case isMoment && timestampLayout != "":
		return at.Format(timestampLayout)
	default:
		return meta.LegacySpelling(k.Type, k.value)
	}
}

// timeOf reads a partition's time from its values. isInstant is set if that is no wall time.
func (l *partitionLifetime) timeOf(partition *table.Partition) (at time.Time, isInstant bool, unknown *table.Skip) {
	literals, keys := splitTemplate(l.template, partition)
	if slices.ContainsFunc(keys, func(k partitionKey) bool { return k.value == nil }) {
		return at, false, &table.Skip{Code: "null_value", Reason: "a value that the partition's time is made of is null"}
	}
	isInstant = slices.ContainsFunc(keys, func(k partitionKey) bool { return k.Type.Kind == schema.TimestampTZ })
	if len(keys) == 1 && l.template == "$"+keys[0].Name {
		if at, isMoment := keys[0].moment(); isMoment {
			return at, isInstant, nil
		}
	}
	var texts []string
	for _, spelling := range timeSpellings {
		text := literals[0]
		for i, key := range keys {
			text += key.spell(spelling.date, spelling.timestamp) + literals[i+1]
		}
		if at, ok := l.parse(text); ok && !isMisread(at, keys) {
			return at, isInstant, nil
		}
		texts = append(texts, text)
	}
	reason := fmt.Sprintf("%q is not a date under partition.timestamp-pattern and partition.timestamp-formatter",
		texts[0])
	return at, false, &table.Skip{Code: "not_a_time", Reason: reason}
}

// isMisread reports a time that lies before the day of a key, as when ddMMyyyy reads 20201012.
func isMisread(at time.Time, keys []partitionKey) bool {
	return slices.ContainsFunc(keys, func(k partitionKey) bool {
		moment, isMoment := k.moment()
		return isMoment && at.Before(moment.Truncate(24*time.Hour))
	})
}

// splitTemplate returns each $key, and the texts before, between and after them. Of the keys dt
// and dt1, $dt1 means the longer.
func splitTemplate(template string, partition *table.Partition) (literals []string, keys []partitionKey) {
	var longestFirst []partitionKey
	for i, field := range partition.Spec.Fields {
		longestFirst = append(longestFirst, partitionKey{field, partition.Values[i]})
	}
	slices.SortStableFunc(longestFirst, func(a, b partitionKey) int { return len(b.Name) - len(a.Name) })
	for literal := ""; ; {
		before, after, found := strings.Cut(template, "$")
		literal += before
		if !found {
			return append(literals, literal), keys
		}
		named := slices.IndexFunc(longestFirst, func(k partitionKey) bool { return strings.HasPrefix(after, k.Name) })
		if named < 0 {
			literal, template = literal+"$", after
			continue
		}
		key := longestFirst[named]
		literals, keys = append(literals, literal), append(keys, key)
		literal, template = "", after[len(key.Name):]
	}
}
