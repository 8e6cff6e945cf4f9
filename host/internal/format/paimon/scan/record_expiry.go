package scan

import (
	"context"
	"slices"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/merge/keyed"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/tableschema"
)

const lifetimeOption, fieldOption = "record-level.expire-time", "record-level.time-field"

// RecordExpiry says which records a compaction drops at a given time. It returns nil if the
// table keeps them all, as one without a primary key always does.
func RecordExpiry(s *tableschema.Schema, now time.Time) (*keyed.Expiry, error) {
	if len(s.PrimaryKeys) == 0 || s.Options.Text(lifetimeOption, "") == "" {
		return nil, nil
	}
	numbers := s.Options.Numbers()
	lifetime := numbers.Duration(lifetimeOption, 0)
	if err := numbers.Err(); err != nil {
		return nil, err
	}
	name := s.Options.Text(fieldOption, "")
	kinds := []schema.Kind{schema.Int32, schema.Int64, schema.Timestamp, schema.TimestampTZ}
	at := slices.IndexFunc(s.Columns, func(f schema.Field) bool { return f.Name == name && slices.Contains(kinds, f.Type.Kind) })
	if at < 0 {
		return nil, fault.Unsupportedf("the table has %s, but its %s is %q; set that to a column of the type INT, BIGINT or TIMESTAMP",
			lifetimeOption, fieldOption, name)
	}
	return &keyed.Expiry{Column: s.Columns[at].ID, Cutoff: now.Unix() - int64(lifetime/time.Second)}, nil
}

// RecordLifetime is how long a record lives in a table that has an Expiry.
func (s *Scan) RecordLifetime() time.Duration {
	return s.Schemas.Current.Options.Numbers().Duration(lifetimeOption, 0)
}

// OldestRecord returns the time of a file's oldest record in seconds, if records expire and the statistics have it.
func (s *Scan) OldestRecord(ctx context.Context, data *manifest.DataFile) (seconds int64, isKnown bool, _ error) {
	if s.Expiry == nil {
		return 0, false, nil
	}
	written, err := s.Schemas.Get(ctx, data.SchemaID)
	if err != nil {
		return 0, false, err
	}
	times := readStats(data, written, s.Schemas.Current, []int{s.Expiry.Column})
	seconds, isKnown = keyed.RecordSeconds(times[s.Expiry.Column].Lower)
	return seconds, isKnown, nil
}
