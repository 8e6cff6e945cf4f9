package store

import (
	"fmt"
	"io/fs"
	"syscall"
	"time"

	"cloud.google.com/go/storage"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/zeebo/xxh3"
	"gocloud.dev/blob"
)

// Size and time do not identify a file's content: S3 gives times in seconds, and a copy can
// keep them. So Entry.Version also covers what the storage itself changes at each write.

// A file system's clock moves in ticks, and two writes within one tick leave one time.
const (
	fineTick   = 20 * time.Millisecond
	coarseTick = 2 * time.Second
)

// objectVersion is 0 if the service lists no ETag or generation.
func objectVersion(object *blob.ListObject) uint64 {
	var (
		s3Object    types.Object
		gcsObject   storage.ObjectAttrs
		azureObject container.BlobItem
		tag         string
	)
	switch {
	case object.As(&s3Object):
		tag = aws.ToString(s3Object.ETag)
	case object.As(&gcsObject) && gcsObject.Generation != 0:
		tag = fmt.Sprint(gcsObject.Generation)
	case object.As(&azureObject) && azureObject.Properties != nil && azureObject.Properties.ETag != nil:
		tag = string(*azureObject.Properties.ETag)
	}
	if tag == "" {
		return 0
	}
	return xxh3.HashString(fmt.Sprintln(tag, object.Size, object.ModTime.UnixNano()))
}

// diskVersion goes by the time of the inode's last change, which no program can set. It is 0
// for a file that may yet change within the same tick. now is from before the file was looked at.
func diskVersion(info fs.FileInfo, now time.Time) uint64 {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return 0
	}
	changed, tick := changeTime(stat), fineTick
	if changed.Nanosecond() == 0 {
		tick = coarseTick
	}
	if now.Sub(changed) < tick {
		return 0
	}
	return xxh3.HashString(fmt.Sprintln(stat.Ino, changed.UnixNano(), info.Size(), info.ModTime().UnixNano()))
}
