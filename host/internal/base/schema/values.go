package schema

import (
	"bytes"
	"encoding/base64"
	"encoding/gob"
	"math/big"
	"time"
)

func init() { // the kinds of Value that gob does not know
	gob.Register(new(big.Int))
	gob.Register(time.Time{})
}

// Values is a row that survives JSON exactly. As plain JSON, its values would lose their
// Go types, NaN, and text that is not UTF-8.
type Values []Value

// MarshalText implements encoding.TextMarshaler.
func (v Values) MarshalText() ([]byte, error) {
	var encoded bytes.Buffer
	err := gob.NewEncoder(&encoded).Encode([]Value(v))
	return base64.StdEncoding.AppendEncode(nil, encoded.Bytes()), err
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (v *Values) UnmarshalText(text []byte) error {
	return gob.NewDecoder(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(text))).Decode((*[]Value)(v))
}
