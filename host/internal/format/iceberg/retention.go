package iceberg

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

const (
	maxAgeProperty       = "history.expire.max-snapshot-age-ms"
	minSnapshotsProperty = "history.expire.min-snapshots-to-keep"
	maxRefAgeProperty    = "history.expire.max-ref-age-ms"
	defaultMaxAge        = 5 * 24 * time.Hour
)

// verdict says which snapshots and refs of one version of the metadata stay. It is that
// of Java's RemoveSnapshots, but for what streaming writers need.
type verdict struct {
	table *meta.Table
	// defaults holds the retention of refs that have none of their own.
	defaults meta.Ref
	// leastAgeMs and leastSnapshots hold even for a branch that asks for less.
	leastAgeMs, leastSnapshots int64
	nowMs                      int64

	expiredRefs []string
	kept        map[int64]bool
	reasons     map[int64]string // of those that a branch gives up
	spared      []table.Skip
}

// judge lets only those refs expire that mayExpire accepts.
func judge(t *meta.Table, retention table.Retention, mayExpire func(name string) bool) (*verdict, error) {
	maxAge, ageErr := t.Properties.Int(maxAgeProperty, defaultMaxAge.Milliseconds())
	minSnapshots, countErr := t.Properties.Int(minSnapshotsProperty, 1)
	maxRefAge, refErr := t.Properties.Int(maxRefAgeProperty, math.MaxInt64)
	if err := errors.Join(ageErr, countErr, refErr); err != nil {
		return nil, err
	}
	var leastAge, leastSnapshots int64
	if retention.OlderThan != nil {
		asked := retention.OlderThan.Milliseconds()
		if retention.AgeIsMinimum {
			leastAge = asked
		}
		maxAge = chooseSetting(t, maxAgeProperty, maxAge, asked, retention.AgeIsMinimum)
	}
	if retention.RetainLast != nil {
		asked := int64(*retention.RetainLast)
		if asked < 1 {
			return nil, fault.Usagef("at least one snapshot must be retained, not %d", asked)
		}
		if retention.CountIsMinimum {
			leastSnapshots = asked
		}
		minSnapshots = chooseSetting(t, minSnapshotsProperty, minSnapshots, asked, retention.CountIsMinimum)
	}
	switch {
	case minSnapshots < 1:
		return nil, fault.Unsupportedf("table property %s is %d; set it to at least 1", minSnapshotsProperty, minSnapshots)
	case maxAge < 0 || maxRefAge < 0:
		return nil, fault.Unsupportedf("%s and %s must not be negative", maxAgeProperty, maxRefAgeProperty)
	}
	v := &verdict{
		table: t, defaults: meta.Ref{MinSnapshots: &minSnapshots, MaxSnapshotAgeMs: &maxAge, MaxRefAgeMs: &maxRefAge},
		nowMs: retention.Now.UnixMilli(), kept: map[int64]bool{}, reasons: map[int64]string{},
		leastAgeMs: leastAge, leastSnapshots: leastSnapshots,
	}
	stated, _ := statedRetention(t) // its properties have been read above
	v.spared = stated.Overruling(retention)

	var refs []string
	for _, name := range slices.Sorted(maps.Keys(t.Refs)) {
		if name != meta.MainBranch && v.age(t.Head(name)) > setting(t.Refs[name].MaxRefAgeMs, v.defaults.MaxRefAgeMs) && mayExpire(name) {
			v.expiredRefs = append(v.expiredRefs, name)
		} else {
			refs = append(refs, name)
		}
	}
	branches := slices.DeleteFunc(slices.Clone(refs), func(name string) bool { return t.Refs[name].Type != "branch" })
	for _, name := range branches {
		v.keepRecent(name)
	}
	for _, s := range t.Snapshots {
		// Staged, rolled back, or of a ref that is gone.
		if _, onBranch := v.reasons[s.ID]; !onBranch && v.age(s) <= maxAge {
			v.kept[s.ID] = true
		}
	}
	for _, name := range refs {
		if head := t.Head(name); !v.kept[head.ID] {
			v.kept[head.ID] = true
			v.spared = append(v.spared, table.Skip{Code: "tag", Reason: fmt.Sprintf("tag %q keeps snapshot %d", name, head.ID)})
		}
	}
	for _, name := range branches {
		v.keepWriters(name, retention.WriterGrace)
	}
	return v, nil
}

// chooseSetting lets a value that was asked for replace a property's, unless it is a
// minimum and the table sets the property higher.
func chooseSetting(t *meta.Table, property string, own, asked int64, askedIsMinimum bool) int64 {
	if _, stated := t.Properties[property]; stated && askedIsMinimum {
		return max(own, asked)
	}
	return asked
}

func setting(own, fallback *int64) int64 {
	if own != nil {
		return *own
	}
	return *fallback
}

func (v *verdict) age(s *meta.Snapshot) int64 { return v.nowMs - s.TimestampMs }

// keepRecent keeps a branch's snapshots down to the first that is both too old and one too many.
func (v *verdict) keepRecent(branch string) {
	ref := v.table.Refs[branch]
	count := max(1, v.leastSnapshots, setting(ref.MinSnapshots, v.defaults.MinSnapshots))
	maxAge := max(v.leastAgeMs, setting(ref.MaxSnapshotAgeMs, v.defaults.MaxSnapshotAgeMs))
	reason := fmt.Sprintf("older than %s, and not among the last %d of branch %q", spellAge(maxAge), count, branch)
	isRecent := true
	for i, s := range v.table.Ancestry(v.table.Head(branch)) {
		if isRecent = isRecent && (int64(i) < count || v.age(s) <= maxAge); isRecent {
			v.kept[s.ID] = true
		} else {
			v.reasons[s.ID] = reason
		}
	}
}

func spellAge(ms int64) string { return durationOf(ms).String() }

func durationOf(ms int64) time.Duration {
	return time.Duration(min(ms, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
}

// keepWriters keeps the last commit of each recent streaming writer. A writer finds it by
// going from parent to parent, so all that lies between it and the head stays too.
func (v *verdict) keepWriters(branch string, grace time.Duration) {
	line, met, keptUpTo := v.table.Ancestry(v.table.Head(branch)), map[string]bool{}, 0
	for i, s := range line {
		for _, writer := range writersOf(s) {
			if met[writer] || v.age(s) > grace.Milliseconds() || grace <= 0 {
				continue
			}
			met[writer] = true
			var saved int
			for ; keptUpTo <= i; keptUpTo++ {
				if id := line[keptUpTo].ID; !v.kept[id] {
					v.kept[id], saved = true, saved+1
				}
			}
			if saved > 0 {
				v.spared = append(v.spared, table.Skip{Code: "streaming_writer", Reason: fmt.Sprintf(
					"%s needs its last commit, snapshot %d, and the history of branch %q since then, which keeps %d more", writer, s.ID, branch, saved)})
			}
		}
	}
}

// writersOf names the streaming writers whose progress a snapshot records.
func writersOf(s *meta.Snapshot) (writers []string) {
	for key, value := range s.Summary {
		if group, ok := strings.CutPrefix(key, "kafka.connect.offsets."); ok {
			writers = append(writers, fmt.Sprintf("Kafka Connect sink %q", group))
		} else if key == "spark.sql.streaming.queryId" {
			writers = append(writers, fmt.Sprintf("Spark query %q", value))
		} else if key == "flink.max-committed-checkpoint-id" {
			writers = append(writers, fmt.Sprintf("Flink job %q, operator %q,", s.Summary["flink.job-id"], s.Summary["flink.operator-id"]))
		}
	}
	slices.Sort(writers)
	return writers
}

func (v *verdict) reason(s *meta.Snapshot) string {
	if reason, onBranch := v.reasons[s.ID]; onBranch {
		return reason
	}
	for _, name := range v.expiredRefs {
		if ref := v.table.Refs[name]; ref.SnapshotID == s.ID {
			return fmt.Sprintf("its %s %q expires after %s", ref.Type, name, spellAge(setting(ref.MaxRefAgeMs, v.defaults.MaxRefAgeMs)))
		}
	}
	return fmt.Sprintf("older than %s, and on no branch or tag that stays", spellAge(*v.defaults.MaxSnapshotAgeMs))
}

// statesRetention reports whether the table says how much of main's history it wants.
func statesRetention(t *meta.Table) bool {
	_, hasAge := t.Properties[maxAgeProperty]
	_, hasCount := t.Properties[minSnapshotsProperty]
	main := t.Refs[meta.MainBranch]
	return hasAge || hasCount || main.MinSnapshots != nil || main.MaxSnapshotAgeMs != nil
}
