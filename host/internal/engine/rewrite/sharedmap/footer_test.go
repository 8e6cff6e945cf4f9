package sharedmap

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"strings"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

func TestAFooterBeyondTheLimitIsUnsupported(t *testing.T) {
	layout, err := column.NewLayout(schema.Schema{{ID: 1, Name: "m", Type: schema.Type{Kind: schema.Int32}}}, column.Storage{})
	if err != nil {
		t.Fatal(err)
	}
	_, err = encodeFooter(layout, map[string]description{"m": {"keys": strings.Repeat("k", maxMessageBytes)}})
	if !errors.Is(err, ErrManyKeys) || fault.ClassOf(err) != fault.Unsupported {
		t.Errorf("writing gave the error %v", err)
	}

	message := make([]byte, prefixBytes+maxMessageBytes+8)
	binary.LittleEndian.PutUint32(message[4:], maxMessageBytes+8)
	_, err = parseFooter(base64.StdEncoding.AppendEncode(nil, message))
	if !errors.Is(err, errManyKeysRead) || fault.ClassOf(err) != fault.Unsupported {
		t.Errorf("reading gave the error %v", err)
	}
}
