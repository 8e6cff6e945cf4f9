package restapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/client/httpapi"
)

// partitionBatch is the most partitions in one request, as in Java's client.
const partitionBatch = 1000

// Partitions lists a table's registered partitions.
func (c *Client) Partitions(ctx context.Context, id Identifier) ([]Partition, error) {
	return list[Partition](ctx, c, c.tablePath(id)+"/partitions", "partitions")
}

// PartitionsNamed returns those of the given partitions that are registered.
func (c *Client) PartitionsNamed(ctx context.Context, id Identifier, specs []map[string]string) ([]Partition, error) {
	var all []Partition
	for batch := range slices.Chunk(specs, partitionBatch) {
		request := httpapi.Request{Path: c.tablePath(id) + "/partitions/list-by-names", Body: PartitionsByNames{batch}, ReadOnly: true}
		found, _, err := httpapi.Page[Partition](ctx, c.http, request, "partitions", "nextPageToken")
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// Registration is partitions to register, new or existing, and what to report on them.
type Registration struct {
	Specs []map[string]string
	// Statistics may cover only some of the specs, each at most once.
	Statistics []PartitionStatistics
	// Replace is SET; otherwise the statistics are added.
	Replace bool
	// Options has one element for each spec, or none.
	Options []map[string]string
}

// Register sends a registration in batches, each with its own partitions' figures.
// An error of class fault.Unknown means that added figures may have been counted,
// and one of class fault.Partial that earlier batches landed.
func (c *Client) Register(ctx context.Context, id Identifier, r Registration) error {
	reports, err := r.reportsByPosition()
	if err != nil {
		return fmt.Errorf("a malformed partition report was not sent: %w", err)
	}
	for from := 0; from < len(r.Specs); from += partitionBatch {
		to := min(from+partitionBatch, len(r.Specs))
		body := CreatePartitions{Specs: r.Specs[from:to], IgnoreIfExists: new(true)}
		for _, report := range reports[from:to] {
			if report != nil {
				body.Statistics, body.ReplaceStatistics = append(body.Statistics, *report), &r.Replace
			}
		}
		if len(r.Options) > 0 {
			body.Options = r.Options[from:to]
		}
		adds, client := len(body.Statistics) > 0 && !r.Replace, *c.http
		if adds {
			client.Auth = &once{Authorizer: client.Auth}
		}
		err := client.Do(ctx, httpapi.Request{Path: c.tablePath(id) + "/partitions", Body: body, ReadOnly: !adds}, &CreatedPartitions{})
		if adds && httpapi.MayHaveActed(err) {
			return fault.Unknownf("the catalog may or may not have added the partitions' statistics; `maintd analyze` measures them anew: %w", err)
		} else if err != nil {
			return afterBatches(err, "registered", from, len(r.Specs))
		}
	}
	return nil
}

// reportsByPosition aligns the statistics with the specs. A server would drop a
// malformed report in silence.
func (r Registration) reportsByPosition() ([]*PartitionStatistics, error) {
	if len(r.Options) > 0 && len(r.Options) != len(r.Specs) {
		return nil, fmt.Errorf("it has options for %d of %d partitions", len(r.Options), len(r.Specs))
	}
	positions := make(map[string]int, len(r.Specs))
	for i, spec := range r.Specs {
		key := specKey(spec)
		if len(spec) == 0 {
			return nil, errors.New("a partition has no values")
		} else if _, twice := positions[key]; twice {
			return nil, fmt.Errorf("it names partition %s twice", key)
		}
		positions[key] = i
	}
	reports := make([]*PartitionStatistics, len(r.Specs))
	for i := range r.Statistics {
		key := specKey(r.Statistics[i].Spec)
		at, ok := positions[key]
		if !ok {
			return nil, fmt.Errorf("it has figures for partition %s, which it does not register", key)
		} else if reports[at] != nil {
			return nil, fmt.Errorf("it has figures for partition %s twice", key)
		}
		reports[at] = &r.Statistics[i]
	}
	return reports, nil
}

func specKey(spec map[string]string) string {
	key, _ := json.Marshal(spec) // with sorted keys; strings cannot fail
	return string(key)
}

// once stops a second attempt, which httpapi would make after a refusal such as 429.
// Behind a proxy that itself retries, even that may follow a delivery.
type once struct {
	httpapi.Authorizer
	sent bool
}

func (o *once) Authorize(request *http.Request, body []byte) error {
	if o.sent {
		return errors.New("the catalog is busy or out of reach, and a report that adds is never sent twice; try again later")
	}
	o.sent = true
	if o.Authorizer == nil {
		return nil
	}
	return o.Authorizer.Authorize(request, body)
}

func (*once) Renew(*http.Request) bool { return false }

// Unregister drops partitions from the catalog, and leaves their files.
func (c *Client) Unregister(ctx context.Context, id Identifier, specs []map[string]string) error {
	for from := 0; from < len(specs); from += partitionBatch {
		// Not repeated: a writer may have registered one of them again since.
		body := DropPartitions{Specs: specs[from:min(from+partitionBatch, len(specs))], IgnoreIfNotExists: new(true)}
		if err := c.http.Do(ctx, httpapi.Request{Path: c.tablePath(id) + "/partitions/drop",
			Body: body}, &DroppedPartitions{}); err != nil {
			return afterBatches(err, "dropped", from, len(specs))
		}
	}
	return nil
}

func afterBatches(err error, verb string, done, all int) error {
	if done == 0 {
		return err
	}
	return fault.Errorf(fault.Partial, "partly done: %s %d of %d partitions: %w", verb, done, all, err)
}
