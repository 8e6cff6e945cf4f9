package cleanup

import (
	"cmp"
	"fmt"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/javatime"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/table"
)

const (
	timeToLiveOption  = "partition.expiration-time"
	mostExpiredOption = "partition.expiration-max-num"
)

// partitionLifetime is what a table's options say about when a partition expires.
type partitionLifetime struct {
	mostPerRun, batchSize int

	byUpdate bool
	// template makes a time's text of a partition's values, and parse reads it.
	template string
	parse    func(string) (time.Time, bool)
	// cutoff is the writers' wall time before which a partition has expired.
	// compactedCutoff is no later than UTC's, as that is how maintd dates its files.
	cutoff, compactedCutoff time.Time
	// instantCutoff is for times that have a zone.
	instantCutoff time.Time
}

func readPartitionLifetime(s *tableschema.Schema, asked table.PartitionExpiryOptions) (*partitionLifetime, error) {
	options, numbers := s.Options, s.Options.Numbers()
	l := &partitionLifetime{
		mostPerRun: numbers.Int(mostExpiredOption, 100),
		template:   options.Text("partition.timestamp-pattern", "$"+s.PartitionKeys[0].Name), parse: javatime.ParseDefault,
	}
	l.batchSize = numbers.Int("partition.expiration-batch-size", 0)
	timeToLive := numbers.Duration(timeToLiveOption, 0)
	if err := numbers.Err(); err != nil {
		return nil, err
	}
	if l.mostPerRun < 0 {
		return nil, fmt.Errorf("the table option %s is %d; set it to a positive number", mostExpiredOption, l.mostPerRun)
	}
	if l.batchSize <= 0 {
		l.batchSize = max(1, l.mostPerRun)
	}
	zone := cmp.Or(asked.Zone, time.FixedZone("", -int(javatime.MostBehind.Seconds())))
	l.cutoff = javatime.Wall(asked.Now, zone).Add(-timeToLive)
	l.instantCutoff = asked.Now.Add(-timeToLive)
	l.compactedCutoff = l.instantCutoff
	if l.cutoff.Before(l.compactedCutoff) {
		l.compactedCutoff = l.cutoff
	}

	switch strategy := options.Text("partition.expiration-strategy", "values-time"); strategy {
	case "update-time":
		l.byUpdate = true
	case "values-time":
		if formatter, ok := options["partition.timestamp-formatter"]; ok {
			pattern, err := javatime.Compile(formatter)
			if err != nil {
				return nil, fault.Unsupportedf("expire-partitions cannot use partition.timestamp-formatter=%q: %w", formatter, err)
			}
			l.parse = pattern.Parse
		}
	default:
		return nil, fault.Unsupportedf("expire-partitions does not support partition.expiration-strategy=%q, only values-time and update-time", strategy)
	}
	return l, nil
}

// expiryReason says why a partition has expired, or why its age is unknown, or neither.
func (l *partitionLifetime) expiryReason(partition *table.Partition, content partitionContent) (reason string, unknown *table.Skip) {
	if l.byUpdate {
		if content.undated {
			return "", &table.Skip{Code: "no_creation_time", Reason: "a file of the partition does not record when it was written"}
		}
		if content.lastWritten.Before(l.cutoff) && content.lastCompacted.Before(l.compactedCutoff) {
			at := laterOf(content.lastWritten, content.lastCompacted)
			return describeAge("it was last written at", at, l.cutoff), nil
		}
		return "", nil
	}
	at, isInstant, unknown := l.timeOf(partition)
	cutoff := l.cutoff
	if isInstant {
		cutoff = l.instantCutoff
	}
	if unknown != nil || !at.Before(cutoff) {
		return "", unknown
	}
	return describeAge("its time is", at, cutoff), nil
}

func describeAge(what string, at, cutoff time.Time) string {
	return fmt.Sprintf("%s %s, before %s", what, at.Format(time.DateTime), cutoff.UTC().Format(time.DateTime))
}
