package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"maintd/host/internal/base/page"
	"maintd/host/internal/base/text"
	"maintd/host/internal/job/cleanup"
)

// print writes a result as JSON, or else what describe makes of it.
func (a *app) print(result any, describe func(*page.Page)) error {
	if a.json {
		return a.printJSON(result)
	}
	var p page.Page
	describe(&p)
	_, err := io.WriteString(a.stdout, p.String())
	return err
}

type describer interface{ Describe(*page.Page) }

// report prints what a job returned: a result, an error, or both. In JSON it prints
// value, and a result and an error share the one object.
func (a *app) report(value any, result describer, err error) error {
	lister, listsFiles := result.(cleanup.FileLister)
	switch {
	case result == nil:
		return err
	case err == nil && listsFiles && lister.IsDryRun():
		return a.printDryRun(lister)
	case err == nil || !a.json:
		return errors.Join(err, a.print(value, result.Describe))
	}
	encoded, encodeErr := json.Marshal(value)
	if encodeErr == nil {
		encodeErr = json.Unmarshal(encoded, &a.partialResult)
	}
	return errors.Join(err, encodeErr)
}

func (a *app) printJSON(result any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

// printDryRun streams the files, of which there can be millions, ahead of the rest.
func (a *app) printDryRun(result cleanup.FileLister) error {
	out := bufio.NewWriter(a.stdout)
	if !a.json {
		for file := range result.AllFiles() {
			_, _ = fmt.Fprintf(out, "%10s  %s  (%s)\n", text.Size(file.Size), text.Printable(file.Path), file.Reason)
		}
		var p page.Page
		result.Describe(&p)
		_, _ = out.WriteString(p.String())
		return out.Flush()
	}
	var keys map[string]json.RawMessage
	rest, err := json.Marshal(result)
	if err == nil {
		err = json.Unmarshal(rest, &keys)
	}
	if err == nil {
		delete(keys, "files")
		rest, err = json.MarshalIndent(keys, "", "  ")
	}
	if err != nil {
		return err
	}
	_, _ = out.WriteString("{\n  \"files\": [")
	before, end := "\n    ", "],"
	for file := range result.AllFiles() {
		line, err := json.Marshal(file)
		if err != nil {
			return err
		}
		_, _ = fmt.Fprintf(out, "%s%s", before, line)
		before, end = ",\n    ", "\n  ],"
	}
	_, _ = fmt.Fprintf(out, "%s%s\n", end, rest[1:])
	return out.Flush()
}
