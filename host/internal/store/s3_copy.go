package store

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/encoding/httpbinding"

	"maintd/host/internal/store/pace"
)

const maxCopyParts = 10_000

func (p s3Provider) copy(ctx context.Context, from, to string, size int64, ifAbsent bool) error {
	source := httpbinding.EscapePath(p.bucket+"/"+from, false)
	var ifNoneMatch, kmsKey *string
	if ifAbsent {
		ifNoneMatch = aws.String("*")
	}
	if p.kmsKey != "" {
		kmsKey = &p.kmsKey
	}
	tags, tagDirective, err := p.tagsForCopy(ctx, from)
	if err != nil {
		return err
	}
	if size <= p.copyPartSize {
		_, err := p.client.CopyObject(ctx, &s3.CopyObjectInput{
			Bucket: &p.bucket, Key: &to, CopySource: &source, IfNoneMatch: ifNoneMatch,
			ServerSideEncryption: p.encryption, SSEKMSKeyId: kmsKey, Tagging: tags, TaggingDirective: tagDirective,
		})
		return err
	}
	upload, err := p.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{
		Bucket: &p.bucket, Key: &to, ServerSideEncryption: p.encryption, SSEKMSKeyId: kmsKey, Tagging: tags,
	})
	if err != nil {
		return err
	}
	parts, err := p.copyParts(ctx, s3.UploadPartCopyInput{
		Bucket: &p.bucket, Key: &to, CopySource: &source, UploadId: upload.UploadId,
	}, size)
	if err == nil {
		_, err = p.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
			Bucket: &p.bucket, Key: &to, UploadId: upload.UploadId, IfNoneMatch: ifNoneMatch,
			MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
		})
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		_, _ = p.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &p.bucket, Key: &to, UploadId: upload.UploadId})
	}
	return err
}

func (p s3Provider) copyParts(ctx context.Context, input s3.UploadPartCopyInput, size int64) (parts []types.CompletedPart, _ error) {
	step := max(p.copyPartSize, size/maxCopyParts+1)
	for start := int64(0); start < size; start += step {
		pace.Request(ctx)
		input.PartNumber = aws.Int32(int32(len(parts) + 1))
		input.CopySourceRange = aws.String(fmt.Sprintf("bytes=%d-%d", start, min(start+step, size)-1))
		reply, err := p.client.UploadPartCopy(ctx, &input)
		if err != nil {
			return nil, err
		} else if reply.CopyPartResult == nil {
			return nil, fmt.Errorf("the server did not confirm part %d", *input.PartNumber)
		}
		parts = append(parts, types.CompletedPart{PartNumber: input.PartNumber, ETag: reply.CopyPartResult.ETag})
	}
	return parts, nil
}
