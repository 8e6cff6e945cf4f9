package cli

import (
	"fmt"
	"slices"
	"strconv"

	"maintd/host/internal/base/page"
	"maintd/host/internal/base/text"
	"maintd/host/internal/plugindev/simulate"
)

type simulationPage struct{ *simulate.Result }

func (result simulationPage) Describe(p *page.Page) {
	var most float64
	for _, run := range result.Runs {
		for _, point := range run.Timeline {
			most = max(most, point.MeanFiles)
		}
	}
	header := []any{"planner + policy", "rewritten", "write amp", "commits", "mean files", "peak", "final", "files over time"}
	var rows [][]any
	for _, run := range slices.Concat(result.Runs, result.Baselines) {
		rows = append(rows, []any{
			run.Name, text.Size(run.BytesRewritten), run.Amplification(), strconv.Itoa(run.Commits),
			fmt.Sprintf("%.1f", run.MeanFiles), strconv.Itoa(run.PeakFiles), strconv.Itoa(run.FinalFiles), sparkline(run.Timeline, most),
		})
	}
	page.AlignRight(header, rows, 1, 2, 3, 4, 5, 6)
	p.Line("%s: %s", result.Workload, result.Summary())
	p.Line("")
	p.Table(header, rows)
	p.Line("")
	for _, run := range result.Runs {
		if run.BytesRewrittenByWriters > 0 {
			p.Line("Under %s, writers would rewrite %s more.", run.Name, text.Size(run.BytesRewrittenByWriters))
		}
	}
	for _, assumption := range result.Assumptions {
		p.Line("%s", assumption)
	}
}

// sparkline draws file counts on a scale that ends at most.
func sparkline(timeline []simulate.Point, most float64) string {
	bars := []rune("▁▂▃▄▅▆▇█")
	drawn := make([]rune, min(20, len(timeline)))
	for i := range drawn {
		var mean float64
		points := timeline[i*len(timeline)/len(drawn) : (i+1)*len(timeline)/len(drawn)]
		for _, point := range points {
			mean += point.MeanFiles / float64(len(points))
		}
		drawn[i] = bars[min(int(mean/max(1, most)*float64(len(bars))), len(bars)-1)]
	}
	return string(drawn)
}
