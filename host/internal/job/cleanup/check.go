package cleanup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/page"
	"maintd/host/internal/base/text"
	"maintd/host/internal/job"
	"maintd/host/internal/job/reach"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

const missingFile = "missing_file"

// CheckJob defines check.
var CheckJob = job.Define(job.Definition{
	Name:      "check",
	ResultFor: func(map[string]json.RawMessage) job.Result { return &CheckResult{} },
	Summary:   "Find missing, truncated and inconsistent files",
	Example: `  maintd check lake.shop.orders --deep
  maintd check lake.shop.orders --drop-missing --dry-run`,
}, func(ctx context.Context, run *job.Run, options CheckOptions) (job.Result, error) {
	if options.DropMissing && options.Deep && run.Order.Options.IsRequested("deep") {
		return nil, fault.Usagef("--drop-missing drops only files that are not found, so it does not go with --deep")
	} else if options.DropMissing {
		return DropMissing(ctx, run, options.DropOptions)
	}
	return Check(ctx, run, options)
})

// CheckOptions say how closely to look.
type CheckOptions struct {
	Deep bool `option:"deep" help:"also read every page of every Parquet file"`
	job.WithMemoryLimit
	DropMissing bool `option:"drop-missing" rule:"-" local:"true" help:"commit a snapshot without the missing files and manifests; their rows are lost"`
	DropOptions
}

// Validate implements option.Validator.
func (o CheckOptions) Validate() error {
	if !o.DropMissing && o.DropOptions != (DropOptions{}) {
		return fault.Usagef("--dry-run, --accept-loss and --branch go with --drop-missing; by itself, check reads every branch and changes nothing")
	}
	return nil
}

// CheckResult is what a check found.
type CheckResult struct {
	job.ReadOnly
	Table     string `json:"table"`
	Deep      bool   `json:"deep"`
	Files     int    `json:"files_checked"`
	FilesRead int    `json:"files_read"`
	Problems  int    `json:"problems"`
	// Damage holds up to 10,000 of the problems.
	Damage     []Damage  `json:"damage"`
	Skipped    job.Skips `json:"skipped"`
	DurationMs int64     `json:"duration_ms"`
}

// Damage is one problem.
type Damage struct {
	Code   string `json:"code"`
	Path   string `json:"path"`
	Detail string `json:"detail"`
	// InTrash is where a trash has the missing file, and RunID the run to restore for it.
	InTrash string `json:"in_trash,omitempty"`
	RunID   string `json:"run_id,omitempty"`
}

// Check only reads. If it finds damage, it returns the result with an error of class
// fault.Damaged.
func Check(ctx context.Context, run *job.Run, options CheckOptions) (*CheckResult, error) {
	started, target := time.Now(), run.Target
	t, ok := target.Table.(table.Table)
	if !ok {
		return nil, refuseFormatTable(target, "check")
	}
	if options.Deep {
		run.HoldHeap()
	}
	var c *checker
	err := reach.Restart(ctx, func() error {
		c = &checker{files: target.Table.Store(), budget: run.Budget, readers: make(chan struct{}, max(run.Threads, 1))}
		c.result = CheckResult{Table: target.Name, Deep: options.Deep, Damage: []Damage{}, Skipped: job.Skips{}}
		if err := c.audit(ctx, t); err != nil {
			return err
		}
		return c.confirmMissing(ctx, t)
	})
	if err != nil {
		return nil, err
	}
	result := &c.result
	slices.SortFunc(result.Damage, func(a, b Damage) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), strings.Compare(a.Code, b.Code))
	})
	var missing []string
	for _, damage := range result.Damage {
		if damage.Code == missingFile {
			missing = append(missing, damage.Path)
		}
	}
	found, _, err := findInTrash(ctx, target, missing)
	if err != nil {
		run.Log.Warn("the trash could not be searched for the missing files", "table", target.Name, "error", err)
	}
	for i, damage := range result.Damage {
		result.Damage[i].RunID = found[damage.Path].RunID
		result.Damage[i].InTrash = found[damage.Path].Location
	}
	result.DurationMs = time.Since(started).Milliseconds()
	if result.Problems > 0 {
		return result, fault.Errorf(fault.Damaged, "%s is damaged: %s", target.Name, text.Count(result.Problems, "problem"))
	}
	return result, nil
}

type checker struct {
	files    store.Store
	budget   *budget.Budget
	readers  chan struct{} // a place for each file whose pages are being read
	shortage budget.Shortage

	mu       sync.Mutex
	result   CheckResult
	reported map[Damage]bool
	// absent files are damage only if the table still refers to them afterwards.
	absent *reach.Set
}

func (c *checker) report(damage table.Damage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The format and the store can both notice one loss.
	key := Damage{Code: damage.Code, Path: damage.Location}
	if damage.Code != missingFile && damage.Code != "wrong_size" {
		key.Detail = damage.Detail
	}
	if c.reported[key] {
		return
	}
	c.result.Problems++
	if len(c.result.Damage) < maxListed {
		c.reported[key] = true
		c.result.Damage = append(c.result.Damage, Damage{Code: damage.Code, Path: damage.Location, Detail: damage.Detail})
	}
}

func (c *checker) audit(ctx context.Context, t table.Checkable) error {
	c.reported = map[Damage]bool{}
	seen := reach.NewSet()
	group, working := errgroup.WithContext(ctx)
	group.SetLimit(max(defaultCleanupParallelism, cap(c.readers)))
	err := t.Audit(working, func(file table.Audited) error {
		isNew := seen.Add(file.Location)
		if isNew {
			c.result.Files++
		}
		if file.Part != nil {
			isNew = seen.Add(fmt.Sprintf("%s#%d", file.Location, file.Part.Offset))
		}
		if isNew {
			group.Go(func() error { return c.inspect(working, file) })
		}
		return working.Err()
	}, c.report)
	return cmp.Or(group.Wait(), err, c.shortage.Err())
}

func (c *checker) inspect(ctx context.Context, file table.Audited) error {
	entry, err := c.files.Stat(ctx, file.Location)
	switch {
	case err != nil:
	case file.Size != table.Unknown && entry.Size != file.Size:
		err = c.reportWrongSize(ctx, file, entry.Size)
	case file.Part != nil && entry.Size < file.Part.Offset+file.Part.Length:
		detail := fmt.Sprintf("it has %d bytes, and should have at least %d",
			entry.Size, file.Part.Offset+file.Part.Length)
		c.report(table.Damage{Code: "wrong_size", Location: file.Location, Detail: detail})
	case c.result.Deep && file.Parquet:
		err = c.readDeeply(ctx, file, entry.Size)
	}
	if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.absent == nil {
		c.absent = reach.NewSet()
	}
	c.absent.Add(file.Location)
	return nil
}

// confirmMissing tells lost files from those that expired during the check.
func (c *checker) confirmMissing(ctx context.Context, t table.Checkable) error {
	if c.absent == nil {
		return nil
	}
	seen := reach.NewSet()
	return t.Audit(ctx, func(file table.Audited) error {
		if c.absent.Judge(file.Location) == reach.Live && seen.Add(file.Location) {
			c.report(table.Damage{Code: missingFile, Location: file.Location, Detail: fmt.Sprintf("the %s file is not found", file.Kind)})
		}
		return nil
	}, func(table.Damage) {})
}

// Describe implements job.Result.
func (result *CheckResult) Describe(p *page.Page) {
	files := text.Count(result.Files, "file")
	if result.Deep {
		files += ", with every page of " + text.Count(result.FilesRead, "Parquet file")
	}
	if result.Problems == 0 {
		p.Line("%s: no damage in %s", result.Table, files)
	} else {
		p.Line("%s: %s in %s", result.Table, text.Count(result.Problems, "problem"), files)
		rows := make([][]any, len(result.Damage))
		for i, damage := range result.Damage {
			rows[i] = []any{damage.Code, damage.Path, damage.Detail}
			if damage.RunID != "" {
				rows[i][2] = damage.Detail + "; `maintd restore --run " + damage.RunID + "` brings it back"
			} else if damage.InTrash != "" {
				rows[i][2] = damage.Detail + "; copy it back from " + damage.InTrash
			}
		}
		p.Line("")
		p.Table([]any{"code", "file", "detail"}, rows)
	}
	result.Skipped.ListFiles(p)
}
