package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"time"

	"maintd/host/internal/api"
	"maintd/host/internal/config"
	"maintd/host/internal/fault"
	"maintd/host/internal/job"
	"maintd/host/internal/web"
)

var remoteCommands = slices.Concat(
	[]string{"tables", "inspect", "plan", "compact", "analyze"}, slices.Sorted(maps.Keys(remoteJobs)), []string{"jobs", "cancel", "pause", "resume"},
)

// client reaches the daemon of --server, or else that of the configuration.
func (a *app) client() (*web.Client, error) {
	c := a.config.Daemon
	return web.NewClient(cmp.Or(a.server, urlOf(c)), cmp.Or(os.Getenv("MAINTD_TOKEN"), c.Token), c.TLSCert)
}

func urlOf(c config.Daemon) string {
	host, port, _ := net.SplitHostPort(c.Listen) // checked when it was read
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	if c.TLSCert != "" {
		return "https://" + net.JoinHostPort(host, port)
	}
	return "http://" + net.JoinHostPort(host, port)
}

// ask prints the daemon's answer to a question.
func ask[Q, T any](ctx context.Context, a *app, question Q, call func(*web.Client, context.Context, Q) (*T, error), describe func(*page, *T)) error {
	client, err := a.client()
	if err != nil {
		return err
	}
	result, err := call(client, ctx, question)
	return report(a, result, err, describe)
}

// followJob has the daemon run a job, and ends as the command would by itself.
func followJob[T any](ctx context.Context, a *app, asked api.Request, name, table string, memoryLimit *string, describe func(*page, *T)) error {
	if memoryLimit != nil {
		return fault.Usagef("--memory-limit does not go with --server; the daemon's jobs share its limits.memory")
	}
	client, err := a.client()
	if err != nil {
		return err
	}
	asked.Job, asked.Table = name, table
	j, err := client.Trigger(ctx, asked)
	if err != nil {
		return err
	}
	a.log.Info("the daemon has the job", "id", j.ID)
	if j, err = a.await(ctx, client, j); err != nil {
		return err
	}
	if j.Error != nil {
		err = fault.Errorf(fault.ClassNamed(j.Error.Code), "%s", j.Error.Message)
	}
	if j.Result == nil {
		return err
	}
	result := new(T)
	if decodeErr := json.Unmarshal(j.Result, result); decodeErr != nil {
		return fmt.Errorf("job %d is %s, but its result cannot be read: %w", j.ID, j.State, decodeErr)
	}
	return report(a, result, err, describe)
}

// await shows a job's progress until it ends. The end of ctx cancels the job.
func (a *app) await(ctx context.Context, client *web.Client, j *api.Job) (*api.Job, error) {
	const patience = 30 * time.Second // for a daemon that does not answer
	lasting, interrupted, answered := context.WithoutCancel(ctx), ctx.Done(), time.Now()
	var advance func(int64)
	for shown := int64(0); !j.State.Ended(); {
		if advance == nil && j.BytesTotal > 0 {
			var done func()
			advance, done = a.progressBar(j.Job, j.BytesTotal)
			defer done()
		}
		if advance != nil {
			advance(j.BytesDone - shown)
			shown = j.BytesDone
		}
		call := client.Job
		select {
		case <-interrupted:
			call, interrupted = client.Cancel, nil
		case <-time.After(200 * time.Millisecond):
		}
		if now, err := call(lasting, j.ID); err == nil {
			j, answered = now, time.Now()
		} else if time.Since(answered) > patience || ctx.Err() != nil {
			return nil, fault.Unknownf("lost sight of job %d, which may go on; see `maintd jobs %[1]d`: %w", j.ID, err)
		}
	}
	return j, nil
}

// watchedTables lists the daemon's tables, most in need first.
func (a *app) watchedTables(ctx context.Context, glob string) error {
	client, err := a.client()
	if err != nil {
		return err
	}
	tables, err := client.Tables(ctx)
	if err != nil {
		return err
	}
	wanted := config.Within(glob)
	tables = slices.DeleteFunc(append([]api.Table{}, tables...), func(t api.Table) bool { return !wanted.MatchString(t.Name) })
	return a.print(map[string]any{"tables": tables}, func(p *page) {
		rows := make([][]any, len(tables))
		for i, t := range tables {
			rows[i] = []any{t.Name, t.Format, job.Figure(*cmp.Or(t.Files, new(int64(-1)))), t.State, t.Why}
		}
		p.table([]any{"table", "format", "files", "state", "why"}, rows)
	})
}
