package job

import (
	"time"

	"maintd/host/internal/job/trash"
)

// defaultCleanupParallelism is for the jobs that have no option for it.
const defaultCleanupParallelism = 16

// RemovalOptions are what the jobs that remove files share.
type RemovalOptions struct {
	WithDryRun
	Trash       bool            `option:"trash" flag:"no-trash" default:"true" help:"keep the removed files in the trash, so that they can be restored"`
	TrashGrace  time.Duration   `option:"trash-grace" default:"3d" help:"how long the trash keeps the files"`
	TrashIn     trash.Placement `option:"trash-in" default:"table" value:"FOLDER" choices:"table,data" help:"keep the trash in the table's folder, or in its data/"`
	Parallelism int             `option:"parallelism" default:"16" max:"512" help:"storage requests at a time"`
}
