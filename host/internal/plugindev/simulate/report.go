package simulate

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"maintd/host/internal/base/text"
)

//go:embed report.html
var reportSource string

type reportRow struct {
	series
	Cells []reportCell
}

type reportCell struct {
	Text string
	// Share is the percentage of the largest of its column.
	Share int
	Best  bool
}

type column struct {
	Title string
	value func(*Run) float64
	print func(*Run) string
}

func countColumn(title string, value func(*Run) float64) column {
	return column{title, value, func(r *Run) string { return number(value(r)) }}
}

func rewritten(r *Run) float64 { return float64(r.BytesRewritten) }

var columns = []column{
	{"Bytes rewritten", rewritten, func(r *Run) string { return text.Size(r.BytesRewritten) }},
	{"Write amplification", rewritten, (*Run).Amplification},
	countColumn("Commits", func(r *Run) float64 { return float64(r.Commits) }),
	countColumn("Mean files", func(r *Run) float64 { return r.MeanFiles }),
	countColumn("Peak files", func(r *Run) float64 { return float64(r.PeakFiles) }),
	countColumn("Final files", func(r *Run) float64 { return float64(r.FinalFiles) }),
}

// WriteHTML writes a page that needs no other file, no script and no network.
func (r *Result) WriteHTML(out io.Writer) error {
	page, err := template.New("report").Funcs(template.FuncMap{
		"size": text.Size, "span": Span, "printable": text.Printable, "count": func(n int) string { return number(float64(n)) },
	}).Parse(reportSource)
	if err != nil {
		return err
	}
	var all []series
	for i, run := range r.Runs {
		all = append(all, series{run, fmt.Sprintf("run%d", i), string(rune('A' + i)), run.Timeline})
	}
	for i, run := range slices.Backward(r.Baselines) {
		all = append(all, series{run, fmt.Sprintf("baseline%d", i), []string{"–", "="}[i], run.Timeline})
	}
	compacting := all[:len(all)-1]
	files, filesNote := all, "after each commit and its jobs"
	if points := len(r.Runs[0].Timeline); points > mostPoints/2 {
		files, filesNote = smoothed(all, points/30), "a moving mean; the table has the peaks"
	}
	return page.Execute(out, map[string]any{
		"Result": r, "Length": r.To.Sub(r.From), "Columns": columns, "Rows": r.rows(all), "Series": all,
		"Charts": []chart{
			r.overTime("Live files", filesNote, files, countAxis, func(p Point) float64 { return p.MeanFiles }),
			r.tradeOff(all),
			r.overTime("Bytes rewritten", "so far", compacting, byteAxis, func(p Point) float64 { return float64(p.BytesRewritten) }),
			r.overTime("Write amplification", "bytes written for each byte ingested", compacting, ratioAxis, Point.amplification),
			r.overTime("Commits by compaction", "so far", compacting, countAxis, func(p Point) float64 { return float64(p.Commits) }),
		},
	})
}

func (r *Result) rows(all []series) []reportRow {
	rows := make([]reportRow, len(all))
	for _, c := range columns {
		least, most := c.value(r.Runs[0]), 0.0
		for _, run := range r.Runs {
			least, most = min(least, c.value(run)), max(most, c.value(run))
		}
		for i, s := range all {
			cell := reportCell{Text: c.print(s.Run)}
			if value := c.value(s.Run); s.Planner != nil && most > 0 {
				cell.Share, cell.Best = int(100*value/most), value == least && least < most
			}
			rows[i].series, rows[i].Cells = s, append(rows[i].Cells, cell)
		}
	}
	return rows
}

// The plot's frame within a chart of 600 by 270.
const (
	plotLeft, plotRight = 68.0, 584.0
	plotTop, plotBottom = 12.0, 226.0
)

// series is a run as the report shows it.
type series struct {
	*Run
	Class string
	// Mark tells it from the others where colour cannot.
	Mark   string
	Points []Point
}

type chart struct {
	Title, Note, XTitle string
	XTicks, YTicks      []tick
	Lines               []line
	Dots                []dot
}

type tick struct {
	At     float64
	Label  string
	Anchor string
}

type line struct {
	series
	Path string
}

type dot struct {
	series
	X, Y float64
}

// axis maps values from least to most onto a chart.
type axis struct {
	least, most, step float64
	from, to          float64
	label             func(float64) string
}

// newAxis has about four steps of 1, 2 or 5 times a power of ten of the unit.
func newAxis(least, most, unit, smallestStep float64, label func(float64) string) axis {
	rough := max((most-least)/4, smallestStep) / unit
	step := math.Pow(10, math.Floor(math.Log10(rough)))
	for _, factor := range []float64{1, 2, 5, 10} {
		if step*factor >= rough*0.8 {
			step *= factor * unit
			break
		}
	}
	return axis{least, least + step*max(1, math.Ceil((most-least)/step)), step, plotBottom, plotTop, label}
}

func countAxis(most float64) axis { return newAxis(0, most, 1, 1, number) }

func byteAxis(most float64) axis {
	unit := math.Pow(1024, math.Floor(math.Log(max(1, most/2))/math.Log(1024)))
	return newAxis(0, most, unit, 1, func(n float64) string { return text.Size(int64(n)) })
}

func ratioAxis(most float64) axis {
	least := 1.0
	if most > 4 {
		least = 0 // so that the steps fall on round numbers
	}
	return newAxis(least, most, 1, 0.1, func(n float64) string { return number(n) + "×" })
}

// number prints at most one decimal, and groups thousands.
func number(n float64) string {
	if n < 100 {
		return strings.TrimSuffix(strconv.FormatFloat(n, 'f', 1, 64), ".0")
	}
	digits := strconv.FormatFloat(n, 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func (a axis) at(value float64) float64 {
	return math.Round(10*(a.from+(a.to-a.from)*(value-a.least)/(a.most-a.least))) / 10
}

func (a axis) ticks() (ticks []tick) {
	for value := a.least; value < a.most+a.step/1000; value += a.step {
		t := tick{a.at(value), a.label(value), "middle"}
		if t.At > plotRight-16 {
			t.Anchor = "end"
		}
		ticks = append(ticks, t)
	}
	return ticks
}

// timeAxis counts seconds from the start.
func timeAxis(length time.Duration) axis {
	const minute, hour, day = 60, 3600, 86400
	seconds := max(length.Seconds(), 0.001)
	a := newAxis(0, seconds, 1, 0.001, func(s float64) string { return Span(time.Duration(s * float64(time.Second))) })
	if steps := []float64{15, 30, minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute, hour, 2 * hour, 4 * hour, 6 * hour, 12 * hour, day}; seconds > 6*day {
		a.step = newAxis(0, seconds, day, day, nil).step
	} else if seconds > minute {
		i, _ := slices.BinarySearch(steps, seconds/6)
		a.step = steps[i]
	}
	a.most, a.from, a.to = seconds, plotLeft, plotRight
	return a
}

// overTime plots a figure of each run. The scale is that of the runs that compact:
// a table that is left alone would flatten all other lines.
func (r *Result) overTime(title, note string, all []series, scale func(most float64) axis, value func(Point) float64) chart {
	var most float64
	for _, s := range all {
		for _, p := range s.Points {
			if s.Run != r.Baselines[0] {
				most = max(most, value(p))
			}
		}
	}
	x, y := timeAxis(r.To.Sub(r.From)), scale(most)
	c := chart{Title: title, Note: note, XTitle: "time since " + r.From.Format("2006-01-02 15:04 MST"), XTicks: x.ticks(), YTicks: y.ticks()}
	for _, s := range slices.Backward(all) {
		var points strings.Builder
		for _, p := range s.Points {
			fmt.Fprintf(&points, "%g,%g ", x.at(p.Time.Sub(r.From).Seconds()), max(-1e5, y.at(value(p))))
		}
		c.Lines = append(c.Lines, line{s, points.String()})
	}
	return c
}

// tradeOff sets what each run costs against what it gains.
func (r *Result) tradeOff(all []series) chart {
	all = slices.DeleteFunc(slices.Clone(all), func(s series) bool { return s.Run == r.Baselines[0] })
	var bytes, files float64
	for _, s := range all {
		bytes, files = max(bytes, float64(s.BytesRewritten)), max(files, s.MeanFiles)
	}
	x, y := byteAxis(bytes*1.05), countAxis(files*1.05)
	x.from, x.to = plotLeft, plotRight
	c := chart{Title: "Mean files against bytes rewritten", Note: "lower left is better", XTitle: "bytes rewritten", XTicks: x.ticks(), YTicks: y.ticks()}
	for _, s := range slices.Backward(all) {
		c.Dots = append(c.Dots, dot{s, x.at(float64(s.BytesRewritten)), y.at(s.MeanFiles)})
	}
	return c
}

// Shows reports whether a run is in the chart.
func (c chart) Shows(run *Run) bool {
	return slices.ContainsFunc(c.Lines, func(l line) bool { return l.Run == run }) || slices.ContainsFunc(c.Dots, func(d dot) bool { return d.Run == run })
}

// smoothed returns the series with each file count replaced by the mean of those
// within reach of it. Many teeth of a saw would hide the other lines.
func smoothed(all []series, reach int) []series {
	all = slices.Clone(all)
	for i := range all {
		raw := all[i].Points
		all[i].Points = slices.Clone(raw)
		for at := range raw {
			var sum, weights float64
			own := min(reach, at, len(raw)-1-at)
			for offset := -own; offset <= own; offset++ {
				weight := float64(own + 1 - max(offset, -offset))
				sum, weights = sum+weight*raw[at+offset].MeanFiles, weights+weight
			}
			all[i].Points[at].MeanFiles = sum / weights
		}
	}
	return all
}
