package iceberg

import (
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/google/uuid"

	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

// fileNames names one task's outputs maintd-TASK-NUMBER.parquet or, if they are
// sorted, maintd-TASK-NUMBER-by-ORDER.parquet.
type fileNames struct {
	metadata     *meta.Table
	task, ending string
	count        atomic.Int64
}

func newFileNames(t *meta.Table, order *table.SortOrder) *fileNames {
	names := &fileNames{metadata: t, task: uuid.NewString(), ending: ".parquet"}
	if order != nil {
		names.ending = "-by-" + orderMark(order) + names.ending
	}
	return names
}

// in counts by itself, so that a task that starts again repeats no name.
func (n *fileNames) in(partition *table.Partition) func(int) string {
	return func(int) string {
		return dataLocation(n.metadata, partition, fmt.Sprintf("maintd-%s-%05d%s", n.task, n.count.Add(1), n.ending))
	}
}

// fileOrigin is what a file's name tells. It is zero for another writer's file.
type fileOrigin struct{ task, order string }

var outputName = regexp.MustCompile(`^maintd-([0-9a-f-]{36})-\d+(?:-by-([0-9a-f]{8}))?\.parquet$`)

func originOf(location string) fileOrigin {
	m := outputName.FindStringSubmatch(location[max(strings.LastIndex(location, "maintd-"), 0):])
	if m == nil {
		return fileOrigin{}
	}
	return fileOrigin{m[1], m[2]}
}
