package config

import (
	"errors"
	"regexp"

	"github.com/BurntSushi/toml"
)

var ruleHeader = regexp.MustCompile(`(?m)^[ \t]*\[\[`)

// line finds where a key is set, or else where its section starts; 0 if that
// is not known. The parser tells positions only in its errors, so this decodes
// the key again into a type that always fails.
func (s *section) line(key string) int {
	source := s.doc.source
	// Of a key that several rules set, the parser remembers the last place.
	if headers := ruleHeader.FindAllStringIndex(source, -1); s.number > 0 && s.number < len(headers) {
		source = source[:headers[s.number][0]]
	}
	var level map[string]toml.Primitive
	meta, err := toml.Decode(source, &level)
	if err != nil {
		return 0
	}
	line := 0
	for depth, part := range s.key(key) {
		value, ok := level[part]
		if !ok {
			break
		}
		if parse, ok := errors.AsType[toml.ParseError](meta.PrimitiveDecode(value, &refusing{})); ok && parse.Position.Line > 0 {
			line = parse.Position.Line
		}
		level = nil
		if depth == 0 && s.number > 0 {
			var list []map[string]toml.Primitive
			if meta.PrimitiveDecode(value, &list) == nil && s.number <= len(list) {
				level = list[s.number-1]
			}
		} else if meta.PrimitiveDecode(value, &level) != nil {
			break
		}
	}
	return line
}

type refusing struct{}

func (*refusing) UnmarshalTOML(any) error { return errors.New("refused") }
