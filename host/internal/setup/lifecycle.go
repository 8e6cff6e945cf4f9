package setup

import (
	"cmp"

	"maintd/host/internal/api"
	"maintd/host/internal/catalogs"
	"maintd/host/internal/job"
)

// ExpirePartitions lays a request over the table's rule.
func (s *Setup) ExpirePartitions(t catalogs.Resolved, asked api.Request) (job.PartitionExpiryRequest, error) {
	options, err := job.ParsePartitionExpiryOptions(s.jobOptions(t, api.ExpirePartitions, asked))
	return job.PartitionExpiryRequest{Branch: cmp.Or(asked.Branch, s.Config.RuleFor(t.Name).Branch), Options: options}, err
}

// Tags lays a request over the table's rule.
func (s *Setup) Tags(t catalogs.Resolved, asked api.Request) (job.TagsRequest, error) {
	options, err := job.ParseTagsOptions(s.jobOptions(t, api.Tags, asked))
	return job.TagsRequest{Branch: cmp.Or(asked.Branch, s.Config.RuleFor(t.Name).Branch), Options: options}, err
}
