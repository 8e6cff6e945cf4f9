// Package restapi is Paimon's REST catalog protocol: its messages, and a client.
// Schemas and snapshots pass through as JSON, so it knows nothing of their content.
package restapi

import "encoding/json"

// branchMark joins a table's name and a branch's.
const branchMark = "$branch_"

// ResourceSnapshot marks the 404 of a table that exists and is empty.
const ResourceSnapshot = "SNAPSHOT"

// Identifier names a table, or a branch of one.
type Identifier struct {
	Database string `json:"database"`
	Object   string `json:"object"`
}

// OnBranch names a branch of the table. The empty branch is main.
func (id Identifier) OnBranch(branch string) Identifier {
	if branch != "" {
		id.Object += branchMark + branch
	}
	return id
}

// Config is what a server adds to a client's options.
type Config struct {
	Defaults  map[string]string `json:"defaults"`
	Overrides map[string]string `json:"overrides"`
}

// Refusal is the body of every error.
type Refusal struct {
	Message      string `json:"message"`
	ResourceType string `json:"resourceType,omitempty"`
	ResourceName string `json:"resourceName,omitempty"`
	Code         int    `json:"code"`
}

// Audit says who made and changed a database or a table.
type Audit struct {
	Owner     string `json:"owner"`
	CreatedAt int64  `json:"createdAt"`
	CreatedBy string `json:"createdBy"`
	UpdatedAt int64  `json:"updatedAt"`
	UpdatedBy string `json:"updatedBy"`
}

// Table describes a table or a branch.
type Table struct {
	ID       string `json:"id"`
	Database string `json:"database"`
	Name     string `json:"name"`
	Path     string `json:"path"`
	// IsExternal means that the server keeps none of the table's snapshots.
	IsExternal bool   `json:"isExternal"`
	SchemaID   int64  `json:"schemaId"`
	Schema     Schema `json:"schema"`
	Audit
}

// Schema is a schema file without its version and id.
type Schema struct {
	Fields        json.RawMessage   `json:"fields"`
	PartitionKeys []string          `json:"partitionKeys"`
	PrimaryKeys   []string          `json:"primaryKeys"`
	Options       map[string]string `json:"options"`
	Comment       *string           `json:"comment,omitempty"`
}

// DataToken is storage options for one table's files.
type DataToken struct {
	Token           map[string]string `json:"token"`
	ExpiresAtMillis int64             `json:"expiresAtMillis"`
}

// Counts are a partition's or a table's figures. A number that is left out is read
// as zero, so none ever is.
type Counts struct {
	RecordCount          int64 `json:"recordCount"`
	FileSizeInBytes      int64 `json:"fileSizeInBytes"`
	FileCount            int64 `json:"fileCount"`
	LastFileCreationTime int64 `json:"lastFileCreationTime"`
}

// Add applies a signed change.
func (c *Counts) Add(change Counts) {
	c.RecordCount += change.RecordCount
	c.FileSizeInBytes += change.FileSizeInBytes
	c.FileCount += change.FileCount
	c.LastFileCreationTime = max(c.LastFileCreationTime, change.LastFileCreationTime)
}

// PartitionStatistics are signed changes in a commit, and totals elsewhere.
type PartitionStatistics struct {
	Spec map[string]string `json:"spec"`
	Counts
	TotalBuckets int32 `json:"totalBuckets"`
}

// TableSnapshot is a snapshot with the server's totals.
type TableSnapshot struct {
	Snapshot json.RawMessage `json:"snapshot"`
	Counts
}

// Commit asks for a snapshot to follow the one with the base's UUID.
type Commit struct {
	TableID          string                `json:"tableId"`
	BaseSnapshotUUID *string               `json:"baseSnapshotUuid"`
	Snapshot         json.RawMessage       `json:"snapshot"`
	Statistics       []PartitionStatistics `json:"statistics"`
}
