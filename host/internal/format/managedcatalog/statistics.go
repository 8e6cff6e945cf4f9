package managedcatalog

import (
	"errors"
	"fmt"
	"strings"

	"maintd/host/internal/format/paimon/meta"
)

// report is the statistics that a registration may include.
type report struct {
	PartitionStatistics []reportedStatistics
	// The mode has two spellings: Paimon's released one, and that of its proposal.
	ReplaceStatistics *bool
	StatisticsMode    any
}

// reportedStatistics are unknown where they are negative or left out.
type reportedStatistics struct {
	Spec                                                          spec
	RecordCount, FileSizeInBytes, FileCount, LastFileCreationTime *int64
}

func (r report) replaces() (bool, error) {
	flag := r.ReplaceStatistics != nil && *r.ReplaceStatistics
	if r.StatisticsMode == nil {
		return flag, nil
	}
	mode, _ := r.StatisticsMode.(string)
	set := strings.EqualFold(mode, "SET")
	if !set && !strings.EqualFold(mode, "ADD") {
		return false, fmt.Errorf("its mode %.40q is neither ADD nor SET", mode)
	}
	if r.ReplaceStatistics != nil && flag != set {
		return false, errors.New("its statisticsMode and replaceStatistics disagree")
	}
	return set, nil
}

// applyTo changes the request's partitions by the whole report, or says why it changed none.
func (r report) applyTo(batch map[string]*partition, keys []string) error {
	replace, err := r.replaces()
	if err != nil {
		return err
	}
	targets := make([]*partition, len(r.PartitionStatistics))
	for i, reported := range r.PartitionStatistics {
		name, err := partitionName(keys, reported.Spec)
		targets[i] = batch[name]
		if err != nil || targets[i] == nil {
			return fmt.Errorf("it names %.100q, which is not a partition of its request", reported.Spec)
		}
	}
	count, later := sum, func(stored, reported int64) int64 { return max(stored, reported) }
	if replace {
		count, later = overwrite, overwrite
	}
	for i, reported := range r.PartitionStatistics {
		merge(&targets[i].RecordCount, reported.RecordCount, count)
		merge(&targets[i].FileSizeInBytes, reported.FileSizeInBytes, count)
		merge(&targets[i].FileCount, reported.FileCount, count)
		merge(&targets[i].LastFileCreationTime, reported.LastFileCreationTime, later)
	}
	return nil
}

func merge(stored, reported *int64, combine func(stored, reported int64) int64) {
	if meta.OrUnknown(reported) != unknown {
		*stored = combine(*stored, *reported)
	}
}

// sum starts from zero where nothing is known, as a writer registers a partition
// before it reports on it. An overflow gives unknown.
func sum(stored, reported int64) int64 { return max(max(stored, 0)+reported, unknown) }

func overwrite(_, reported int64) int64 { return reported }
