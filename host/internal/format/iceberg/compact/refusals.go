package compact

import (
	"context"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/table"
)

// Unsupported implements table.SupportReader.
func (co *Compactor) Unsupported(ctx context.Context, branch string) (table.Unsupported, error) {
	s, err := co.scanner.Start(ctx, table.ScanOptions{Branch: branch})
	if err == nil {
		s.List, err = s.Reader.List(ctx, s.Snapshot)
	}
	if err != nil {
		return table.Unsupported{}, err
	}
	return table.Unsupported{Rewrites: unsupportedIn(s)}, nil
}

func refuseUnsupported(s *scan.Scan) error {
	if err := unsupportedIn(s).Err(); err != nil {
		return err
	}
	if t := s.Metadata; t.Head(s.Branch) != nil && t.Refs[s.Branch].Type != "branch" {
		return fault.Usagef("%q is a tag, and only a branch can be compacted", s.Branch)
	}
	_, err := s.Metadata.Suffix()
	return err
}

func unsupportedIn(s *scan.Scan) (reasons table.Reasons) {
	t := s.Metadata
	if t.FormatVersion > meta.NewestWritableVersion {
		reasons.Notef("compacting Iceberg format version %d is not supported", t.FormatVersion)
	}
	if t.IsEncrypted() || slices.ContainsFunc(s.List.Files, func(f *manifest.File) bool { return f.Encrypted }) {
		reasons.Notef("compacting Iceberg tables with encryption is not supported")
	}
	if fileFormat := t.Properties.Get("write.format.default", "parquet"); !strings.EqualFold(fileFormat, "parquet") {
		reasons.Notef("write.format.default is %q, and only Parquet can be written", fileFormat)
	}
	if t.Properties["write.location-provider.impl"] != "" {
		reasons.Notef("write.location-provider.impl names a Java class, so the place of new files is not known")
	}
	for _, id := range s.Layout.Schema.BadDefaults {
		reasons.Notef("the initial default of column %q is not a value of its type, or contradicts those of its fields",
			s.Layout.Schema.Names[id])
	}
	reasons.Note(s.Layout.Spec.CheckSupported())
	return reasons
}
