package setup

import (
	"maintd/host/internal/api"
	"maintd/host/internal/catalogs"
	"maintd/host/internal/job"
)

// Repair lays a request's options over those of the table's rule.
func (s *Setup) Repair(t catalogs.Resolved, asked api.Request) (job.RepairRequest, error) {
	options, err := job.ParseRepairOptions(s.jobOptions(t, api.Repair, asked))
	return job.RepairRequest{Options: options}, err
}
