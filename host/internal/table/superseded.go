package table

// VersionedExpiry is an Expiry whose commit writes a new version of the table's metadata.
type VersionedExpiry interface {
	// Superseded returns, oldest first, earlier versions that no reader or writer needs.
	Superseded() []Reference
}
