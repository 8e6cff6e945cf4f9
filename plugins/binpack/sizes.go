package binpack

import (
	"fmt"
	"math"
	"strings"
)

// splitOverhead keeps a split from leaving a sliver of input for a file of its own.
const splitOverhead = 5 * 1024

// writeMaxFileSize lies halfway between the target and the largest good size,
// so that a little more data than expected does not start another file.
func (s settings) writeMaxFileSize() int64 {
	return truncate(float64(s.targetSize) + float64(s.maxSize-s.targetSize)/2)
}

// expectedOutputFiles spreads a small remainder over the other files, if that
// makes them less than a tenth larger than the target.
func (s settings) expectedOutputFiles(bytes int64) int64 {
	if bytes < s.targetSize {
		return 1
	}
	whole, remainder := bytes/s.targetSize, bytes%s.targetSize
	largest := min(1.1*float64(s.targetSize), float64(s.writeMaxFileSize()))
	if remainder == 0 || remainder <= s.minSize && float64(bytes/whole) < largest {
		return whole
	}
	return whole + 1
}

func (s settings) splitSize(bytes int64) int64 {
	size := bytes/s.expectedOutputFiles(bytes) + splitOverhead
	if size < s.targetSize {
		return s.targetSize
	}
	return min(size, s.writeMaxFileSize())
}

// truncate saturates as Java's cast does; Go leaves an overflow to the machine.
func truncate(v float64) int64 {
	switch {
	case v >= math.MaxInt64:
		return math.MaxInt64
	case v <= math.MinInt64:
		return math.MinInt64
	}
	return int64(v)
}

func formatSize(bytes int64) string {
	if bytes < 1024 {
		return fmt.Sprintf("%d B", bytes)
	}
	value, unit := float64(bytes)/1024, 0
	for ; value >= 1024; unit++ {
		value /= 1024
	}
	return fmt.Sprintf("%s %ciB", strings.TrimSuffix(fmt.Sprintf("%.1f", value), ".0"), "KMGTPE"[unit])
}
