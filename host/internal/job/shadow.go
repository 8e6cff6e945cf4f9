package job

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"maintd/host/internal/base/text"
	"maintd/host/internal/plugin/strategy"
	"maintd/host/internal/table"
)

// ShadowRequest names a planner that is asked too, and whose plan is never carried out.
type ShadowRequest struct {
	Planner strategy.Planner
	Options map[string]string
}

// Shadow says how a shadow planner's plan differs from the live one.
type Shadow struct {
	Planner string  `json:"planner"`
	SHA256  *string `json:"sha256"` // null if it is built in
	// Error says why it gave no plan. The rest then describes the live plan alone.
	Error  *string  `json:"error"`
	Live   PlanSize `json:"live"`
	Shadow PlanSize `json:"shadow"`
	// SameGroups have the same files, outputs, level and order in both plans.
	SameGroups      int `json:"same_groups"`
	FilesOnlyLive   int `json:"files_only_live"`
	FilesOnlyShadow int `json:"files_only_shadow"`
}

// PlanSize sums a plan's groups.
type PlanSize struct {
	Groups              int   `json:"groups"`
	Files               int   `json:"files"`
	Bytes               int64 `json:"bytes"` // to rewrite
	ExpectedOutputFiles int   `json:"expected_output_files"`
}

func (s PlanSize) String() string {
	return fmt.Sprintf("%s (%s) into about %d, in %s", text.Count(s.Files, "file"), text.Size(s.Bytes), s.ExpectedOutputFiles, text.Count(s.Groups, "group"))
}

// String says in one line what the shadow planner would have done.
func (s *Shadow) String() string {
	switch {
	case s.Error != nil:
		return s.Planner + " failed: " + *s.Error
	case s.agrees():
		return s.Planner + " agrees"
	}
	return fmt.Sprintf("%s would rewrite %s; it adds %s and leaves out %d", s.Planner, s.Shadow, text.Count(s.FilesOnlyShadow, "file"), s.FilesOnlyLive)
}

func (s *Shadow) agrees() bool {
	return s.SameGroups == s.Live.Groups && s.SameGroups == s.Shadow.Groups
}

func (p *Plan) size() PlanSize {
	size := PlanSize{Groups: len(p.Groups), Bytes: p.Bytes()}
	for _, group := range p.Groups {
		size.Files += len(group.Files)
		size.ExpectedOutputFiles += group.ExpectedOutputFiles
	}
	return size
}

// planShadow plans the live plan's scan again. Whatever its planner does, the job goes on.
func planShadow(ctx context.Context, log *slog.Logger, scan table.Scan, live *Plan) *Shadow {
	request := live.request
	request.Planner, request.PlannerOptions = request.Shadow.Planner, request.Shadow.Options
	s := &Shadow{Planner: request.Planner.Name(), Live: live.size()}
	if hash := request.Planner.SHA256(); hash != "" {
		s.SHA256 = &hash
	}
	quiet := slog.New(slog.DiscardHandler) // the live plan has given the table's warnings
	other, err := planScan(ctx, quiet, live.Table, live.table, scan, request)
	if err != nil {
		log.Warn("the shadow planner failed", "table", live.Table, "planner", s.Planner, "error", err)
		s.Error = new(err.Error())
		return s
	}
	s.Shadow = other.size()
	groupOf := map[string]*Group{}
	for i := range live.Groups {
		for _, file := range live.Groups[i].Files {
			groupOf[file] = &live.Groups[i]
		}
	}
	for _, group := range other.Groups {
		for _, file := range group.Files {
			if groupOf[file] == nil {
				s.FilesOnlyShadow++
			}
		}
		if twin := groupOf[group.Files[0]]; twin != nil && twin.sameWork(group) {
			s.SameGroups++
		}
	}
	s.FilesOnlyLive = s.Live.Files - (s.Shadow.Files - s.FilesOnlyShadow)
	return s
}

func (g *Group) sameWork(other Group) bool {
	sorted := func(files []string) []string { return slices.Sorted(slices.Values(files)) }
	return g.ExpectedOutputFiles == other.ExpectedOutputFiles && samePointee(g.OutputLevel, other.OutputLevel) &&
		samePointee(g.SortedBy, other.SortedBy) && slices.Equal(sorted(g.Files), sorted(other.Files))
}

func samePointee[T comparable](a, b *T) bool { return a == b || a != nil && b != nil && *a == *b }
