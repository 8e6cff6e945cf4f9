package threshold

import "strconv"

// compactDeletes is an option of the compact job.
const compactDeletes = "compact-deletes-threshold"

// These are the defaults of min-delete-files. Compacting deletes costs far less than rewriting
// the data, so it comes sooner.
const (
	defaultPileSize    = 10
	defaultDeleteFiles = 20
)

// tieredSettings are for partitions whose deletes can be compacted apart from their data.
type tieredSettings struct {
	// pileSize is how many removable delete files make a compaction of deletes due.
	pileSize int64
	// isPileChosen is set if a rule has changed that number.
	isPileChosen bool
	// compactsFrom is the fewest that the job compacts in a partition, or 0 if it never does.
	compactsFrom int64
	// rewritesFrom is the rule's delete-file-threshold, or 0 if it has none.
	rewritesFrom  int64
	keepsDangling bool
	// mergesWait is set unless a rule has chosen when to merge or to compact deletes.
	mergesWait bool
}

func (r *reader) tieredSettings() tieredSettings {
	s := tieredSettings{pileSize: defaultPileSize, compactsFrom: 1}
	if files, isSet := r.ofPlanner(plannerDeleteFiles); isSet {
		// Compacting the deletes sooner would keep every file below the rule's number.
		s.rewritesFrom = max(1, int64(files))
		s.pileSize = max(s.pileSize, s.rewritesFrom)
	}
	if files, err := strconv.ParseInt(r.req.CompactOptions[compactDeletes], 10, 64); err == nil {
		s.compactsFrom, s.pileSize = files, max(1, files)
	}
	if files, isSet := r.minDeleteFiles(); isSet {
		s.pileSize = files
	}
	removes, err := strconv.ParseBool(r.req.CompactOptions[removeDanglingDeletes])
	s.keepsDangling = err == nil && !removes
	s.isPileChosen = s.pileSize != defaultPileSize || s.rewritesFrom > 0
	s.mergesWait = !s.isPileChosen && s.compactsFrom == 1 && !r.isChosen(optMinInputFiles, optMinInputFiles)
	return s
}

func (r *reader) minDeleteFiles() (files int64, isSet bool) {
	if text, _ := r.req.Option(optDeleteFiles); text == "" {
		return 0, false
	}
	return r.whole(optDeleteFiles, 1), true
}

// deleteFiles is how many make a partition due whose deletes go only with a rewrite. If a rule gives
// both the policy and the planner a number, the higher counts.
func (r *reader) deleteFiles() int64 {
	own, forPolicy := r.minDeleteFiles()
	planners, forPlanner := r.ofPlanner(plannerDeleteFiles)
	if !forPolicy && !forPlanner {
		return defaultDeleteFiles
	}
	return max(1, own, int64(planners))
}
