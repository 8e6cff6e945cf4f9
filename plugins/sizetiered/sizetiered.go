// Package sizetiered merges things of similar size, so that a row is rewritten
// only a logarithmic number of times: the sorted runs of a primary-key bucket as
// Paimon's universal compaction does, and the files of an append table.
// docs/reference/sizetiered.md has the rules and the options.
package sizetiered

import (
	"slices"

	"maintd/abi"
)

// Strategy returns the planner.
func Strategy() abi.Strategy {
	return abi.Strategy{
		Description: abi.Description{
			Name:    "sizetiered",
			Version: "1",
			Help:    "Merges sorted runs as Paimon's universal compaction does, and appended files of similar size.",
			Options: slices.Clone(declared),
			Columns: []abi.Column{
				abi.ColumnRows, abi.ColumnLevel, abi.ColumnCreatedMs,
				abi.ColumnDeleteFiles, abi.ColumnDeletedRows, abi.ColumnRetractionRows,
			},
			Features: []abi.Feature{abi.FeatureSortedRuns},
		},
		Plan: plan,
	}
}

type planner struct {
	settings
	files *abi.Files

	groups []abi.Group
	// These are the files left alone, by reason.
	fewRuns, olderRuns, wellSized, noPeers []int
}

func plan(req *abi.PlanRequest) (*abi.Plan, error) {
	s, err := readSettings(req)
	if err != nil {
		return nil, err
	}
	p := planner{settings: s, files: &req.Files}
	for _, unit := range req.Units {
		if unit.Kind == abi.SortedRuns {
			p.planBucket(unit)
		} else {
			p.planAppended(unit)
		}
	}
	skipped := slices.DeleteFunc([]abi.Skip{
		{Code: "few_runs", Files: p.fewRuns, Reason: "the bucket's sorted runs meet no trigger"},
		{Code: "older_runs", Files: p.olderRuns, Reason: "in older runs, much larger than those that are merged"},
		{Code: "well_sized", Files: p.wellSized, Reason: "large enough, and under the delete threshold"},
		{Code: "too_few_files", Files: p.noPeers, Reason: "too few files of a similar size to merge with"},
	}, func(s abi.Skip) bool { return len(s.Files) == 0 })
	return &abi.Plan{Groups: p.groups, Skipped: skipped}, nil
}

func (p *planner) addGroup(files []int, level int, reason string) {
	p.groups = append(p.groups, abi.Group{Files: files, OutputLevel: level, SplitSize: p.targetSize, Reason: reason})
}
