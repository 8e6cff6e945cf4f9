package cleanup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/text"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

// Retained implements table.Retainer.
func (cl *Cleaner) Retained(ctx context.Context, branch string) (count int, oldest time.Time, err error) {
	current, err := cl.source.Load(ctx)
	if err != nil {
		return 0, oldest, err
	}
	head, err := current.BranchHead(branch)
	history := current.HistoryOf(head)
	return history.Count, history.Oldest, err
}

// StatedRetention implements table.Retainer.
func (cl *Cleaner) StatedRetention(ctx context.Context) (table.StatedRetention, error) {
	current, err := cl.source.Load(ctx)
	if err != nil {
		return table.StatedRetention{}, err
	}
	return statedRetention(current)
}

// statedRetention prefers main's own settings to the table's properties.
func statedRetention(t *meta.Table) (stated table.StatedRetention, _ error) {
	ageMs, ageErr := t.Properties.Int(maxAgeProperty, -1)
	count, countErr := t.Properties.Int(minSnapshotsProperty, -1)
	main := t.Refs[meta.MainBranch]
	if own := main.MaxSnapshotAgeMs; own != nil {
		stated.Age = &table.Stated[time.Duration]{Value: durationOf(*own), Setting: "max-snapshot-age-ms on main", Binding: true}
	} else if ageMs >= 0 {
		stated.Age = &table.Stated[time.Duration]{Value: durationOf(ageMs), Setting: maxAgeProperty}
	}
	if own := main.MinSnapshots; own != nil {
		stated.Count = &table.Stated[int]{Value: int(*own), Setting: "min-snapshots-to-keep on main", Binding: true}
	} else if count >= 0 {
		stated.Count = &table.Stated[int]{Value: int(count), Setting: minSnapshotsProperty}
	}
	return stated, errors.Join(ageErr, countErr)
}

const (
	maxAgeProperty       = "history.expire.max-snapshot-age-ms"
	minSnapshotsProperty = "history.expire.min-snapshots-to-keep"
	maxRefAgeProperty    = "history.expire.max-ref-age-ms"
	defaultMaxAge        = 5 * 24 * time.Hour
)

// retentionPlan says which snapshots and refs of one version of the metadata stay. It follows Java's
// RemoveSnapshots, and also keeps what streaming writers need.
type retentionPlan struct {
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

// planRetention applies the table's retention and the caller's. A ref expires only if mayExpire
// accepts it.
func planRetention(t *meta.Table, retention table.Retention, mayExpire func(name string) bool) (*retentionPlan, error) {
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
	p := &retentionPlan{
		table: t, defaults: meta.Ref{MinSnapshots: &minSnapshots, MaxSnapshotAgeMs: &maxAge, MaxRefAgeMs: &maxRefAge},
		nowMs: retention.Now.UnixMilli(), kept: map[int64]bool{}, reasons: map[int64]string{},
		leastAgeMs: leastAge, leastSnapshots: leastSnapshots,
	}
	stated, _ := statedRetention(t) // its properties have been read above
	p.spared = stated.Overruling(retention)

	var refs []string
	for _, name := range slices.Sorted(maps.Keys(t.Refs)) {
		if name != meta.MainBranch && p.age(t.Head(name)) > p.maxRefAge(name) && mayExpire(name) {
			p.expiredRefs = append(p.expiredRefs, name)
		} else {
			refs = append(refs, name)
		}
	}
	branches := slices.DeleteFunc(slices.Clone(refs), func(name string) bool { return t.Refs[name].Type != "branch" })
	for _, name := range branches {
		p.keepRecent(name)
	}
	for _, s := range t.Snapshots {
		// Staged, rolled back, or of a ref that is gone.
		if _, onBranch := p.reasons[s.ID]; !onBranch && p.age(s) <= maxAge {
			p.kept[s.ID] = true
		}
	}
	for _, name := range refs {
		if head := t.Head(name); !p.kept[head.ID] {
			p.kept[head.ID] = true
			p.spared = append(p.spared, table.Skip{Code: "tag", Reason: fmt.Sprintf("tag %q keeps snapshot %d", name, head.ID)})
		}
	}
	for _, name := range branches {
		p.keepWriters(name, retention.WriterGrace)
	}
	return p, nil
}

// chooseSetting lets a value that was asked for replace a property's, unless it is a
// minimum and the table sets the property higher.
func chooseSetting(t *meta.Table, property string, own, asked int64, askedIsMinimum bool) int64 {
	if _, stated := t.Properties[property]; stated && askedIsMinimum {
		return max(own, asked)
	}
	return asked
}

func (p *retentionPlan) age(s *meta.Snapshot) int64 { return p.nowMs - s.TimestampMs }

func (p *retentionPlan) maxRefAge(name string) int64 {
	return *cmp.Or(p.table.Refs[name].MaxRefAgeMs, p.defaults.MaxRefAgeMs)
}

// retentionOf returns how many snapshots a branch keeps at least, and up to which age it keeps more.
func (p *retentionPlan) retentionOf(branch string) (count, maxAgeMs int64) {
	ref := p.table.Refs[branch]
	count = max(1, p.leastSnapshots, *cmp.Or(ref.MinSnapshots, p.defaults.MinSnapshots))
	return count, max(p.leastAgeMs, *cmp.Or(ref.MaxSnapshotAgeMs, p.defaults.MaxSnapshotAgeMs))
}

// whyNoneIsDue returns "" if a snapshot of main is past its retention.
func (p *retentionPlan) whyNoneIsDue() string {
	count, maxAge := p.retentionOf(meta.MainBranch)
	line := p.table.Ancestry(p.table.Head(meta.MainBranch))
	switch {
	case len(line) <= 1:
		return "the table has no snapshot but its newest"
	case int64(len(line)) <= count:
		return fmt.Sprintf("the table has no more than the %s that it must retain", text.Count(count, "snapshot"))
	case slices.ContainsFunc(line[count:], func(s *meta.Snapshot) bool { return p.age(s) > maxAge }):
		return ""
	default:
		return fmt.Sprintf("no snapshot is older than %s, which is the retention", text.Duration(durationOf(maxAge)))
	}
}

// keepRecent keeps a branch's snapshots down to the first that is both too old and one too many.
func (p *retentionPlan) keepRecent(branch string) {
	count, maxAge := p.retentionOf(branch)
	reason := fmt.Sprintf("older than %s, and not among the last %d of branch %q", formatAge(maxAge), count, branch)
	isRecent := true
	for i, s := range p.table.Ancestry(p.table.Head(branch)) {
		isRecent = isRecent && (int64(i) < count || p.age(s) <= maxAge)
		if isRecent {
			p.kept[s.ID] = true
		} else {
			p.reasons[s.ID] = reason
		}
	}
}

func formatAge(ms int64) string { return durationOf(ms).String() }

func durationOf(ms int64) time.Duration {
	return time.Duration(min(ms, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
}

// keepWriters keeps the last commit of each recent streaming writer. A writer finds it by
// going from parent to parent, so all that lies between it and the head stays too.
func (p *retentionPlan) keepWriters(branch string, grace time.Duration) {
	line, met, keptUpTo := p.table.Ancestry(p.table.Head(branch)), map[string]bool{}, 0
	for i, s := range line {
		for _, writer := range s.StreamingWriters() {
			if met[writer] || p.age(s) > grace.Milliseconds() || grace <= 0 {
				continue
			}
			met[writer] = true
			var saved int
			for ; keptUpTo <= i; keptUpTo++ {
				if id := line[keptUpTo].ID; !p.kept[id] {
					p.kept[id], saved = true, saved+1
				}
			}
			if saved > 0 {
				p.spared = append(p.spared, table.Skip{Code: "streaming_writer", Reason: fmt.Sprintf(
					"%s needs its last commit, snapshot %d, and the history of branch %q since then, which keeps %d more",
					writer, s.ID, branch, saved)})
			}
		}
	}
}

func (p *retentionPlan) reason(s *meta.Snapshot) string {
	if reason, onBranch := p.reasons[s.ID]; onBranch {
		return reason
	}
	for _, name := range p.expiredRefs {
		if ref := p.table.Refs[name]; ref.SnapshotID == s.ID {
			return fmt.Sprintf("its %s %q expires after %s", ref.Type, name, formatAge(p.maxRefAge(name)))
		}
	}
	return fmt.Sprintf("older than %s, and on no branch or tag that stays", formatAge(*p.defaults.MaxSnapshotAgeMs))
}

// statesRetention reports whether the table says how much of main's history it wants.
func statesRetention(t *meta.Table) bool {
	_, hasAge := t.Properties[maxAgeProperty]
	_, hasCount := t.Properties[minSnapshotsProperty]
	main := t.Refs[meta.MainBranch]
	return hasAge || hasCount || main.MinSnapshots != nil || main.MaxSnapshotAgeMs != nil
}
