package cleanup

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/uuid"

	"maintd/host/internal/format/iceberg/meta"
)

func TestOnlyAForkMakesOldVersionsSuspects(t *testing.T) {
	for _, c := range []struct {
		versions, want []int
	}{
		{[]int{1, 2, 3, 7, 8}, nil},
		{[]int{1, 2, 2, 3, 4, 7}, []int{2, 2, 4}},
	} {
		var listed []folderEntry
		for _, version := range c.versions {
			listed = append(listed, folderEntry{})
			listed[len(listed)-1].Name = fmt.Sprintf("%05d-%s.metadata.json", version, uuid.New())
		}
		current := &meta.Table{File: fmt.Sprintf("00020-%s.metadata.json", uuid.New())}
		var got []int
		for _, suspect := range newVersionIndex(listed, current).suspects(current) {
			got = append(got, int(suspect.Name[4]-'0'))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("of the versions %v, the suspects are %v, want %v", c.versions, got, c.want)
		}
	}
}
