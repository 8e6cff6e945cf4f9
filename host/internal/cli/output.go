package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	pretty "github.com/jedib0t/go-pretty/v6/table"

	"maintd/host/internal/job"
	"maintd/host/internal/text"
)

// print writes a result as JSON, or else what describe makes of it.
func (a *app) print(result any, describe func(*page)) error {
	if a.json {
		return a.printJSON(result)
	}
	var p page
	describe(&p)
	_, err := io.WriteString(a.stdout, p.String())
	return err
}

// report prints what a job returned: a result, an error, or both.
func report[T any](a *app, result *T, err error, describe func(*page, *T)) error {
	if result == nil {
		return err
	}
	show := func(p *page) { describe(p, result) }
	if err != nil {
		return a.printWithError(result, show, err)
	}
	return a.print(result, show)
}

// printWithError is for a job that committed some of its work and then failed.
// In JSON the result and the error share the one object.
func (a *app) printWithError(result any, describe func(*page), err error) error {
	if !a.json {
		return errors.Join(err, a.print(result, describe))
	}
	encoded, encodeErr := json.Marshal(result)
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

// page is text for a terminal. Whatever goes in has its control characters
// escaped, as names and reasons come from tables and plugins.
type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) {
	p.WriteString(text.Printable(fmt.Sprintf(format, args...)) + "\n")
}

// table prints aligned columns, under a header unless that is nil.
func (p *page) table(header []any, rows [][]any) {
	writer := pretty.NewWriter()
	style := pretty.StyleDefault
	style.Options = pretty.OptionsNoBordersAndSeparators
	style.Box.PaddingLeft, style.Box.PaddingRight = "", "  "
	writer.SetStyle(style)
	writer.SuppressTrailingSpaces()
	if header != nil {
		writer.AppendHeader(header)
	}
	for _, row := range rows {
		for i, cell := range row {
			if str, ok := cell.(string); ok {
				row[i] = text.Printable(str)
			}
		}
		writer.AppendRow(row)
	}
	p.WriteString(writer.Render() + "\n")
}

// alignRight pads the text of some columns, so that their figures line up.
func alignRight(header []any, rows [][]any, columns ...int) {
	for _, column := range columns {
		width := len(header[column].(string))
		for _, row := range rows {
			width = max(width, len(row[column].(string)))
		}
		for _, row := range append([][]any{header}, rows...) {
			row[column] = fmt.Sprintf("%*s", width, row[column])
		}
	}
}

// skips prints one line for each code. The JSON result has every file.
func (p *page) skips(skipped job.Skips) {
	if len(skipped) == 0 {
		return
	}
	var rows [][]any
	rowOf := map[string][]any{}
	for _, skip := range skipped {
		if row, ok := rowOf[skip.Code]; ok {
			row[0] = row[0].(int) + len(skip.Files)
			continue
		}
		rowOf[skip.Code] = []any{len(skip.Files), skip.Code, skip.Reason}
		rows = append(rows, rowOf[skip.Code])
	}
	p.line("")
	p.table([]any{"left alone", "code", "reason"}, rows)
}
