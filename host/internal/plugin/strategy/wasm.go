package strategy

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/text"
	"maintd/host/internal/plugin/sandbox"
)

const (
	defaultMemory = 512 << 20
	leastMemory   = 4 << 20
	mostMemory    = 4 << 30 // all that 32-bit Wasm can address
	largestModule = 64 << 20
)

func openWasm(ctx context.Context, spec Spec, name string) (r runner, hash string, err error) {
	config, err := guestConfig(spec, name)
	if err != nil {
		return nil, "", err
	}
	config.Memory, config.CacheDir = cmp.Or(spec.Memory, defaultMemory), spec.CacheDir
	if config.Memory < leastMemory || config.Memory > mostMemory {
		return nil, "", fault.Usagef("memory is %s but must be from %s to %s",
			text.Size(config.Memory), text.Size(leastMemory), text.Size(mostMemory))
	}
	if config.Wasm, hash, err = readPlugin(spec.WasmPath, largestModule, spec.SHA256); err != nil {
		return nil, "", err
	}
	box, err := sandbox.Start(ctx, config)
	return guestRunner{box: box}, hash, err
}

// readPlugin returns a plugin's file and its hash, which must be the pinned one, if any.
func readPlugin(path string, largest int64, pinned string) (content []byte, hash string, err error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		err = fmt.Errorf("%s is not a regular file", path)
	case info.Size() > largest:
		err = fmt.Errorf("%s has %s; the limit for a plugin is %s", path, text.Size(info.Size()), text.Size(largest))
	default:
		content, err = os.ReadFile(path)
	}
	if err != nil {
		return nil, "", fault.Usagef("%w", err)
	}
	sum := sha256.Sum256(content)
	hash = hex.EncodeToString(sum[:])
	return content, hash, checkPin(path, hash, pinned)
}
