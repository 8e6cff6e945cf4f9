package meta

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/table"
)

const (
	Forever = time.Duration(math.MaxInt64)

	timeRetainedOption  = "snapshot.time-retained"
	leastRetainedOption = "snapshot.num-retained.min"
)

// lifetime keeps at least and at most so many of the newest, and between the two
// those that are younger than age.
type lifetime struct {
	least, Most int
	Age         time.Duration
	// leastAge keeps younger ones even beyond most.
	leastAge time.Duration
}

// Least is how many of the newest stay whatever their age.
func (l lifetime) Least() int { return l.least }

// Retention is what a branch's options say about expiry.
type Retention struct {
	Snapshots, Changelogs lifetime
	// Decoupled is set if an expired snapshot lives on as a changelog.
	Decoupled bool
	// ConsumersHoldSnapshots is false if they read only the changelog.
	ConsumersHoldSnapshots bool
	ConsumerAge            time.Duration
}

func StatesRetention(options tableschema.Options) bool {
	return slices.ContainsFunc([]string{"num-retained.min", "num-retained.max", "time-retained"}, func(key string) bool {
		_, set := options["snapshot."+key]
		return set
	})
}

func readLifetime(numbers *tableschema.Numbers, prefix string, fallback lifetime) (lifetime, error) {
	l := lifetime{
		least: numbers.Int(prefix+".num-retained.min", fallback.least),
		Most:  numbers.Int(prefix+".num-retained.max", fallback.Most),
		Age:   numbers.Duration(prefix+".time-retained", fallback.Age),
	}
	if l.least < 1 || l.Most < l.least {
		return l, fmt.Errorf("the table option %s.num-retained.min is %d; it must be from 1 to %[1]s.num-retained.max", prefix, l.least)
	}
	return l, nil
}

// ReadRetention lets a branch that states no lifetime for its snapshots follow main.
// The overrides concern snapshots only.
func ReadRetention(options, main tableschema.Options, overrides table.Retention) (r Retention, err error) {
	stated := options
	if !StatesRetention(options) {
		stated = main
	}
	statedNumbers, numbers := stated.Numbers(), options.Numbers()
	var snapshotErr, changelogErr error
	r.Snapshots, snapshotErr = readLifetime(statedNumbers, "snapshot", lifetime{least: 10, Most: math.MaxInt32, Age: time.Hour})
	r.Changelogs, changelogErr = readLifetime(numbers, "changelog", r.Snapshots)
	r.ConsumerAge = numbers.Duration("consumer.expiration-time", Forever)
	if snapshotErr != nil {
		changelogErr = nil
	}
	if err := errors.Join(statedNumbers.Err(), numbers.Err(), snapshotErr, changelogErr); err != nil {
		return r, fault.Unsupportedf("%w", err)
	}
	r.Decoupled = r.Changelogs.least > r.Snapshots.least || r.Changelogs.Most > r.Snapshots.Most || r.Changelogs.Age > r.Snapshots.Age
	r.ConsumersHoldSnapshots = !r.Decoupled || !options.Bool("consumer.changelog-only", false)
	r.Snapshots.override(StatedRetention(stated), overrides)
	return r, nil
}

// StatedRetention leaves it to ReadRetention to refuse a malformed option.
func StatedRetention(options tableschema.Options) (stated table.StatedRetention) {
	numbers := options.Numbers()
	if _, set := options[timeRetainedOption]; set {
		stated.Age = &table.Stated[time.Duration]{Value: numbers.Duration(timeRetainedOption, 0), Setting: timeRetainedOption}
	}
	if _, set := options[leastRetainedOption]; set {
		stated.Count = &table.Stated[int]{Value: numbers.Int(leastRetainedOption, 0), Setting: leastRetainedOption}
	}
	return stated
}

func (l *lifetime) override(stated table.StatedRetention, asked table.Retention) {
	if n := asked.RetainLast; n != nil && !stated.Count.Beats(n, asked.CountIsMinimum) {
		l.least, l.Most = *n, max(*n, l.Most)
	}
	if age := asked.OlderThan; stated.Age.Beats(age, asked.AgeIsMinimum) {
		l.leastAge = *age
	} else if age != nil {
		l.Age, l.Most = *age, math.MaxInt32
	}
}

// Due returns how many of the oldest among count are past the lifetime. since gives
// the time from which the age of one is counted.
func (l lifetime) Due(count int, now time.Time, since func(i int) time.Time) int {
	n := 0
	for n < count-l.Most && (l.leastAge == 0 || now.Sub(since(n)) >= l.leastAge) {
		n++
	}
	for n < count-l.least && now.Sub(since(n)) >= l.Age {
		n++
	}
	return n
}

// CountRetainedAt is how many snapshots a branch may have before its oldest, of the given age, is due.
func (l lifetime) CountRetainedAt(age time.Duration) int {
	switch {
	case age >= l.Age:
		return l.least
	case l.leastAge == 0 || age >= l.leastAge:
		return l.Most
	default:
		return math.MaxInt32
	}
}
