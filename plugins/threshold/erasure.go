package threshold

import (
	"fmt"
	"maps"
	"strconv"

	"maintd/abi"
)

// optEraseWithin is also the option under which the compact job takes the deadline.
const optEraseWithin = "erase-within"

var erasureOptions = []abi.Option{
	{Name: optEraseWithin, Type: abi.DurationOption, Help: "A file that holds a row deleted this long ago is rewritten at once. Unset means never."},
}

// eraseWithin returns nil if the rule has no deadline.
func (r *reader) eraseWithin() *int64 {
	if text, _ := r.req.Option(optEraseWithin); text == "" {
		return nil
	}
	return new(r.whole(optEraseWithin, 0))
}

// isOverdue asks to be woken at a deadline that is still to come.
func (p *policy) isOverdue(f abi.Figures) bool {
	return p.eraseWithinMs != nil && f.OldestDeleteMs != nil && p.passed(*f.OldestDeleteMs+*p.eraseWithinMs)
}

// patienceDivisor says for what part of the deadline an overdue erasure still yields to writers: 7 hours of 30 days.
const patienceDivisor = 100

// withErasure adds the deadline to whatever else a partition needs. It becomes urgent, as a table may never be quiet.
func (p *policy) withErasure(f abi.Figures, other need) need {
	if !p.isOverdue(f) {
		return other
	}
	n := need{isDue: true, saved: 1, bytes: value(f.Bytes), why: p.overdueReason(), options: p.erasureOptions()}
	n.isUrgent = p.passed(*f.OldestDeleteMs + *p.eraseWithinMs + *p.eraseWithinMs/patienceDivisor)
	if other.isDue {
		n.saved, n.full, n.why = other.saved, other.full, n.why+"; "+other.why
		n.isUrgent = n.isUrgent || other.isUrgent
		delete(n.options, usePlanner)
		maps.Copy(n.options, other.options)
	}
	return n
}

// overdueElsewhere is for a delete in a partition that the policy is not offered, as the rule's
// condition leaves it out. The job then says so.
func (p *policy) overdueElsewhere() abi.DueJob {
	return abi.DueJob{Reason: p.overdueReason(), Options: p.erasureOptions()}
}

func (p *policy) overdueReason() string {
	return fmt.Sprintf("rows that were deleted over %s ago", span(*p.eraseWithinMs))
}

func (p *policy) erasureOptions() map[string]string {
	return map[string]string{optEraseWithin: strconv.FormatInt(*p.eraseWithinMs, 10) + "ms", usePlanner: "false"}
}
