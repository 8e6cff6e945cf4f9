package text

import (
	"fmt"
	"strings"
)

// EscapeFolder spells a partition's key or value as Paimon does in a folder's name.
func EscapeFolder(name string) string {
	var escaped strings.Builder
	for _, c := range []byte(name) {
		if c < ' ' || c == 0x7f || strings.IndexByte(`"#%'*/:=?\{}[]^`, c) >= 0 {
			fmt.Fprintf(&escaped, "%%%02X", c)
		} else {
			escaped.WriteByte(c)
		}
	}
	return escaped.String()
}
