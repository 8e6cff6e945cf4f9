package iceberg

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"maintd/host/internal/rewrite"
	"maintd/host/internal/schema"
	"maintd/host/internal/table"
)

var _ table.Portable = (*compaction)(nil)

func (c *compaction) Basis() string {
	writing := maps.Clone(c.metadata.Properties)
	maps.DeleteFunc(writing, func(key, _ string) bool { return !strings.HasPrefix(key, "write.") })
	return fmt.Sprint(c.snapshot.ManifestList, ", version ", c.metadata.FormatVersion, ", schema ", c.layout.Schema.ID, ", spec ", c.layout.Spec.ID, ", ", writing)
}

// Detach gives a routed output's spec id and partition values.
func (*compaction) Detach(output rewrite.Output) []schema.Value {
	if routed, ok := output.Tag.(*table.Partition); ok {
		return append([]schema.Value{int64(routed.Spec.ID)}, routed.Values...)
	}
	return nil
}

func (c *compaction) Attach(output *rewrite.Output, detached []schema.Value) error {
	if len(detached) == 0 {
		return nil
	}
	id, _ := detached[0].(int64)
	spec := c.layout.Specs[int(id)]
	if spec == nil || len(spec.Fields) != len(detached)-1 {
		return errors.New("its partition fits no spec of the table")
	}
	output.Tag = &table.Partition{Spec: &spec.Spec, Values: detached[1:]}
	return nil
}
