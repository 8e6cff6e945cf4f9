package meta

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/store"
)

const (
	ConsumerPrefix   = "consumer-"
	maxConsumerBytes = 1 << 20
	// consumerReads is enough attempts to wait for a consumer that is overwriting its file in place.
	consumerReads = 12
)

// Consumer is a streaming reader's stored position.
type Consumer struct {
	File store.Entry
	Next int64
}

func (c Consumer) Name() string { return strings.TrimPrefix(c.File.Name, ConsumerPrefix) }

func (b *Branch) ConsumerLocation(name string) string {
	return store.Join(b.Dir, "consumer", ConsumerPrefix+name)
}

// ReadConsumers leaves out a consumer that was deleted since the listing.
func (b *Branch) ReadConsumers(ctx context.Context) ([]Consumer, error) {
	entries, err := b.ListNamed(ctx, "consumer")
	if err != nil {
		return nil, err
	}
	consumers := make([]Consumer, len(entries))
	err = parallel.Range(ctx, ParallelReads, len(entries), func(ctx context.Context, i int) (err error) {
		c := Consumer{File: entries[i]}
		if c.Next, err = b.readConsumer(ctx, b.ConsumerLocation(c.Name())); err == nil {
			consumers[i] = c
		}
		return IgnoreNotFound(err)
	})
	return slices.DeleteFunc(consumers, func(c Consumer) bool { return c.File.Name == "" }), err
}

func (b *Branch) readConsumer(ctx context.Context, location string) (int64, error) {
	for range b.Attempts(ctx, consumerReads, 0) {
		data, err := b.store.Read(ctx, location, maxConsumerBytes)
		if err != nil {
			return 0, err
		}
		var position struct{ NextSnapshot *int64 }
		if json.Unmarshal(data, &position) == nil && position.NextSnapshot != nil {
			return *position.NextSnapshot, nil
		}
	}
	if err := context.Cause(ctx); err != nil {
		return 0, err
	}
	return 0, &DamagedError{Location: location, Cause: errors.New("it has no nextSnapshot; reset or delete the consumer")}
}
