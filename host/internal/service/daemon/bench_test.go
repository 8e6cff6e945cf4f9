package daemon

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"time"
)

// linkTree makes a table of hard links. Those of Iceberg share their manifests,
// which are named by absolute paths; an idle round reads none.
func linkTree(from, to string) {
	check(filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		target := to + strings.TrimPrefix(path, from)
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.Mkdir(target, 0o700)
		default:
			return os.Link(path, target)
		}
	}))
}

// BenchmarkIdleRound needs Linux for the peak of resident memory, which covers the
// first round too.
func BenchmarkIdleRound(b *testing.B) {
	for _, tables := range []int{1000, 10_000} {
		for _, format := range []string{"paimon", "iceberg"} {
			b.Run(fmt.Sprintf("%s/%d", format, tables), func(b *testing.B) {
				f := unobserved(b, format)
				f.add("t", 2)
				for i := 1; i < tables; i++ {
					linkTree(f.location("t"), f.location(fmt.Sprint("t", i)))
				}
				debug.FreeOSMemory()
				check(os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
				d := f.start()
				timed := func(do func()) float64 {
					started := time.Now()
					do()
					return time.Since(started).Seconds()
				}
				first, listing := timed(d.round), timed(d.discover)
				for b.Loop() {
					d.round()
				}
				if totals := d.Status().Totals; int(totals.PolicyCalls) != tables || totals.FailedChecks > 0 {
					b.Fatalf("the tables are not idle: %+v", totals)
				}
				peak := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(must(os.ReadFile("/proc/self/status")))[1]
				b.ReportMetric(must(strconv.ParseFloat(string(peak), 64))/1024, "peak-MiB")
				b.ReportMetric(first, "s/first-round")
				b.ReportMetric(listing, "s/round-with-discovery")
			})
		}
	}
}
