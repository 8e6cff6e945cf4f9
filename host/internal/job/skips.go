package job

import (
	"slices"

	"maintd/host/internal/base/page"
	"maintd/host/internal/table"
)

// maxSkipped bounds the files that Note keeps for each reason.
const maxSkipped = 1000

// Skip is files that a job leaves alone, and why.
type Skip struct {
	Code   string   `json:"code"`
	Reason string   `json:"reason"`
	Files  []string `json:"files"`
}

// Skips gathers files under their reasons.
type Skips []Skip

// Add puts files under their reason.
func (s *Skips) Add(why table.Skip, files ...*table.File) {
	// A planner can give each unit a reason of its own, so look back only a little.
	const lookBack = 16
	for i := len(*s) - 1; i >= max(0, len(*s)-lookBack); i-- {
		if skip := &(*s)[i]; skip.Code == why.Code && skip.Reason == why.Reason {
			skip.Files = AppendLocations(skip.Files, files)
			return
		}
	}
	*s = append(*s, Skip{why.Code, why.Reason, AppendLocations(nil, files)})
}

// Remove takes files off the list.
func (s *Skips) Remove(files ...*table.File) {
	removed := map[string]bool{}
	for _, file := range files {
		removed[file.Location] = true
	}
	for i := range *s {
		skip := &(*s)[i]
		skip.Files = slices.DeleteFunc(skip.Files, func(location string) bool { return removed[location] })
	}
	*s = slices.DeleteFunc(*s, func(skip Skip) bool { return len(skip.Files) == 0 })
}

// AppendLocations appends the location of each file.
func AppendLocations(locations []string, files []*table.File) []string {
	for _, file := range files {
		locations = append(locations, file.Location)
	}
	return locations
}

// Note is Add for reasons that can hold for any number of files, or for none.
func (s *Skips) Note(why table.Skip, locations ...string) {
	i := slices.IndexFunc(*s, func(skip Skip) bool { return skip.Code == why.Code && skip.Reason == why.Reason })
	if i < 0 {
		i, *s = len(*s), append(*s, Skip{why.Code, why.Reason, []string{}})
	}
	skip := &(*s)[i]
	skip.Files = append(skip.Files, locations[:min(len(locations), maxSkipped-len(skip.Files))]...)
}

// Reasons returns each skip's.
func (s Skips) Reasons() (reasons []string) {
	for _, skip := range s {
		reasons = append(reasons, skip.Reason)
	}
	return reasons
}

// CountFiles prints one line for each code. The JSON result has every file.
func (s Skips) CountFiles(p *page.Page) {
	if len(s) == 0 {
		return
	}
	var rows [][]any
	rowOf := map[string][]any{}
	for _, skip := range s {
		if row, ok := rowOf[skip.Code]; ok {
			row[0] = row[0].(int) + len(skip.Files)
			continue
		}
		rowOf[skip.Code] = []any{len(skip.Files), skip.Code, skip.Reason}
		rows = append(rows, rowOf[skip.Code])
	}
	p.Line("")
	p.Table([]any{"left alone", "code", "reason"}, rows)
}

// ListFiles names the first few under each reason. The JSON result has all.
func (s Skips) ListFiles(p *page.Page) {
	const most = 10
	for _, skip := range s {
		p.Line("")
		p.Line("%s", skip.Reason)
		for _, location := range skip.Files[:min(len(skip.Files), most)] {
			p.Line("  %s", location)
		}
		if len(skip.Files) > most {
			p.Line("  and %d more", len(skip.Files)-most)
		}
	}
}
