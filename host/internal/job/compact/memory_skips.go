package compact

import (
	"math"
	"slices"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/job"
)

// uniteMemorySkips puts all the groups that lacked memory under the largest need, which suffices for the job.
// Workers report a need only as text.
func uniteMemorySkips(skips job.Skips) job.Skips {
	lacksMemory := func(skip job.Skip) bool { return skip.Code == memoryLimitCode }
	united, most := job.Skip{Code: memoryLimitCode}, int64(-1)
	for _, skip := range skips {
		if !lacksMemory(skip) {
			continue
		}
		need, isKnown := budget.EnoughIn(skip.Reason)
		if !isKnown {
			need = math.MaxInt64
		}
		if need > most {
			united.Reason, most = skip.Reason, need
		}
		united.Files = append(united.Files, skip.Files...)
	}
	if most < 0 {
		return skips
	}
	return append(slices.DeleteFunc(skips, lacksMemory), united)
}
