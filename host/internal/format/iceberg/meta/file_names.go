package meta

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"maintd/host/internal/store"
)

// HintName is the file in which a folder without a catalog notes its current version.
const HintName = "version-hint.text"

// SuffixPattern matches the ending of a metadata file.
const SuffixPattern = `(?:\.metadata\.json|\.gz\.metadata\.json|\.metadata\.json\.gz)$`

var (
	folderName  = regexp.MustCompile(`(?:^|/)v(\d{1,18})` + SuffixPattern)
	catalogName = regexp.MustCompile(`(?:^|/)(\d{1,18})-[^/]{36}` + SuffixPattern)
	variantName = regexp.MustCompile(`(?:^|/)v(\d{1,18})[-.][^/]+` + SuffixPattern)
)

// versionIn returns the number in a metadata file's name, or -1.
func versionIn(pattern *regexp.Regexp, name string) int64 {
	m := pattern.FindStringSubmatch(name)
	if m == nil {
		return -1
	}
	version, _ := strconv.ParseInt(m[1], 10, 64)
	return version
}

// IsMetadata reports whether a name is that of a metadata file, of any writer.
func IsMetadata(name string) bool {
	return strings.HasSuffix(name, ".metadata.json") || strings.HasSuffix(name, ".metadata.json.gz")
}

// Version returns the number in a metadata file's name, or -1.
func Version(name string) int64 { return max(FolderVersion(name), CatalogVersion(name)) }

// CatalogVersion returns the N of a metadata file named N-UUID, or -1.
func CatalogVersion(name string) int64 { return versionIn(catalogName, name) }

// FolderVersion returns the N of a metadata file named vN, or -1.
func FolderVersion(name string) int64 { return versionIn(folderName, name) }

// VariantVersion returns the N of a metadata file under a name that Java does not look for, such as
// ClickHouse's vN-UUID and vN.CODEC, or -1.
func VariantVersion(name string) int64 {
	if FolderVersion(name) >= 0 {
		return -1
	}
	return versionIn(variantName, name)
}

// Hint returns the version that a metadata folder's hint gives, or -1 if there is none.
func Hint(ctx context.Context, st store.Store, dir string) (int64, error) {
	const maxHintBytes = 4096
	data, err := st.Read(ctx, store.Join(dir, HintName), maxHintBytes)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return -1, err
	}
	if version, err := strconv.ParseInt(strings.TrimSpace(string(data)), 10, 64); err == nil && version >= 0 {
		return version, nil
	}
	return -1, nil
}

// MetadataDir is the folder that the table's properties ask for.
func (t *Table) MetadataDir() string {
	return t.Properties.Get("write.metadata.path", store.Join(t.Location, "metadata"))
}

// NextFile is where a catalog would put the next version of the metadata.
func (t *Table) NextFile(id uuid.UUID, suffix string) string {
	return store.Join(t.MetadataDir(), fmt.Sprintf("%05d-%s%s", CatalogVersion(t.File)+1, id, suffix))
}
