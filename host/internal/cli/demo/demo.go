// Package demo makes small, fragmented tables to try maintd on.
package demo

import (
	"context"
	"math/big"
	"math/rand/v2"
	"time"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

const (
	commits     = 40
	rowsPerFile = 250
)

var (
	regions  = []string{"africa", "americas", "asia", "europe"}
	statuses = []string{"placed", "paid", "shipped", "returned"}
	orders   = table.Sample{
		Schema: schema.Schema{
			{ID: 1, Name: "id", Type: schema.Type{Kind: schema.Int64}, Required: true},
			{ID: 2, Name: "region", Type: schema.Type{Kind: schema.String}},
			{ID: 3, Name: "status", Type: schema.Type{Kind: schema.String}},
			{ID: 4, Name: "amount", Type: schema.Type{Kind: schema.Decimal, Precision: 10, Scale: 2}},
			{ID: 5, Name: "placed_at", Type: schema.Type{Kind: schema.TimestampTZ, Precision: 6}},
		},
		PartitionBy: []string{"region"},
	}
)

// Create writes a table of orders as a streaming job would: every commit adds a
// tiny file to each partition.
func Create(ctx context.Context, format table.Format, files store.Store, location string) error {
	appender, err := format.CreateSample(ctx, files, location, orders)
	if err != nil {
		return err
	}
	random := rand.New(rand.NewPCG(1, 2))
	start := time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	var id int64
	for range commits {
		commit := make([][][]schema.Value, len(regions))
		for i, region := range regions {
			for range rowsPerFile {
				id++
				commit[i] = append(commit[i], []schema.Value{
					id, region, statuses[random.IntN(len(statuses))],
					big.NewInt(random.Int64N(50_000)), start.Add(time.Duration(id) * time.Second),
				})
			}
		}
		if err := appender.Append(ctx, commit); err != nil {
			return err
		}
	}
	return nil
}
