package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/BurntSushi/toml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"maintd/host/internal/base/fault"
)

const (
	defaultFile = "maintd.toml"
	maxFileSize = 4 << 20
	// maxNesting bounds brackets and the dots in one key, on which the parser
	// spends more than linear time.
	maxNesting = 64
)

// Find loads the named file; without a name $MAINTD_CONFIG, then ./maintd.toml,
// then the defaults.
func Find(path string) (*Config, error) {
	if path == "" {
		path = os.Getenv("MAINTD_CONFIG")
	}
	if path != "" {
		return Load(path)
	}
	if _, err := os.Lstat(defaultFile); !errors.Is(err, os.ErrNotExist) {
		return Load(defaultFile)
	}
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	return Defaults(dir), nil
}

// Load reads and checks a file. Its error lists every problem found.
func Load(path string) (*Config, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	source, err := readText(absolute)
	if err != nil {
		return nil, fault.Usagef("cannot read the configuration: %w", err)
	}
	if line := tooDeep(source); line > 0 {
		return nil, fault.Usagef("%s:%d: nested more than %d deep; no setting needs that", path, line, maxNesting)
	}
	var values map[string]any
	if _, err := toml.Decode(source, &values); err != nil {
		return nil, syntaxError(path, source, err)
	}

	doc := &document{name: path, dir: filepath.Dir(absolute), source: source}
	config := Defaults(doc.dir)
	config.Path = absolute
	config.read(&section{doc: doc, values: values})
	if len(doc.problems) > 0 {
		return nil, fault.Usagef("%s", strings.Join(doc.problems, "\n"))
	}
	return config, nil
}

// readText returns a file as UTF-8. Windows tools save UTF-16, or add a BOM.
func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxFileSize {
		return "", fmt.Errorf("%s is larger than %d MiB; is it the right file?", path, maxFileSize>>20)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return string(data), err
}

// tooDeep returns the first line that nests past maxNesting, or 0.
func tooDeep(source string) int {
	depth := 0
	for i, line := range strings.Split(source, "\n") {
		dots := 0
		for _, c := range quotedOrComment.ReplaceAllString(line, "") {
			switch c {
			case '[', '{':
				depth++
			case ']', '}':
				depth = max(depth-1, 0)
			case '.':
				dots++
			case ',', '=':
				dots = 0
			}
			if depth > maxNesting || dots > maxNesting {
				return i + 1
			}
		}
	}
	return 0
}

// syntaxError leaves out the parser's quotations and long numbers, which may be of a secret
// that lacks its quotes.
func syntaxError(path, source string, err error) error {
	parse, ok := errors.AsType[toml.ParseError](err)
	if !ok {
		return fault.Usagef("%s: %w", path, err)
	}
	if problem := invisibleCharacter(source, parse.Position.Line); problem != "" {
		return fault.Usagef("%s:%d: not valid TOML: %s", path, parse.Position.Line, problem)
	}
	return fault.Usagef("%s:%d:%d: not valid TOML: %s (text goes in \"quotes\", a Windows path in 'single quotes'; save the file as UTF-8)",
		path, parse.Position.Line, parse.Position.Col, longQuotation.ReplaceAllString(parse.Message, "other text"))
}

// invisibleCharacter names what an editor does not show on a line that the parser refused, or returns "".
func invisibleCharacter(source string, number int) string {
	lines := strings.Split(strings.ReplaceAll(source, "\r\n", "\n"), "\n")
	if number < 1 || number > len(lines) {
		return ""
	}
	switch line := lines[number-1]; {
	case strings.Contains(line, "\r"):
		return "the line has a carriage return (U+000D) without a line feed; save the file with LF or CRLF line endings"
	case strings.Contains(quotedOrComment.ReplaceAllString(line, ""), "\u00a0"):
		return "the line has a no-break space (U+00A0), as text copied from a web page often does; replace it with a plain space"
	default:
		return ""
	}
}
