package meta

import (
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/table"
)

// IcebergVersionOption is the format version of a table's Iceberg metadata.
const IcebergVersionOption = "metadata.iceberg.format-version"

// IcebergStorage is how a table publishes its snapshots to Iceberg readers, or "" if it does not.
func IcebergStorage(options tableschema.Options) string {
	if storage := options.Word("metadata.iceberg.storage", ""); storage != "disabled" {
		return storage
	}
	return ""
}

// IsKnownToExport reports whether the table had an IcebergStorage when this handle last read its schema.
// It makes no request, so other tables pay nothing for the question.
func (t *Table) IsKnownToExport() bool { return t.isExported.Load() }

// IcebergStorageLocation is table-location or catalog-location.
func IcebergStorageLocation(options tableschema.Options) string {
	fallback := "catalog-location"
	if IcebergStorage(options) == "table-location" {
		fallback = "table-location"
	}
	return options.Word("metadata.iceberg.storage-location", fallback)
}

// IcebergMetastoreURI is empty if the writers take the address from their Hadoop configuration.
func IcebergMetastoreURI(options tableschema.Options) string {
	return options.Text("metadata.iceberg.uri", options.Text("hive.metastore.uris", ""))
}

// RefuseIcebergExport refuses a table whose snapshots maintd cannot publish to its Iceberg readers.
func RefuseIcebergExport(options tableschema.Options) error {
	var reasons table.Reasons
	switch storage := IcebergStorage(options); storage {
	case "":
		return nil
	case "table-location", "hadoop-catalog":
	case "hive-catalog":
		const thriftClient = "org.apache.hadoop.hive.metastore.HiveMetaStoreClient"
		if client := options.Text("metadata.iceberg.hive-client-class", thriftClient); client != thriftClient {
			reasons.Notef("maintd does not support Iceberg metadata with metadata.iceberg.hive-client-class=%s, "+
				"only the Hive Metastore's own Thrift service", client)
		} else if IcebergMetastoreURI(options) == "" {
			reasons.Notef("Iceberg metadata in a hive-catalog needs the metastore's address; " +
				"set the table option metadata.iceberg.uri")
		}
	default:
		reasons.Notef("maintd does not support Iceberg metadata with metadata.iceberg.storage=%s, "+
			"only table-location, hadoop-catalog and hive-catalog", storage)
	}
	if place := IcebergStorageLocation(options); place != "table-location" && place != "catalog-location" {
		reasons.Notef("maintd does not support Iceberg metadata with metadata.iceberg.storage-location=%s, "+
			"only table-location and catalog-location", place)
	}
	if version := options.Word(IcebergVersionOption, "2"); version != "2" && version != "3" {
		reasons.Notef("maintd does not support Iceberg metadata with %s=%s, only 2 and 3",
			IcebergVersionOption, version)
	}
	return reasons.Err()
}
