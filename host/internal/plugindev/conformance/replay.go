package conformance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"maintd/abi"
	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/paimon/compact"
	"maintd/host/internal/plugin/recording"
	"maintd/host/internal/plugin/strategy"
	"maintd/host/internal/table"
)

// Answer is a strategy's checked answer, of one kind or the other.
type Answer struct {
	Plan  *abi.Plan       `json:"plan,omitempty"`
	Stats *abi.StatsReply `json:"stats,omitempty"`
}

// Replay runs a recorded request again. The given options beat the recorded ones,
// of which those that the plugin does not declare are left out.
func Replay(ctx context.Context, plugin *strategy.Plugin, r recording.Recording, options map[string]string) (Answer, error) {
	overlay := func(recorded map[string]string) map[string]string {
		merged := map[string]string{}
		maps.Copy(merged, recorded)
		maps.DeleteFunc(merged, func(name, _ string) bool { return !plugin.Declares(name) })
		maps.Copy(merged, options)
		return merged
	}
	if r.Stats != nil {
		r.Stats = new(*r.Stats)
		r.Stats.Options = overlay(r.Stats.Options)
		return ask(ctx, plugin, r)
	}
	for _, column := range plugin.Describe().Columns {
		if !slices.Contains(r.Columns, column) {
			return Answer{}, fault.Usagef("the recording lacks the file column %s; record again with this planner", column)
		}
	}
	r.Plan = new(*r.Plan)
	r.Plan.Options = overlay(r.Plan.Options)
	return ask(ctx, plugin, r)
}

func ask(ctx context.Context, plugin *strategy.Plugin, r recording.Recording) (answer Answer, err error) {
	if r.Stats != nil {
		answer.Stats, err = plugin.Stats(ctx, r.Stats)
		if err == nil && answer.Stats.WakeAtMs != 0 && answer.Stats.WakeAtMs <= r.Stats.NowMs {
			err = errors.New("wake_at_ms is not after now_ms, so it would be asked again without end")
		}
		return answer, err
	}
	if answer.Plan, err = plugin.Plan(ctx, r.Plan); err != nil {
		return answer, err
	}
	for i, group := range answer.Plan.Groups {
		if err := checkGroup(group, r.Plan); err != nil {
			return answer, fmt.Errorf("its plan is invalid: group %d: %w", i+1, err)
		}
	}
	return answer, nil
}

// checkGroup applies the rules that a job checks once it has the table at hand.
func checkGroup(group abi.Group, req *abi.PlanRequest) error {
	if group.Sort != nil && !req.CanSort {
		return errors.New("it asks for a sort, but can_sort is false")
	}
	unit := req.Units[group.Unit]
	if unit.Kind != abi.SortedRuns {
		return nil
	}
	runs := table.Group{Unit: &table.Unit{MaxLevel: unit.MaxLevel}, OutputLevel: group.OutputLevel}
	for file := range unit.Files() {
		level, _ := req.Files.Level.At(file)
		runs.Unit.Files = append(runs.Unit.Files, &table.File{Level: int(level)})
	}
	for _, file := range slices.Sorted(slices.Values(group.Files)) {
		runs.Files = append(runs.Files, runs.Unit.Files[file-unit.First])
	}
	return compact.CheckRuns(runs)
}
