package paimon

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// orphanScope offers as orphans only files in folders that Paimon fills itself.
type orphanScope struct {
	roots []table.Root
	// dataDirs are the branches' data-file.path-directory, each empty or with a final slash.
	dataDirs []string
}

func (t *paimonTable) OrphanScope(ctx context.Context) (table.OrphanScope, error) {
	if err := t.authorize(ctx); err != nil {
		return nil, err
	}
	branches, err := t.branches(ctx)
	if err != nil {
		return nil, err
	}
	g := &orphanScope{roots: []table.Root{{Location: t.location}}}
	var main *holdings
	for _, b := range branches {
		h := &holdings{branch: b}
		if err := h.readSchema(ctx, main); err != nil && (main == nil || !isUnknownToCatalog(err)) {
			return nil, err
		} else if err != nil {
			continue
		}
		if main == nil {
			main = h
		}
		options := h.current.Options
		g.dataDirs = append(g.dataDirs, strings.TrimPrefix(path.Clean(newDataLayout(options).directory)+"/", "./"))
		for _, folder := range externalFolders(options) {
			g.addExternal(folder)
		}
	}
	return g, nil
}

func (g *orphanScope) addExternal(location string) {
	isCovered := func(root table.Root) bool {
		return store.IsWithin(store.Canonical(location), store.Canonical(root.Location))
	}
	if !slices.ContainsFunc(g.roots, isCovered) {
		g.roots = append(g.roots, table.Root{Location: location, Shared: true})
	}
}

func (g *orphanScope) Roots() []table.Root { return g.roots }

// Confirm has nothing to do: the references are read from the folder itself.
func (g *orphanScope) Confirm(context.Context) error { return nil }

var branchFolder = regexp.MustCompile(`^branch/branch-[^/]+$`)

// IsForeignDir knows a Paimon table by its schema folder, and an Iceberg table by its metadata.
func (g *orphanScope) IsForeignDir(root table.Root, folder string, children []string) bool {
	if !root.Shared && (folder == "" || branchFolder.MatchString(folder)) {
		return false
	}
	// An external root can hold a warehouse, and this table with it.
	return slices.Contains(children, "schema") || slices.Contains(children, "metadata")
}

var (
	sharedMetadata = regexp.MustCompile(`^(manifest|index|statistics)/[^/]+$`)
	branchMetadata = regexp.MustCompile(`^(?:branch/branch-[^/]+/)?(snapshot|changelog|schema|tag|consumer)/([^/]+)$`)
	// Under entropy-inject, folders of binary digits lie between a bucket and its files.
	bucketPath    = regexp.MustCompile(`^([^/]*=[^/]*/)*bucket-(\d+|postpone)/([01]+/)*[^/]+$`)
	externalIndex = regexp.MustCompile(`^[^/]*index-[^/]+$`)
)

func (g *orphanScope) MayBeOrphan(root table.Root, file string) bool {
	// Only the content of other files names a managed blob. A checksum goes with its file.
	if name := path.Base(file); strings.HasSuffix(name, ".managed.blob") || strings.HasPrefix(name, ".") && strings.HasSuffix(name, ".crc") {
		return false
	}
	for _, dir := range g.dataDirs {
		if rest, ok := strings.CutPrefix(file, dir); ok && bucketPath.MatchString(rest) {
			return true
		}
	}
	if root.Shared {
		return externalIndex.MatchString(file)
	}
	match := branchMetadata.FindStringSubmatch(file)
	if match == nil {
		return sharedMetadata.MatchString(file)
	}
	folder, name := match[1], match[2]
	if folder == "snapshot" || folder == "changelog" {
		return !strings.HasPrefix(name, folder+"-") && name != latestHint && name != earliestHint
	}
	return strings.HasPrefix(name, ".") && strings.HasSuffix(name, ".tmp")
}
