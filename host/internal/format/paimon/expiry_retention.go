package paimon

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
	forever = time.Duration(math.MaxInt64)

	timeRetainedOption  = "snapshot.time-retained"
	leastRetainedOption = "snapshot.num-retained.min"
)

// lifetime keeps at least and at most so many of the newest, and between the two
// those that are younger than age.
type lifetime struct {
	least, most int
	age         time.Duration
	// leastAge keeps younger ones even beyond most.
	leastAge time.Duration
}

// retention is what a branch's options say about expiry.
type retention struct {
	snapshots, changelogs lifetime
	// decoupled is set if an expired snapshot lives on as a changelog.
	decoupled bool
	// consumersHoldSnapshots is false if they read only the changelog.
	consumersHoldSnapshots bool
	consumerAge            time.Duration
}

func statesRetention(options tableschema.Options) bool {
	return slices.ContainsFunc([]string{"num-retained.min", "num-retained.max", "time-retained"}, func(key string) bool {
		_, set := options["snapshot."+key]
		return set
	})
}

func readLifetime(numbers *tableschema.Numbers, prefix string, fallback lifetime) (lifetime, error) {
	l := lifetime{
		least: numbers.Int(prefix+".num-retained.min", fallback.least),
		most:  numbers.Int(prefix+".num-retained.max", fallback.most),
		age:   numbers.Duration(prefix+".time-retained", fallback.age),
	}
	if l.least < 1 || l.most < l.least {
		return l, fmt.Errorf("the table option %s.num-retained.min is %d; it must be from 1 to %[1]s.num-retained.max", prefix, l.least)
	}
	return l, nil
}

// readRetention lets a branch that states no lifetime for its snapshots follow main.
// The overrides concern snapshots only.
func readRetention(options, main tableschema.Options, overrides table.Retention) (r retention, err error) {
	stated := options
	if !statesRetention(options) {
		stated = main
	}
	statedNumbers, numbers := stated.Numbers(), options.Numbers()
	var snapshotErr, changelogErr error
	r.snapshots, snapshotErr = readLifetime(statedNumbers, "snapshot", lifetime{least: 10, most: math.MaxInt32, age: time.Hour})
	r.changelogs, changelogErr = readLifetime(numbers, "changelog", r.snapshots)
	r.consumerAge = numbers.Duration("consumer.expiration-time", forever)
	if snapshotErr != nil {
		changelogErr = nil
	}
	if err := errors.Join(statedNumbers.Err(), numbers.Err(), snapshotErr, changelogErr); err != nil {
		return r, fault.Unsupportedf("%w", err)
	}
	r.decoupled = r.changelogs.least > r.snapshots.least || r.changelogs.most > r.snapshots.most || r.changelogs.age > r.snapshots.age
	r.consumersHoldSnapshots = !r.decoupled || !options.Bool("consumer.changelog-only", false)
	r.snapshots.override(statedRetention(stated), overrides)
	return r, nil
}

// statedRetention leaves it to readRetention to refuse a malformed option.
func statedRetention(options tableschema.Options) (stated table.StatedRetention) {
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
		l.least, l.most = *n, max(*n, l.most)
	}
	if age := asked.OlderThan; stated.Age.Beats(age, asked.AgeIsMinimum) {
		l.leastAge = *age
	} else if age != nil {
		l.age, l.most = *age, math.MaxInt32
	}
}

// due returns how many of the oldest among count are past the lifetime. since gives
// the time from which the age of one is counted.
func (l lifetime) due(count int, now time.Time, since func(i int) time.Time) int {
	n := 0
	for n < count-l.most && (l.leastAge == 0 || now.Sub(since(n)) >= l.leastAge) {
		n++
	}
	for n < count-l.least && now.Sub(since(n)) >= l.age {
		n++
	}
	return n
}
