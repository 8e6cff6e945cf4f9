package store

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"

	"maintd/host/internal/base/stall"
	"maintd/host/internal/store/pace"
)

const copyPollInterval = 250 * time.Millisecond

func (p azureProvider) copy(ctx context.Context, from, to string, _ int64, ifAbsent bool) error {
	// The request is never sent: its URL, with the latest token, names the source.
	source, err := http.NewRequestWithContext(ctx, http.MethodGet, p.client.NewBlobClient(from).URL(), nil)
	if err == nil && p.sas != nil {
		err = p.sas.apply(source)
	}
	if err != nil {
		return err
	}
	var options blob.StartCopyFromURLOptions
	if ifAbsent {
		options.AccessConditions = &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}
	}
	target := p.client.NewBlobClient(to)
	started, err := target.StartCopyFromURL(ctx, source.URL.String(), &options)
	if err != nil {
		return err
	}
	status := started.CopyStatus
	copied := ""
	for status != nil && *status == blob.CopyStatusTypePending {
		time.Sleep(copyPollInterval)
		pace.Request(ctx)
		properties, err := target.GetProperties(ctx, nil)
		if err != nil {
			return err
		}
		status = properties.CopyStatus
		if now := properties.CopyProgress; now != nil && *now != copied {
			copied = *now
			stall.Current(ctx).StepDone()
		}
	}
	if status == nil {
		return errors.New("the server did not confirm the copy")
	} else if *status != blob.CopyStatusTypeSuccess {
		_, err := target.Delete(ctx, nil) // A failed copy leaves an empty blob.
		return errors.Join(errors.New("the server's copy ended as "+string(*status)), err)
	}
	return nil
}
