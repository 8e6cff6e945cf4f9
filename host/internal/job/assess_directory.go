package job

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"maintd/abi"
	"maintd/host/internal/table"
)

const repairJob = "repair"

// applicable divides a rule's jobs into those that a policy may schedule on a table,
// and the verdicts on the rest.
func applicable(t table.Table, jobs []string) (offered []string, others []abi.NotDueJob) {
	directory, isDirectory := t.(table.Directory)
	_, expiresPartitions := t.(table.PartitionExpirer)
	_, tags := t.(table.Tagger)
	offered = slices.DeleteFunc(slices.Clone(jobs), func(name string) bool {
		var why string
		switch {
		case isDirectory && name != repairJob:
			why = "it is not scheduled on a format table"
		case !isDirectory && name == repairJob:
			why = "it applies only to format tables"
		case name == "expire-partitions" && !expiresPartitions, name == "tags" && !tags:
			why = "it applies only to Paimon tables"
		case isDirectory && directory.Registry() == nil:
			why = "the catalog does not keep this table's partitions"
		default:
			return false
		}
		others = append(others, abi.NotDueJob{Job: name, Reason: why})
		return true
	})
	return offered, others
}

// directoryToken stands for all that is known of a format table without a listing.
func directoryToken(d table.Directory) string {
	return fmt.Sprintf("directory %t %s", d.Registry() != nil, d.Location())
}

// assessDirectory gives the policy only the time and the recent jobs.
func assessDirectory(ctx context.Context, d table.Directory, request AssessRequest) (_ *Assessment, err error) {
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
