//go:build !linux

package sandbox

import (
	"os"
	"syscall"
	"time"
)

func selfPath() (string, error) { return os.Executable() }

func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }

// exitWithParent polls, as only Linux signals a parent's death.
func exitWithParent() {
	parent := os.Getppid()
	go func() {
		for os.Getppid() == parent {
			time.Sleep(time.Second)
		}
		os.Exit(1)
	}()
}

// limitGrowth does nothing: resource limits do not cover mapped memory here, so
// only the cap on linear memory holds.
func limitGrowth(_, _ int64) error { return nil }
