package job

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"

	"maintd/host/internal/base/option"
	"maintd/host/internal/base/page"
	"maintd/host/internal/table"
)

// Kind says who can ask for a job.
type Kind int

const (
	// Scheduled jobs can be named by a rule, queued over HTTP and run on a worker.
	Scheduled Kind = iota
	// Query jobs only read. The daemon answers each at once, at a route of its own.
	Query
	// Local jobs run only as a command.
	Local
)

// Definition is all that maintd knows about a job. Its command, its rule keys, its HTTP
// keys, the OpenAPI document and the reference pages are derived from it.
type Definition struct {
	Name string
	// Summary is one line of help, and Example a few command lines.
	Summary, Example string
	Kind             Kind
	// ByDefault jobs run under a rule that lists none. A job that deletes never does.
	ByDefault, Deletes bool
	// ReadsData jobs count against the limits on bytes read.
	ReadsData bool
	// Commits marks a job that needs a new snapshot or new metadata for its result. When a
	// policy wants it, it yields to writers. Rewrites marks one that replaces data files.
	Commits, Rewrites bool
	// Section is the name under which a rule holds the job's options, if that is not Name.
	Section string

	// WhyNot says why the daemon does not schedule the job on a table, or returns "".
	// By default, it is scheduled on every table with snapshots.
	WhyNot func(table.Handle) string
	// Explain, if set, corrects the settings that `config explain` shows, by option name.
	Explain func(ctx context.Context, run *Run, settings Settings) error
	// ResultFor is needed only by a job with several types of result. It returns
	// an empty one for JSON that has the given keys.
	ResultFor func(keys map[string]json.RawMessage) Result

	// Options are set by Define.
	Options option.Specs
	check   func(values map[string]string) error
	run     func(context.Context, *Run) (Result, error)
}

// Result is what a job did. Its JSON is what the command prints with --json.
type Result interface {
	// Describe summarises it for people.
	Describe(*page.Page)
	// Changed reports whether the table was changed, or in a dry run would be.
	Changed() bool
}

// Idler is a Result that can say why its job had nothing to do.
type Idler interface {
	Idle() string
}

// Blockable is the Result of a job that a policy wants because of a table's figures.
type Blockable interface {
	// IsBlocked reports, for a job that changed nothing, whether the work remains to be done.
	IsBlocked() bool
}

// ReadOnly is embedded in the result of a job that changes nothing.
type ReadOnly struct{}

// Changed implements Result.
func (ReadOnly) Changed() bool { return false }

// Define completes a definition with the function that does the job. The fields of Options
// declare the job's options: see package option. The function returns a pointer to its
// result. It may return both that and an error, if it fails after it has changed the table.
func Define[Options any, R Result](d Definition, run func(context.Context, *Run, Options) (R, error)) *Definition {
	d.Section = cmp.Or(d.Section, d.Name)
	d.Options = option.Of[Options](d.Section)
	if d.WhyNot == nil {
		d.WhyNot = NeedsSnapshots
	}
	if d.ResultFor == nil {
		d.ResultFor = func(map[string]json.RawMessage) Result {
			return reflect.New(reflect.TypeFor[R]().Elem()).Interface().(Result)
		}
	}
	d.check = func(values map[string]string) error {
		_, err := option.Decode[Options](values)
		return err
	}
	d.run = func(ctx context.Context, r *Run) (Result, error) {
		options, err := OptionsOf[Options](r.Order)
		if err != nil {
			return nil, err
		}
		return run(ctx, r, options)
	}
	return &d
}

// NeedsSnapshots is the default of Definition.WhyNot.
func NeedsSnapshots(t table.Handle) string {
	if _, isFormatTable := t.(table.FormatTable); isFormatTable {
		return "it is not scheduled on a format table"
	}
	return ""
}

// ReasonsToRefuse returns those of a table's unsupported features that concern the job.
func (d *Definition) ReasonsToRefuse(unsupported table.Unsupported) table.Reasons {
	switch {
	case d.Rewrites:
		return unsupported.ForCompaction()
	case d.Commits:
		return unsupported.Commits
	}
	return nil
}

// HasPlanner reports whether the job asks a planner, and so takes the planner's options too.
func (d *Definition) HasPlanner() bool {
	_, ok := d.Options.Find(PlannerOption)
	return ok
}

// DecodeResult reads a result that another process has encoded.
func (d *Definition) DecodeResult(encoded json.RawMessage) (Result, error) {
	var keys map[string]json.RawMessage
	if err := json.Unmarshal(encoded, &keys); err != nil {
		return nil, err
	}
	result := d.ResultFor(keys)
	return result, json.Unmarshal(encoded, result)
}
