package iceberg

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/iceberg/meta"
)

const (
	targetSizeProperty = "write.target-file-size-bytes"
	defaultTargetSize  = 512 << 20
	defaultBloomRate   = 0.01
)

// sharedKeys are the table properties that a plugin may see.
var sharedKeys = []string{
	targetSizeProperty, "write.delete.target-file-size-bytes", "write.format.default", "write.distribution-mode",
	"write.parquet.compression-codec", "write.parquet.compression-level", "write.parquet.row-group-size-bytes",
	"write.delete.mode", "write.update.mode", "write.merge.mode", "write.upsert.enabled",
	"read.split.target-size", "read.split.open-file-cost",
	"commit.manifest.target-size-bytes", "commit.manifest.min-count-to-merge", "commit.manifest-merge.enabled",
	"history.expire.max-snapshot-age-ms", "history.expire.min-snapshots-to-keep", "gc.enabled",
}

func sharedProperties(p meta.Properties) map[string]string {
	shared := map[string]string{}
	for _, key := range sharedKeys {
		if value, ok := p[key]; ok {
			shared[key] = value
		}
	}
	return shared
}

// plannerDefaults passes a bad size on, for the planner to refuse as Java's does.
func plannerDefaults(p meta.Properties) map[string]string {
	return map[string]string{"target-file-size-bytes": p.Get(targetSizeProperty, strconv.Itoa(defaultTargetSize))}
}

func targetFileSize(p meta.Properties) int64 {
	if size, err := p.Int(targetSizeProperty, defaultTargetSize); err == nil && size > 0 {
		return size
	}
	return defaultTargetSize
}

func writerSettings(p meta.Properties, columns *meta.Schema) (rewrite.WriterSettings, error) {
	var problems []error
	size := func(key string, fallback int64) int64 {
		n, err := p.Int("write.parquet."+key, fallback)
		if _, set := p["write.parquet."+key]; set && err == nil && n <= 0 {
			err = fault.Unsupportedf("table property write.parquet.%s is %d; set it above 0", key, n)
		}
		problems = append(problems, err)
		return n
	}
	level, err := p.Int("write.parquet.compression-level", 0)
	settings := rewrite.WriterSettings{
		Codec: strings.ToLower(p.Get("write.parquet.compression-codec", "gzip")), Level: int(level),
		RowGroupBytes: size("row-group-size-bytes", 0), PageBytes: size("page-size-bytes", 1<<20),
		PageRows: size("page-row-limit", 20_000), DictionaryBytes: size("dict-size-bytes", 2<<20),
		NoDictionary: !p.Bool("parquet.enable.dictionary", true),
		PageV2:       strings.EqualFold(p["write.parquet.page-version"], "v2"),
		BloomFilters: map[int]float64{},
	}
	for _, f := range leaves(columns.Fields) {
		name := columns.Names[f.ID]
		if !p.Bool("write.parquet.stats-enabled.column."+name, true) {
			settings.NoStatistics = append(settings.NoStatistics, f.ID)
		}
		if p.Bool("write.parquet.bloom-filter-enabled.column."+name, false) {
			rate, err := bloomRate(p, "write.parquet.bloom-filter-fpp.column."+name)
			settings.BloomFilters[f.ID], problems = rate, append(problems, err)
		}
	}
	return settings, cmp.Or(err, errors.Join(problems...))
}

func bloomRate(p meta.Properties, key string) (float64, error) {
	value, ok := p[key]
	if !ok {
		return defaultBloomRate, nil
	}
	if rate, err := strconv.ParseFloat(value, 64); err == nil && rate > 0 && rate < 1 {
		return rate, nil
	}
	return 0, fault.Unsupportedf("table property %s is %q; set it to a number between 0 and 1", key, value)
}
