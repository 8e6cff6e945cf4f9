// Package cleanupbench measures expire and orphans on tables too large to write out. The
// metadata and the runs' records are real files; the data files exist only as names.
package cleanupbench

import (
	"fmt"
	"log/slog"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"syscall"
	"testing"
	"time"

	"maintd/host/internal/job"
	"maintd/host/internal/job/cleanup"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// FileSize is that of every data file.
const FileSize = 1 << 20

// Name is that of data file i.
func Name(i int) string { return fmt.Sprintf(namePrefix+"%08d.parquet", i) }

const namePrefix = "data-3f2c9a1e-7b64-4d58-9c0a-5e1d8b7f6a42-"

// Build makes a table in dir that has had the files 0 to n-1, of which the last commit
// has removed the first half. It returns the table, and the one folder of those files.
type Build func(b *testing.B, files store.Store, dir string, n int) (t table.Table, dataDir string)

// Run sweeps a table with a tenth as many orphans as files, and then expires it to one snapshot.
func Run(b *testing.B, build Build) {
	for _, n := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for range b.N {
				run(b, build, n)
			}
		})
	}
}

func run(b *testing.B, build Build, n int) {
	files := newNamesOnly(n + n/10)
	t, dataDir := build(b, files, b.TempDir(), n)
	files.dir = dataDir
	executor, target := job.Executor{Log: slog.New(slog.DiscardHandler)}, job.Target{Name: "t", Table: t}
	execute := func(d *job.Definition, left int, options ...string) {
		prepared, err := executor.Prepare(b.Context(), d, target, job.Request{Options: options}, nil)
		if err == nil {
			measure(b, d.Name, func() { _, err = prepared.Execute(b.Context()) })
		}
		if err != nil || files.left() != left {
			b.Fatalf("%d data files are left, and should be %d: %v", files.left(), left, err)
		}
	}
	execute(cleanup.OrphansJob, n)
	execute(cleanup.ExpireJob, n/2, "retain-last=1", "older-than=0", "writer-grace=0")
	b.ReportMetric(0, "ns/op") // It would include building the table.
}

// measure reports time, and the most memory that the process held from the system.
func measure(b *testing.B, name string, work func()) {
	debug.FreeOSMemory()
	var peak uint64
	var sampler sync.WaitGroup
	stop := make(chan struct{})
	sampler.Go(func() {
		samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
		for {
			metrics.Read(samples)
			peak = max(peak, samples[0].Value.Uint64()-samples[1].Value.Uint64())
			select {
			case <-stop:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	started, cpu := time.Now(), cpuTime()
	work()
	close(stop)
	sampler.Wait()
	b.ReportMetric(time.Since(started).Seconds(), name+"-s")
	b.ReportMetric((cpuTime() - cpu).Seconds(), name+"-cpu-s")
	b.ReportMetric(float64(peak>>20), name+"-MiB")
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
