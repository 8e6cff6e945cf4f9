package text

import "unicode/utf16"

// ModifiedUTF8 is the encoding of Java's DataOutput: each UTF-16 unit on its own, and zero in two bytes.
func ModifiedUTF8(s string) (encoded []byte) {
	for _, unit := range utf16.Encode([]rune(s)) {
		switch {
		case unit > 0 && unit < 0x80:
			encoded = append(encoded, byte(unit))
		case unit < 0x800:
			encoded = append(encoded, 0xc0|byte(unit>>6), 0x80|byte(unit&0x3f))
		default:
			encoded = append(encoded, 0xe0|byte(unit>>12), 0x80|byte(unit>>6&0x3f), 0x80|byte(unit&0x3f))
		}
	}
	return encoded
}
