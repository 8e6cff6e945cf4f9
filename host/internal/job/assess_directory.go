package job

import (
	"context"
	"fmt"
	"hash/crc32"
	"time"

	"maintd/abi"
	"maintd/host/internal/table"
)

// applicable divides a rule's jobs into those that a policy may schedule on a table,
// and the verdicts on the rest.
func applicable(t table.Handle, jobs []*Definition) (offered []string, others []abi.NotDueJob) {
	offered = []string{}
	for _, definition := range jobs {
		if why := definition.WhyNot(t); why != "" {
			others = append(others, abi.NotDueJob{Job: definition.Name, Reason: why})
		} else {
			offered = append(offered, definition.Name)
		}
	}
	return offered, others
}

// directoryToken stands for all that is known of a format table without a listing.
func directoryToken(d table.FormatTable) string {
	return fmt.Sprintf("directory %t %s", d.Registry() != nil, d.Location())
}

// assessDirectory gives the policy only the time and the recent jobs.
func assessDirectory(ctx context.Context, d table.FormatTable, request AssessRequest) (_ *Assessment, err error) {
	a := &Assessment{StatsReply: &abi.StatsReply{}, Token: directoryToken(d), Unmeasured: true}
	jobs, others := applicable(d, request.Jobs)
	if len(jobs) > 0 {
		a.StatsReply, err = request.Policy.Stats(ctx, &abi.StatsRequest{
			Format: d.Format(), Options: request.Options, Jobs: jobs, RecentJobs: request.Recent,
			NowMs: time.Now().UnixMilli(), Seed: crc32.ChecksumIEEE([]byte(d.Location())),
		})
		if err != nil {
			return nil, err
		}
	}
	a.NotDue = append(a.NotDue, others...)
	return a, nil
}
