package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// cacheLifetime bounds the cache: what is older is compiled again if still in use.
const cacheLifetime = 30 * 24 * time.Hour

// privateCache prepares the folder for compiled code. The sandbox runs what it
// finds there as native code, so nobody else may be able to write to it.
func privateCache(dir string) (string, error) {
	if dir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		dir = filepath.Join(base, "maintd", "wasm")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	info, err := os.Stat(dir)
	if err != nil {
		return "", err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || int(stat.Uid) != os.Geteuid() || info.Mode().Perm()&0o022 != 0 {
		return "", fmt.Errorf("other users can write to %s; make it yours, with mode 0700", dir)
	}
	entries, _ := filepath.Glob(filepath.Join(dir, "wazero-*", "*"))
	for _, entry := range entries {
		if info, err := os.Lstat(entry); err == nil && time.Since(info.ModTime()) > cacheLifetime {
			_ = os.Remove(entry)
		}
	}
	return dir, nil
}
