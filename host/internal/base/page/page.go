// Package page lays out results for a terminal.
package page

import (
	"fmt"
	"strings"

	pretty "github.com/jedib0t/go-pretty/v6/table"

	"maintd/host/internal/base/text"
)

// Page is text for a terminal. Whatever goes in has its control characters
// escaped, as names and reasons come from tables and plugins.
type Page struct{ content strings.Builder }

func (p *Page) String() string { return p.content.String() }

// Line adds one line.
func (p *Page) Line(format string, args ...any) {
	p.content.WriteString(text.Printable(fmt.Sprintf(format, args...)) + "\n")
}

// Table adds aligned columns, under a header unless that is nil.
func (p *Page) Table(header []any, rows [][]any) {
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
	p.content.WriteString(writer.Render() + "\n")
}

// AlignRight pads the text of some columns, so that their figures line up.
func AlignRight(header []any, rows [][]any, columns ...int) {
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
