package strategy

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"maintd/abi"
)

// checkStats refuses a policy's answer that breaks a rule.
func checkStats(reply *abi.StatsReply, req *abi.StatsRequest) error {
	if err := checkRequired(reply.Requires); err != nil {
		return err
	}
	if reply.WakeAtMs < 0 {
		return errors.New("wake_at_ms is negative")
	}
	named := map[string]bool{}
	claim := func(job string) error {
		if !slices.Contains(req.Jobs, job) {
			return fmt.Errorf("job %.100q is not one of those allowed (%s)", job, strings.Join(req.Jobs, ", "))
		}
		if named[job] {
			return fmt.Errorf("job %s is named twice", job)
		}
		named[job] = true
		return nil
	}
	for i := range reply.Due {
		due := &reply.Due[i]
		if err := claim(due.Job); err != nil {
			return err
		}
		if err := checkDueJob(due, req); err != nil {
			return fmt.Errorf("job %s: %w", due.Job, err)
		}
	}
	for i, notDue := range reply.NotDue {
		if err := claim(notDue.Job); err != nil {
			return err
		}
		reply.NotDue[i].Reason = sanitize(notDue.Reason)
	}
	return nil
}

func checkDueJob(due *abi.DueJob, req *abi.StatsRequest) error {
	if due.Priority < 0 || math.IsNaN(due.Priority) || math.IsInf(due.Priority, 0) {
		return fmt.Errorf("priority %v is negative or not finite", due.Priority)
	}
	partitions := make([]bool, len(req.Partitions))
	for _, i := range due.Partitions {
		if i < 0 || i >= len(partitions) || partitions[i] {
			return fmt.Errorf("partition %d is named twice, or is not one of the %d offered", i, len(partitions))
		}
		partitions[i] = true
	}
	for i, id := range due.Columns {
		if fieldIndex(req.Schema, id) < 0 || slices.Contains(due.Columns[:i], id) {
			return fmt.Errorf("field %d is named twice, or is not in the table", id)
		}
	}
	due.Reason = sanitize(due.Reason)
	return nil
}
