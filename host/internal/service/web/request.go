package web

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/option"
	"maintd/host/internal/base/text"
	"maintd/host/internal/job"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/job/joblist"
)

// A request's body has table, job and options, and the job's flags as keys.

// requestKeys returns every key that some job takes.
func requestKeys() []string {
	keys := []string{"table", "job", "options"}
	for _, spec := range servedOptions(joblist.All()...) {
		if !slices.Contains(keys, spec.HTTPKey()) {
			keys = append(keys, spec.HTTPKey())
		}
	}
	return keys
}

// servedOptions returns the options of some jobs that are keys of a request.
func servedOptions(definitions ...*job.Definition) (specs []option.Spec) {
	for _, d := range definitions {
		for _, spec := range d.Options {
			if d.Kind != job.Local && spec.HTTPKey() != "" {
				specs = append(specs, spec)
			}
		}
	}
	return specs
}

// readRequest reads a request for a query, or if that is nil for the job that the body names.
func readRequest(r *http.Request, query *job.Definition) (job.Request, error) {
	body, err := readJSON[map[string]json.RawMessage](r)
	if err != nil {
		return job.Request{}, err
	}
	request := job.Request{Flags: map[string]string{}}
	err = cmp.Or(takeKey(body, "table", &request.Table), takeKey(body, "job", &request.Job), takeKey(body, "options", &request.Options))
	if err != nil {
		return request, err
	}
	d, err := definitionOf(request.Job, query)
	if err != nil {
		return request, err
	}
	request.Job = d.Name
	for _, key := range slices.Sorted(maps.Keys(body)) {
		if err := readFlag(d, body, key, request.Flags); err != nil {
			return request, err
		}
	}
	if request.Table == "" {
		return request, fault.Usagef("table is missing; give it as catalog.database.table")
	}
	return request, nil
}

func definitionOf(name string, query *job.Definition) (*job.Definition, error) {
	switch {
	case query == nil:
		return joblist.Find(job.Scheduled, cmp.Or(name, compact.Job.Name))
	case name != "" && name != query.Section:
		return nil, fault.Usagef("%s is about the job %s, not %.100q; leave the key job out", query.Name, query.Section, name)
	}
	return query, nil
}

// takeKey moves a key out of a body. Null counts as absent.
func takeKey(body map[string]json.RawMessage, key string, target any) error {
	encoded, isGiven := body[key]
	if !isGiven {
		return nil
	}
	delete(body, key)
	err := json.Unmarshal(encoded, target)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fault.Usagef("%s cannot be a JSON %s; /api/v1/openapi.json gives the types", key, wrong.Value)
	}
	return err
}

// readFlag turns a key into the text of its flag.
func readFlag(d *job.Definition, body map[string]json.RawMessage, key string, flags map[string]string) error {
	// The job's own options come first, then those of the others.
	own := servedOptions(d)
	known := append(own, servedOptions(joblist.All()...)...)
	at := slices.IndexFunc(known, func(spec option.Spec) bool { return spec.HTTPKey() == key })
	spec, encoded := known[at], string(body[key])
	if encoded == "null" || encoded == `""` && spec.EmptyIsUnset() {
		return nil
	}
	if at >= len(own) {
		if spec.Type == option.Boolean && encoded == "false" {
			return nil // It asks for nothing, and generated clients send every key.
		}
		keys := []string{"options"}
		for _, spec := range own {
			keys = append(keys, spec.HTTPKey())
		}
		return fault.Usagef("%s does not take %s; it takes only %s", d.Name, key, strings.Join(keys, ", "))
	}
	var value string
	var err error
	switch spec.Type {
	case option.Boolean:
		value, err = encoded, takeKey(body, key, new(bool))
	case option.Integer, option.Number:
		value, err = encoded, takeKey(body, key, new(float64))
	case option.List:
		var elements []string
		err = takeKey(body, key, &elements)
		value = option.JoinList(elements)
	default:
		err = takeKey(body, key, &value)
	}
	flags[spec.Flag] = value
	return err
}

// encodeRequest reverses readRequest, for flags whose values have been checked.
func encodeRequest(d *job.Definition, request job.Request) map[string]any {
	body := map[string]any{"table": request.Table, "job": d.Section, "options": request.Options}
	for _, spec := range servedOptions(d) {
		value, isGiven := request.Flags[spec.Flag]
		if !isGiven {
			continue
		}
		switch key := spec.HTTPKey(); spec.Type {
		case option.Boolean:
			body[key], _ = text.ParseBool(value)
		case option.Integer, option.Number:
			body[key], _ = strconv.ParseFloat(strings.TrimSpace(value), 64)
		case option.List:
			body[key], _ = option.SplitList(value)
		default:
			body[key] = value
		}
	}
	return body
}
