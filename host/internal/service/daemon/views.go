package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"maintd/host/internal/job"
	"maintd/host/internal/job/inspect"
	"maintd/host/internal/service/api"
	"maintd/host/internal/table"
)

var _ api.Service = (*Daemon)(nil)

// Status implements api.Service.
func (d *Daemon) Status() api.Status {
	g := d.acquire()
	defer d.release(g)
	status := api.Status{
		Version: d.version, Started: d.started, ConfigLoaded: g.loaded, Catalogs: []api.Catalog{}, Plugins: []api.Plugin{},
		MemoryLimit: g.executor.Budget.Limit(), MemoryUsed: g.executor.Budget.Used(),
	}
	for _, plugin := range g.Plugins.Loaded() {
		described := plugin.Describe()
		shown := api.Plugin{Name: plugin.Name(), Version: described.Version, Help: described.Help, SHA256: job.RefTo(plugin).SHA256}
		for _, kind := range described.Kinds {
			shown.Kinds = append(shown.Kinds, string(kind))
		}
		status.Plugins = append(status.Plugins, shown)
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	status.Ready, status.Draining, status.ReloadError = !d.draining, d.draining, d.reloadError
	status.Paused = append([]string{}, d.pauses.patterns...)
	if err := d.pauses.unreadable; err != nil {
		status.PausesError = new(err.Error())
	}
	status.RunningJobs, status.WaitingJobs = len(d.busy), len(d.queued)
	for _, c := range d.candidates() {
		if r := d.busy[c.table.name]; r == nil || r.due != c.dueJob {
			status.WaitingJobs++
		}
	}
	status.Totals = d.totals
	status.Totals.JobSeconds, status.Totals.Jobs = maps.Clone(d.totals.JobSeconds), maps.Clone(d.totals.Jobs)
	for name, states := range status.Totals.Jobs {
		status.Totals.Jobs[name] = maps.Clone(states)
	}
	tables := map[string]int{}
	for _, w := range d.tables {
		tables[w.catalog]++
	}
	for _, name := range slices.Sorted(maps.Keys(d.catalogs)) {
		c, configured := d.catalogs[name], d.current.Config.Catalogs[name]
		shown := api.Catalog{
			Name: name, Format: configured.Format, Type: configured.Type, Tables: tables[name],
			LastRound: timeOrNil(c.lastRound), LastRoundSeconds: c.roundTime.Seconds(), Requests: c.meter.Requests(),
		}
		shown.SkippedNamespaces = append([]string{}, c.skipped...)
		if c.err != nil {
			shown.Error = new(c.err.Error())
		}
		status.Ready = status.Ready && c.listed
		status.Catalogs = append(status.Catalogs, shown)
	}
	return status
}

func timeOrNil(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return &t
}

// Tables implements api.Service.
func (d *Daemon) Tables() []api.Table {
	d.mu.Lock()
	tables, now := make([]api.Table, 0, len(d.tables)), time.Now()
	for _, w := range d.tables {
		tables = append(tables, d.show(w, now))
	}
	d.mu.Unlock()
	slices.SortFunc(tables, func(a, b api.Table) int {
		return cmp.Or(cmp.Compare(min(b.FailuresInARow, 1), min(a.FailuresInARow, 1)), cmp.Compare(b.Need, a.Need), strings.Compare(a.Name, b.Name))
	})
	return tables
}

func (d *Daemon) show(w *watched, now time.Time) api.Table {
	t := api.Table{
		Name: w.name, Format: d.current.Config.Catalogs[w.catalog].Format, State: api.Healthy,
		Verdicts: append([]api.Verdict{}, w.Verdicts...), Planner: w.rule.Planner, Policy: policyOf(w.rule),
		Files: w.Files, Bytes: w.Bytes, LastChecked: timeOrNil(w.lastChecked), LastSuccess: timeOrNil(w.LastSuccess),
	}
	for _, due := range w.due {
		t.Need = max(t.Need, due.Priority)
		if held := d.holdReason(candidate{w, due}, now); held == "" && t.State != api.Due {
			t.State, t.Why = api.Due, due.Reason
		} else if t.State == api.Healthy {
			t.State, t.Why = api.Held, held
		}
	}
	if w.Token == "" && t.State == api.Healthy {
		t.State = api.Unchecked
	}
	if name, s := w.worstBackoff(); s.Failures > 0 {
		t.State, t.Why, t.FailuresInARow, t.RetryAt = api.Failing, name+": "+s.Why, s.Failures, timeOrNil(s.Until)
	} else if why := d.pauses.reason(w.name); why != "" {
		t.State, t.Why = api.Paused, why
	}
	if r := d.busy[w.name]; r != nil && r.ID != 0 {
		t.State, t.Why, t.RunningJob = api.Working, r.Job.Job+": "+r.Reason, new(r.ID)
	}
	return t
}

const shownSnapshots = 500

// Table implements api.Service.
func (d *Daemon) Table(ctx context.Context, name string) (*api.TableDetail, error) {
	g := d.acquire()
	defer d.release(g)
	d.mu.Lock()
	w := d.tables[name]
	if w == nil {
		d.mu.Unlock()
		return nil, fmt.Errorf("%w: the daemon watches no table %q; a rule must match it", api.ErrNotFound, name)
	}
	detail, branch := &api.TableDetail{Table: d.show(w, time.Now()), Histogram: []inspect.SizeBin{}, Snapshots: []api.Snapshot{}}, w.rule.Branch
	d.mu.Unlock()

	ctx = d.paced(ctx, w.catalog)
	target, err := g.Catalogs.Load(ctx, w.catalog, w.id)
	if err == nil {
		detail.Location = target.Table.Location()
	}
	if _, isDirectory := target.Table.(table.FormatTable); err == nil && !isDirectory {
		err = errors.Join(g.addSizes(ctx, target, branch, detail), addSnapshots(ctx, target, branch, detail))
	}
	if err != nil {
		detail.Error = new(err.Error())
	}
	return detail, nil
}

func (g *generation) addSizes(ctx context.Context, target job.Target, branch string, detail *api.TableDetail) error {
	health, err := inspect.Measure(ctx, g.executor.State, target, branch)
	if err == nil {
		detail.Histogram, detail.TargetFileSize, detail.Files, detail.Bytes = health.Histogram, health.TargetFileSize, &health.Files, &health.Bytes
	}
	return err
}

// addSnapshots derives the totals that Paimon's Java writers leave out, unless
// the history is so long that this would be a burden on the store.
func addSnapshots(ctx context.Context, target job.Target, branch string, detail *api.TableDetail) error {
	history, err := inspect.Snapshots(ctx, target, branch, false)
	if err != nil {
		return err
	}
	if len(history.Snapshots) <= shownSnapshots && slices.ContainsFunc(history.Snapshots, func(s inspect.HistoryEntry) bool { return !s.Files.IsKnown() }) {
		if derived, err := inspect.Snapshots(ctx, target, branch, true); err == nil {
			history = derived
		}
	}
	for _, s := range history.Snapshots[max(0, len(history.Snapshots)-shownSnapshots):] {
		detail.Snapshots = append(detail.Snapshots, api.Snapshot{ID: s.ID, Kind: s.Kind, Time: s.Time, Files: figure(s.Files), Bytes: figure(s.Bytes)})
	}
	return nil
}

func figure(f job.Figure) *int64 {
	if !f.IsKnown() {
		return nil
	}
	return new(int64(f))
}
