package avro

import (
	"sync"

	twmb "github.com/twmb/avro"
)

const (
	// The files of all tables have few schemas between them: some for each version of each writer.
	maxParsedSchemas    = 64
	maxKeptSchemaLength = 32 << 10
)

var parsedSchemas = struct {
	sync.Mutex
	byText map[string]*twmb.Schema
}{byText: map[string]*twmb.Schema{}}

// parseSchema remembers its results, since parsing takes longer than decoding a small manifest.
func parseSchema(text string) (*twmb.Schema, error) {
	parsedSchemas.Lock()
	parsed := parsedSchemas.byText[text]
	parsedSchemas.Unlock()
	if parsed != nil {
		return parsed, nil
	}
	parsed, err := twmb.Parse(text)
	if err != nil || len(text) > maxKeptSchemaLength {
		return parsed, err
	}
	parsedSchemas.Lock()
	defer parsedSchemas.Unlock()
	if len(parsedSchemas.byText) == maxParsedSchemas {
		clear(parsedSchemas.byText)
	}
	parsedSchemas.byText[text] = parsed
	return parsed, nil
}
