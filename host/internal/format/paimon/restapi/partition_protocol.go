package restapi

// Unknown is a figure that nobody has reported. Outside a commit, any negative
// number means the same.
const Unknown = -1

// PathOption is the partition option that holds a custom location.
const PathOption = "path"

// Partition is a registered partition.
type Partition struct {
	PartitionStatistics
	Done    bool              `json:"done"`
	Options map[string]string `json:"options,omitempty"`
}

// PartitionsByNames is the body of partitions/list-by-names.
type PartitionsByNames struct {
	Specs []map[string]string `json:"specs"`
}

// CreatePartitions registers partitions, new or existing, and may report on them.
type CreatePartitions struct {
	Specs []map[string]string `json:"partitionSpecs"`
	// IgnoreIfExists is true when absent.
	IgnoreIfExists *bool `json:"ignoreIfExists,omitempty"`
	// Statistics are matched by spec, and may cover only some of the partitions.
	Statistics []PartitionStatistics `json:"partitionStatistics,omitempty"`
	// ReplaceStatistics is true for SET, and false or absent for ADD.
	ReplaceStatistics *bool `json:"replaceStatistics,omitempty"`
	// Options has one element for each spec, or none.
	Options []map[string]string `json:"partitionOptions,omitempty"`
}

// CreatedPartitions is the reply to CreatePartitions.
type CreatedPartitions struct {
	Created []map[string]string `json:"created"`
	Existed []map[string]string `json:"existed"`
}

// DropPartitions unregisters partitions, and leaves their files.
type DropPartitions struct {
	Specs []map[string]string `json:"partitionSpecs"`
	// IgnoreIfNotExists is true when absent.
	IgnoreIfNotExists *bool `json:"ignoreIfNotExists,omitempty"`
}

// DroppedPartitions is the reply to DropPartitions.
type DroppedPartitions struct {
	Dropped []map[string]string `json:"dropped"`
	Missing []map[string]string `json:"missing"`
}
