package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/middleware"

	"maintd/host/internal/base/fault"
	known "maintd/host/internal/base/properties"
	"maintd/host/internal/store/pace"
)

// s3ObjectSettings are what the properties ask of each object that is written or deleted.
type s3ObjectSettings struct {
	acl                   types.ObjectCannedACL
	storageClass          types.StorageClass
	writeTags, deleteTags map[string]string
	// deletesDisabled leaves deletion to a lifecycle rule that looks for deleteTags.
	deletesDisabled bool
}

func s3Properties(bucketName string, all properties) properties {
	return all.under("fs.s3a.bucket."+bucketName+".", "s3.", "s3a.", "fs.s3a.", "client.")
}

func newS3ObjectSettings(bucketName string, all properties) (s3ObjectSettings, error) {
	p := s3Properties(bucketName, all)
	acl := p.first("acl", "acl.default")
	s := s3ObjectSettings{
		acl:          types.ObjectCannedACL(known.CannedACL(acl)),
		storageClass: types.StorageClass(strings.ToUpper(p.first("write.storage-class", "create.storage.class"))),
		writeTags:    p.under("write.tags."),
		deleteTags:   p.under("delete.tags."),
	}
	if acl != "" && s.acl == "" {
		return s, errors.New("property s3.acl must be a canned ACL such as bucket-owner-full-control")
	}
	deletes, err := p.flag("delete-enabled", true)
	s.deletesDisabled = !deletes
	return s, err
}

// applyToRequest sets the ACL, the storage class and the tags on every request that creates an
// object. A copy brings its own tags.
func (s s3ObjectSettings) applyToRequest(
	ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
) (middleware.InitializeOutput, middleware.Metadata, error) {
	switch input := in.Parameters.(type) {
	case *s3.PutObjectInput:
		input.ACL, input.StorageClass, input.Tagging = s.acl, s.storageClass, encodeTags(s.writeTags)
	case *s3.CopyObjectInput:
		input.ACL, input.StorageClass = s.acl, s.storageClass
	case *s3.CreateMultipartUploadInput:
		input.ACL, input.StorageClass = s.acl, s.storageClass
		if input.Tagging == nil {
			input.Tagging = encodeTags(s.writeTags)
		}
	}
	return next.HandleInitialize(ctx, in)
}

// encodeTags returns nil for no tags.
func encodeTags(tags map[string]string) *string {
	if len(tags) == 0 {
		return nil
	}
	query := url.Values{}
	for name, value := range tags {
		query.Set(name, value)
	}
	return new(strings.ReplaceAll(query.Encode(), "+", "%20"))
}

func (p s3Provider) tags(ctx context.Context, key string) (map[string]string, error) {
	pace.Request(ctx)
	reply, err := p.client.GetObjectTagging(ctx, &s3.GetObjectTaggingInput{Bucket: &p.bucket, Key: &key})
	if err != nil {
		return nil, fmt.Errorf("reading its tags: %w", err)
	}
	tags := map[string]string{}
	for _, tag := range reply.TagSet {
		tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return tags, nil
}

// tagsForCopy returns the tags that replace the source's, if the properties name any. A
// copy never gets the delete tags, or a lifecycle rule would take a restored file.
func (p s3Provider) tagsForCopy(ctx context.Context, source string) (*string, types.TaggingDirective, error) {
	if len(p.objects.writeTags)+len(p.objects.deleteTags) == 0 {
		return nil, "", nil
	}
	tags, err := p.tags(ctx, source)
	if err != nil {
		return nil, "", err
	}
	maps.DeleteFunc(tags, func(name, value string) bool {
		marker, isDeleteTag := p.objects.deleteTags[name]
		return isDeleteTag && marker == value
	})
	maps.Copy(tags, p.objects.writeTags)
	return encodeTags(tags), types.TaggingDirectiveReplace, nil
}

// tagAsDeleted adds the delete tags to those that an object has.
func (p s3Provider) tagAsDeleted(ctx context.Context, key string) error {
	if len(p.objects.deleteTags) == 0 {
		return nil
	}
	tags, err := p.tags(ctx, key)
	if err != nil {
		return err
	}
	maps.Copy(tags, p.objects.deleteTags)
	var tagging types.Tagging
	for _, name := range slices.Sorted(maps.Keys(tags)) {
		tagging.TagSet = append(tagging.TagSet, types.Tag{Key: &name, Value: new(tags[name])})
	}
	pace.Request(ctx)
	_, err = p.client.PutObjectTagging(ctx, &s3.PutObjectTaggingInput{Bucket: &p.bucket, Key: &key, Tagging: &tagging})
	if err != nil {
		return fmt.Errorf("adding the tags of s3.delete.tags: %w", err)
	}
	return nil
}

var errDeletesDisabled = errors.New("the property s3.delete-enabled is false, and maintd cannot clean up by tags alone, " +
	"as it could neither keep a trash nor take a tagged file back; " +
	"leave expire and orphans to an engine, or give maintd a catalog without that property")

func (f file) deletesDisabled() bool {
	p, isS3 := f.provider.(s3Provider)
	return isS3 && p.objects.deletesDisabled
}

func (s *blobStore) CheckDeletes(ctx context.Context, location string) error {
	id, _, err := parseLocation(location)
	if err != nil || id.service != serviceS3 {
		return err
	}
	b, err := s.open(ctx, id, location)
	if err != nil {
		return s.fail(ctx, "open", location, err)
	}
	if (file{bucket: b}).deletesDisabled() {
		return fault.Unsupportedf("no file of %s is removed: %w", location, errDeletesDisabled)
	}
	return nil
}
