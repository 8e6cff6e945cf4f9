package history

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

const ownerPrefix, ownerSuffix = "owner-", ".lock"

// Owner is a process that runs jobs. It holds a lock on a file of its own, which
// the kernel drops when it dies, so several can share a state whatever their
// process ids. The file holds its own inode number, which tells it from a copy.
type Owner struct {
	id, path string

	mu   sync.Mutex
	lock *os.File // nil before the first job, and if the folder cannot be written
}

func (h *History) ownerFile(id string) string {
	return filepath.Join(h.state.Dir(), ownerPrefix+id+ownerSuffix)
}

// NewOwner returns a name for this process.
func (h *History) NewOwner() *Owner {
	id := rand.Text()
	return &Owner{id: id, path: h.ownerFile(id)}
}

// register makes the owner's file, again if the state has been lost. Without it,
// a crash only leaves outputs behind.
func (o *Owner) register() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.lock != nil {
		if _, err := os.Stat(o.path); err == nil {
			return
		}
		_ = o.lock.Close()
	}
	o.lock, _ = tryLock(o.path, os.O_CREATE)
	if o.lock != nil {
		_, _ = o.lock.WriteString(inodeOf(o.lock))
		_ = o.lock.Sync()
	}
}

// Close must come after the owner's last job has ended.
func (o *Owner) Close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.lock == nil {
		return nil
	}
	_ = os.Remove(o.path) // gone with its folder, or swept later
	return o.lock.Close()
}

func tryLock(path string, flags int) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|flags, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func inodeOf(file *os.File) string {
	if info, err := file.Stat(); err == nil {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok {
			return strconv.FormatUint(stat.Ino, 10)
		}
	}
	return ""
}

// ownerStatus is what an owner's file tells of it.
type ownerStatus int

const (
	alive ownerStatus = iota
	// absent may be at work elsewhere: its file is gone, or is a copy.
	absent
	dead
)

func (h *History) statusOf(id string) ownerStatus {
	file, err := tryLock(h.ownerFile(id), 0)
	if errors.Is(err, os.ErrNotExist) {
		return absent
	} else if err != nil {
		return alive
	}
	defer func() { _ = file.Close() }()
	if written, _ := io.ReadAll(io.LimitReader(file, 64)); len(written) > 0 && string(written) == inodeOf(file) {
		return dead
	}
	return absent
}

// ownersWithFiles leaves out an empty file, whose owner may be about to lock it.
func (h *History) ownersWithFiles() []string {
	var ids []string
	entries, _ := os.ReadDir(h.state.Dir()) // what is missed is swept next time
	for _, entry := range entries {
		id, prefixed := strings.CutPrefix(entry.Name(), ownerPrefix)
		id, suffixed := strings.CutSuffix(id, ownerSuffix)
		if info, err := entry.Info(); prefixed && suffixed && err == nil && info.Size() > 0 {
			ids = append(ids, id)
		}
	}
	return ids
}
