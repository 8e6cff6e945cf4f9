package hive

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"
)

// partitionsPerRequest keeps a message small, though each partition brings the table's whole schema.
const partitionsPerRequest = 100

// Partition is the metastore's record of a partition.
type Partition = hms.Partition

// PartitionNames lists all partitions of a table, in order.
func (c *Client) PartitionNames(ctx context.Context, database, table string) ([]string, error) {
	const all = -1
	return c.names(ctx, func(s *service) ([]string, error) { return s.GetPartitionNames(ctx, s.qualify(database), table, all) })
}

// PartitionValues takes a partition's name apart.
func PartitionValues(name string) (values []string, _ error) {
	for element := range strings.SplitSeq(name, "/") {
		_, escaped, found := strings.Cut(element, "=")
		value, err := url.PathUnescape(escaped)
		if !found || err != nil {
			return nil, fmt.Errorf("the Hive Metastore lists the partition %q, which is not of the form KEY=VALUE", name)
		}
		values = append(values, value)
	}
	return values, nil
}

// PartitionCreationTimes returns them by name. It leaves out the partitions that do not exist.
func (c *Client) PartitionCreationTimes(ctx context.Context, database, table string, names []string) (map[string]time.Time, error) {
	times := map[string]time.Time{}
	for batch := range slices.Chunk(names, partitionsPerRequest) {
		var found []*Partition
		err := c.sendWithRetry(ctx, func(s *service) (err error) {
			found, err = s.GetPartitionsByNames(ctx, s.qualify(database), table, batch)
			return err
		})
		if err != nil {
			return nil, err
		}
		for _, name := range batch {
			values, err := PartitionValues(name)
			if err != nil {
				return nil, err
			}
			if i := slices.IndexFunc(found, func(p *Partition) bool { return slices.Equal(p.Values, values) }); i >= 0 {
				times[name] = time.Unix(int64(found[i].CreateTime), 0)
			}
		}
	}
	return times, nil
}

// DropPartition removes a partition's record, if there is one, and leaves its files.
func (c *Client) DropPartition(ctx context.Context, database, table string, values []string) error {
	const deleteData = false
	err := c.sendWithRetry(ctx, func(s *service) error {
		_, err := s.DropPartition(ctx, s.qualify(database), table, values, deleteData)
		return err
	})
	if _, missing := errors.AsType[*hms.NoSuchObjectException](err); missing {
		return nil
	}
	return err
}

// NewPartition returns a record that is stored as its table is, and has the table's location.
func NewPartition(t *Table, values []string) *Partition {
	p := hms.NewPartition()
	p.CatName, p.DbName, p.TableName = t.CatName, t.DbName, t.TableName
	p.Values = values
	p.Sd = new(*t.Sd)
	p.Parameters = map[string]string{}
	return p
}

// AddPartitions adds those that a table does not have yet.
func (c *Client) AddPartitions(ctx context.Context, t *Table, partitions []*Partition) error {
	for batch := range slices.Chunk(partitions, partitionsPerRequest) {
		err := c.sendWithRetry(ctx, func(s *service) error {
			_, err := s.AddPartitionsReq(ctx, &hms.AddPartitionsRequest{
				CatName: s.catalogField(), DbName: t.DbName, TblName: t.TableName, Parts: batch, IfNotExists: true,
			})
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
