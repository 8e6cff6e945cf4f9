package setup

import (
	"strings"

	"maintd/host/internal/api"
	"maintd/host/internal/catalogs"
	"maintd/host/internal/fault"
	"maintd/host/internal/job"
	"maintd/host/internal/text"
)

const optionDeep = "deep"

var cleanupDefaults = map[string]map[string]string{
	api.Expire: job.ExpireOptionDefaults, api.Orphans: job.OrphansOptionDefaults, api.Tags: job.TagsOptionDefaults,
	api.ExpirePartitions: job.PartitionExpiryOptionDefaults, api.Check: {optionDeep: "false"},
}

// Expire lays a request's options over those of the table's rule.
func (s *Setup) Expire(t catalogs.Resolved, asked api.Request) (job.ExpireRequest, error) {
	options, err := job.ResolveExpireOptions(s.Config.RuleFor(t.Name).Options[api.Expire], typedOptions(asked))
	return job.ExpireRequest{Options: options}, err
}

// Orphans lays a request's options over those of the table's rule.
func (s *Setup) Orphans(t catalogs.Resolved, asked api.Request) (job.OrphansRequest, error) {
	options, err := job.ParseOrphansOptions(s.jobOptions(t, api.Orphans, asked))
	return job.OrphansRequest{Options: options}, err
}

// Audit lays a request's options for check over those of the table's rule.
func (s *Setup) Audit(t catalogs.Resolved, asked api.Request) (job.CheckRequest, error) {
	return parseCheckOptions(s.jobOptions(t, api.Check, asked))
}

func parseCheckOptions(options map[string]string) (request job.CheckRequest, err error) {
	for name, value := range options {
		if name != optionDeep {
			return request, fault.Usagef("check has no option %q; its only one is %s", name, optionDeep)
		} else if request.Deep, err = text.ParseBool(value); err != nil {
			return request, fault.Usagef("option %s: %w", name, err)
		}
	}
	return request, nil
}

func (s *Setup) jobOptions(t catalogs.Resolved, owner string, asked api.Request) map[string]string {
	return overlay(s.Config.RuleFor(t.Name).Options[owner], typedOptions(asked))
}

func typedOptions(asked api.Request) map[string]string {
	options := map[string]string{}
	for _, option := range asked.Options {
		key, value, _ := strings.Cut(option, "=")
		options[key] = value
	}
	return options
}
