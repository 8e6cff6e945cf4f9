package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/client/httpapi"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

// glueInputKeys are the members of a table that an update takes. It clears any that it is not given.
var glueInputKeys = []string{
	"Name", "Description", "Owner", "LastAccessTime", "LastAnalyzedTime", "Retention", "StorageDescriptor",
	"PartitionKeys", "ViewOriginalText", "ViewExpandedText", "TableType", "TargetTable",
}

type gluePointer struct {
	serverPointer
	catalog *glueCatalog
	id      table.Identifier
}

func (p *gluePointer) currentFile(ctx context.Context) (string, error) {
	t, _, err := p.catalog.get(ctx, p.id)
	if err != nil {
		return "", err
	}
	return t.metadata(), nil
}

func (p *gluePointer) Load(ctx context.Context) (*meta.Table, error) {
	file, err := p.currentFile(ctx)
	if err != nil {
		return nil, err
	}
	return meta.Read(ctx, p.catalog.settings.Store, file)
}

func (p *gluePointer) Commit(ctx context.Context, base *meta.Table, change meta.Change) error {
	return commitBySwap(ctx, p.catalog.settings.Store, base, change, func(file string, _ []byte) error {
		update, err := p.update(ctx, base.File, file)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		// Once the update is sent, its outcome is worth waiting for.
		return p.send(context.WithoutCancel(ctx), update, file, change)
	})
}

// update changes two parameters of the record as it is now, on condition that it stays so.
func (p *gluePointer) update(ctx context.Context, from, to string) (httpapi.Request, error) {
	t, whole, err := p.catalog.get(ctx, p.id)
	switch {
	case err != nil:
		return httpapi.Request{}, err
	case t.metadata() != from:
		return httpapi.Request{}, commit.ErrStale
	case t.VersionID == "":
		return httpapi.Request{}, fault.Unsupportedf("this Glue service gives tables no VersionId, without which a commit could overwrite a writer's")
	}
	t.Parameters[glueMetadataKey], t.Parameters["previous_metadata_location"] = to, from
	input := map[string]any{"Parameters": t.Parameters}
	for _, key := range glueInputKeys {
		if value, ok := whole[key]; ok {
			input[key] = value
		}
	}
	return p.catalog.request("UpdateTable", map[string]any{
		"DatabaseName": p.id.Database, "TableInput": input, "VersionId": t.VersionID,
		"SkipArchive": meta.Properties(p.catalog.settings.Properties).Bool("glue.skip-archive", true),
	}), nil
}

func (p *gluePointer) send(ctx context.Context, update httpapi.Request, file string, change meta.Change) error {
	err := p.catalog.client.Do(ctx, update, &struct{}{})
	switch {
	case httpapi.MayHaveActed(err) || isGlueError(err, "OperationTimeoutException") || isGlueError(err, "InternalServiceException"):
		return uncertain(err) // Glue sends even these two with 400
	case !isGlueError(err, "ConcurrentModificationException"):
		return err
	}
	// Behind a proxy that repeats requests, an update can lose to itself.
	switch current, loadErr := p.Load(ctx); {
	case loadErr != nil:
		return uncertain(errors.Join(err, loadErr))
	case current.File == file || hasLanded(current, change):
		return nil
	case mayHideCommit(current, change):
		return uncertain(errors.Join(err, errHistoryTooShort))
	default:
		return fmt.Errorf("%w: %w", commit.ErrStale, err)
	}
}
