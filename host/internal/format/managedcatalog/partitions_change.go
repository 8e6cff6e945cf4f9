package managedcatalog

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"maintd/host/internal/format/paimon/restapi"
)

// registration asks for partitions of a format table, and may report on them.
type registration struct {
	PartitionSpecs   []spec
	IgnoreIfExists   *bool
	PartitionOptions []map[string]string
	report
}

// registeredNames refuses a table whose partitions are not the catalog's to keep.
func (e *entry) registeredNames(specs []spec) ([]string, error) {
	if e.hasFiles() {
		return nil, notImplemented("the partitions of %q follow from its commits", e.address)
	}
	names, err := e.partitionNames(specs)
	if slices.Contains(names, "") {
		return nil, invalid("table %q is not partitioned", e.address)
	}
	return names, err
}

func (c *Catalog) createPartitions(request *http.Request, asked registration) (any, error) {
	if asked.PartitionOptions == nil {
		asked.PartitionOptions = make([]map[string]string, len(asked.PartitionSpecs))
	} else if len(asked.PartitionOptions) != len(asked.PartitionSpecs) {
		return nil, invalid("partitionOptions must have one entry for each of partitionSpecs")
	}
	created, existed := []spec{}, []spec{}
	err := c.update(request.Context(), addressOf(request), func(s session, e *entry) ([]step, error) {
		names, err := e.registeredNames(asked.PartitionSpecs)
		if err != nil {
			return nil, err
		}
		schema, err := e.schema()
		if err != nil {
			return nil, err
		}
		batch := map[string]*partition{}
		for i, name := range names {
			if batch[name] != nil {
				continue
			}
			p, exists, err := s.partitionOrNew(e, name, asked.PartitionSpecs[i])
			batch[name] = p
			switch {
			case err != nil:
				return nil, err
			case !exists:
				created = append(created, p.Spec)
			case asked.IgnoreIfExists != nil && !*asked.IgnoreIfExists:
				return nil, alreadyExists("PARTITION", name)
			default:
				existed = append(existed, p.Spec)
			}
			if err := p.setOptions(e, schema.PartitionKeys, asked.PartitionOptions[i], exists); err != nil {
				return nil, err
			}
		}
		if err := asked.applyTo(batch, schema.PartitionKeys); err != nil {
			c.settings.Log.Warn("a report of partition statistics was dropped", "table", e.String(), "reason", err)
		}
		return nil, s.savePartitions(e, batch)
	})
	return object{"created": created, "existed": existed}, err
}

func (s session) partitionOrNew(e *entry, name string, values spec) (p *partition, exists bool, err error) {
	p = &partition{PartitionStatistics: restapi.PartitionStatistics{
		Spec: values, TotalBuckets: unknown,
		Counts: restapi.Counts{RecordCount: unknown, FileSizeInBytes: unknown, FileCount: unknown, LastFileCreationTime: unknown},
	}}
	text, exists, err := s.partition(e, name)
	if exists {
		err = json.Unmarshal([]byte(text), p)
	}
	return p, exists, err
}

func (s session) savePartitions(e *entry, batch map[string]*partition) error {
	for names := range slices.Chunk(slices.Sorted(maps.Keys(batch)), 100) {
		var args []any
		for _, name := range names {
			text, err := json.Marshal(batch[name])
			if err != nil {
				return err
			}
			args = append(args, e.id, name, string(text))
		}
		if err := s.exec(`INSERT INTO maintd_partitions VALUES (?, ?, ?)`+strings.Repeat(`, (?, ?, ?)`, len(names)-1)+
			` ON CONFLICT (table_id, name) DO UPDATE SET description = excluded.description`, args...); err != nil {
			return err
		}
	}
	return nil
}

// setOptions gives a new partition its options. One that exists keeps its own, except that
// its default folder as the path, which every overwrite sends, ends a custom location.
func (p *partition) setOptions(e *entry, keys []string, options map[string]string, exists bool) error {
	if !exists {
		p.Options = options
	}
	location, ok := options["path"]
	if !ok {
		return nil
	}
	if err := checkLocation(location); err != nil {
		return err
	}
	root, folder := folderKey(e.path), folderKey(location)
	if within, inside := strings.CutPrefix(folder, root); inside && p.isDefaultFolder(keys, within) {
		delete(p.Options, "path")
	} else if inside || strings.HasPrefix(root, folder) {
		return invalid("%s overlaps the table's folder; a partition's custom location must lie outside it", location)
	}
	return nil
}

// isDefaultFolder knows both layouts: k=v, and the value alone.
func (p *partition) isDefaultFolder(keys []string, within string) bool {
	return slices.EqualFunc(keys, strings.Split(strings.TrimSuffix(within, "/"), "/"), func(key, element string) bool {
		for range 2 { // as a URI, the folder's own escapes are escaped again
			element, _ = url.PathUnescape(element)
			if element == key+"="+p.Spec[key] || element == p.Spec[key] {
				return true
			}
		}
		return false
	})
}

type dropPartitionsRequest = struct {
	PartitionSpecs    []spec
	IgnoreIfNotExists *bool
}

// dropPartitions unregisters partitions, and leaves their files.
func (c *Catalog) dropPartitions(request *http.Request, asked dropPartitionsRequest) (any, error) {
	dropped, absent := []spec{}, []spec{}
	err := c.update(request.Context(), addressOf(request), func(s session, e *entry) ([]step, error) {
		names, err := e.registeredNames(asked.PartitionSpecs)
		if err != nil {
			return nil, err
		}
		seen := map[string]bool{}
		for i, name := range names {
			if seen[name] {
				continue
			}
			_, found, err := s.text(`DELETE FROM maintd_partitions WHERE table_id = ? AND name = ? RETURNING name`, e.id, name)
			seen[name] = true
			switch {
			case err != nil:
				return nil, err
			case found:
				dropped = append(dropped, asked.PartitionSpecs[i])
			case asked.IgnoreIfNotExists != nil && !*asked.IgnoreIfNotExists:
				return nil, notFound("PARTITION", name)
			default:
				absent = append(absent, asked.PartitionSpecs[i])
			}
		}
		return nil, nil
	})
	return object{"dropped": dropped, "missing": absent}, err
}
