package sandbox

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// selfPath stays valid when an upgrade replaces the file of a running daemon.
func selfPath() (string, error) {
	const link = "/proc/self/exe"
	if _, err := os.Stat(link); err == nil {
		return link, nil
	}
	return os.Executable()
}

func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// exitWithParent has nothing to do here: the kernel sends Pdeathsig.
func exitWithParent() {}

// limitGrowth lets this process map so many more writable bytes, and so many
// more of any kind, than it has now. That stops what the cap on linear memory
// cannot, such as table.grow. RLIMIT_DATA alone would let one allocation of any
// size through, as Linux does not count a mapping that replaces a reservation.
func limitGrowth(writable, mapped int64) error {
	var allPages, dataPages, skip int64
	statm, err := os.ReadFile("/proc/self/statm")
	if err == nil {
		_, err = fmt.Sscan(string(statm), &allPages, &skip, &skip, &skip, &skip, &dataPages)
	}
	if err == nil {
		page := int64(os.Getpagesize())
		err = errors.Join(setLimit(syscall.RLIMIT_DATA, dataPages*page+writable), setLimit(syscall.RLIMIT_AS, allPages*page+mapped))
	}
	if err != nil {
		return fmt.Errorf("limit the sandbox's memory: %w", err)
	}
	return nil
}

func setLimit(resource int, bytes int64) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(resource, &limit); err != nil {
		return err
	}
	limit.Cur = min(limit.Max, uint64(bytes))
	return syscall.Setrlimit(resource, &limit)
}
