package managedcatalog

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"maintd/host/internal/format/paimon"
	"maintd/host/internal/format/paimon/restapi"
)

const (
	// maxBatch is ten times what Java sends at once.
	maxBatch              = 10_000
	maxPartitionNameBytes = 2000
)

type spec = map[string]string

// partition is the form in which one is stored and sent. A negative figure is unknown.
type partition restapi.Partition

// nameEscaper changes only what would make a name ambiguous or unfit for a database.
var nameEscaper = strings.NewReplacer("%", "%25", "/", "%2F", "\x00", "%00")

// partitionName is what partitions are sorted by, and patterns matched against: dt=1/hr=2.
func partitionName(keys []string, values spec) (string, error) {
	parts := make([]string, 0, len(keys))
	for _, key := range keys {
		if value, ok := values[key]; ok {
			parts = append(parts, nameEscaper.Replace(key)+"="+nameEscaper.Replace(value))
		}
	}
	name := strings.Join(parts, "/")
	if len(parts) != len(keys) || len(values) != len(keys) || len(name) > maxPartitionNameBytes {
		return "", invalid("a partition needs a value for each of the keys %q and no other, in at most %d bytes; got %.100q",
			keys, maxPartitionNameBytes, values)
	}
	return name, nil
}

func (e *entry) partitionNames(specs []spec) ([]string, error) {
	if len(specs) > maxBatch {
		return nil, invalid("%d partitions are more than the limit of %d in one request; send them in batches", len(specs), maxBatch)
	}
	schema, err := e.schema()
	if err != nil {
		return nil, err
	}
	names := make([]string, len(specs))
	for i, values := range specs {
		if names[i], err = partitionName(schema.PartitionKeys, values); err != nil {
			return nil, err
		}
	}
	return names, nil
}

func (s session) partition(e *entry, name string) (string, bool, error) {
	return s.text(`SELECT description FROM maintd_partitions WHERE table_id = ? AND name = ?`, e.id, name)
}

func (c *Catalog) listPartitions(request *http.Request) (any, error) {
	p, err := pageOf(request, "partitionNamePattern")
	if err != nil {
		return nil, err
	}
	return c.partitionPage(request, p)
}

type listPartitionsByFilterRequest = struct {
	PartitionNamePattern, PageToken string
	MaxResults                      int
}

// listPartitionsByFilter applies only the pattern. The protocol allows a superset, as clients filter again.
func (c *Catalog) listPartitionsByFilter(request *http.Request, asked listPartitionsByFilterRequest) (any, error) {
	p, err := newPage(asked.PartitionNamePattern, asked.PageToken, asked.MaxResults)
	if err != nil {
		return nil, err
	}
	return c.partitionPage(request, p)
}

func (c *Catalog) partitionPage(request *http.Request, p *page) (any, error) {
	e, err := c.load(request.Context(), addressOf(request))
	if err != nil {
		return nil, err
	}
	found := []json.RawMessage{}
	if !e.hasFiles() {
		stored, err := p.fetch(c.db.reader(request.Context()), `SELECT name, description FROM maintd_partitions WHERE table_id = ?`, e.id)
		for _, text := range stored {
			found = append(found, json.RawMessage(text))
		}
		return p.reply("partitions", found), err
	}
	m, err := c.measure(request.Context(), e)
	if err != nil {
		return nil, err
	}
	for i, _ := slices.BinarySearch(m.names, p.from); i < len(m.names) && p.accepts(m.names[i]); i++ {
		found = append(found, m.partitions[m.names[i]])
	}
	return p.reply("partitions", found), nil
}

func (c *Catalog) listPartitionsByNames(request *http.Request, asked struct{ Specs []spec }) (any, error) {
	e, err := c.load(request.Context(), addressOf(request))
	if err != nil {
		return nil, err
	}
	names, err := e.partitionNames(asked.Specs)
	if err != nil {
		return nil, err
	}
	find := c.db.reader(request.Context()).partition
	if e.hasFiles() {
		m, err := c.measure(request.Context(), e)
		if err != nil {
			return nil, err
		}
		find = func(_ *entry, name string) (string, bool, error) {
			text, ok := m.partitions[name]
			return string(text), ok, nil
		}
	}
	found, seen := []json.RawMessage{}, map[string]bool{}
	for _, name := range names {
		if text, ok, err := find(e, name); err != nil {
			return nil, err
		} else if ok && !seen[name] {
			found, seen[name] = append(found, json.RawMessage(text)), true
		}
	}
	return object{"partitions": found}, nil
}

// measurement is the partitions of a data table's snapshot. They come from its manifests,
// as writers spell a commit's partitions differently, and a rollback says nothing of them.
type measurement struct {
	tableID, snapshotFile string
	names                 []string
	partitions            map[string]json.RawMessage
}

// measurements keeps the last few, for the pages that follow.
type measurements struct {
	sync.Mutex
	recent [8]*measurement
	next   int
}

func (c *measurements) find(e *entry) *measurement {
	c.Lock()
	defer c.Unlock()
	for _, m := range c.recent {
		if m != nil && m.tableID == e.id && m.snapshotFile == e.snapshotFile {
			return m
		}
	}
	return nil
}

func (c *measurements) add(m *measurement) {
	c.Lock()
	defer c.Unlock()
	c.recent[c.next], c.next = m, (c.next+1)%len(c.recent)
}

func (c *Catalog) measure(ctx context.Context, e *entry) (*measurement, error) {
	if err := e.requireSnapshots(); err != nil || e.snapshotFile == "" {
		return &measurement{}, err
	}
	if m := c.measured.find(e); m != nil {
		return m, nil
	}
	schema, err := e.schema()
	if err != nil {
		return nil, err
	}
	all, err := paimon.MeasurePartitions(ctx, c.settings.Store, e.path, []byte(e.schemaFile), []byte(e.snapshotFile))
	if err != nil {
		return nil, err
	}
	m := &measurement{tableID: e.id, snapshotFile: e.snapshotFile, partitions: map[string]json.RawMessage{}}
	for _, statistics := range all {
		name, err := partitionName(schema.PartitionKeys, statistics.Spec)
		if err != nil {
			return nil, err
		}
		if m.partitions[name], err = json.Marshal(partition{PartitionStatistics: statistics}); err != nil {
			return nil, err
		}
	}
	m.names = slices.Sorted(maps.Keys(m.partitions))
	c.measured.add(m)
	return m, nil
}
