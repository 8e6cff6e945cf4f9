package iceberg

import "maintd/host/internal/table"

// Superseded is what write.metadata.delete-after-commit.enabled would have deleted with
// write.metadata.previous-versions-max at its lowest: all but the last logged version.
func (e *expiry) Superseded() (files []table.Reference) {
	log := e.planned.Log
	for _, logged := range log[:max(len(log)-1, 0)] {
		files = append(files, table.Reference{Location: logged.File, Kind: kindMetadata, Size: table.Unknown})
	}
	return files
}
