package hivetest

import (
	"context"
	"maps"
	"slices"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"
)

// The server keeps the partitions of one table, which has one key and values that need no escaping.

// PartitionBy gives a table of the default catalog its partition key.
func (s *Server) PartitionBy(table, key string) {
	s.locked(func() {
		s.state.catalogs[defaultCatalog][table].PartitionKeys = []*hms.FieldSchema{{Name: key, Type: "string"}}
		s.state.partitionKey, s.state.partitions = key, map[string]time.Time{}
	})
}

// PutPartition adds a partition as of some time.
func (s *Server) PutPartition(value string, created time.Time) {
	s.locked(func() { s.state.partitions[value] = created })
}

// Partitions returns their values, in order.
func (s *Server) Partitions() (values []string) {
	s.locked(func() { values = slices.Sorted(maps.Keys(s.state.partitions)) })
	return values
}

func (s *state) GetPartitionNames(context.Context, string, string, int16) ([]string, error) {
	names := []string{}
	for value := range s.partitions {
		names = append(names, s.partitionKey+"="+value)
	}
	return names, nil
}

func (s *state) GetPartitionsByNames(_ context.Context, _, _ string, names []string) ([]*hms.Partition, error) {
	found := []*hms.Partition{}
	for value, created := range s.partitions {
		if slices.Contains(names, s.partitionKey+"="+value) {
			found = append(found, &hms.Partition{Values: []string{value}, CreateTime: int32(created.Unix())})
		}
	}
	return found, nil
}

func (s *state) DropPartition(_ context.Context, _, _ string, values []string, deleteData bool) (bool, error) {
	if _, exists := s.partitions[values[0]]; !exists {
		return false, &hms.NoSuchObjectException{}
	}
	if deleteData {
		return false, &hms.MetaException{Message: "asked to delete the partition's files"}
	}
	delete(s.partitions, values[0])
	return true, nil
}

func (s *state) AddPartitionsReq(_ context.Context, r *hms.AddPartitionsRequest) (*hms.AddPartitionsResult_, error) {
	for _, partition := range r.Parts {
		if _, exists := s.partitions[partition.Values[0]]; !exists {
			s.partitions[partition.Values[0]] = time.Now()
		}
	}
	return &hms.AddPartitionsResult_{}, nil
}
