package strategy

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/text"
)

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
	if pinned != "" && !strings.EqualFold(pinned, hash) {
		return nil, "", fault.Usagef("%s has sha256 %s, not the pinned %s; restore the file or update the pin",
			path, hash, text.Printable(pinned))
	}
	return content, hash, nil
}
