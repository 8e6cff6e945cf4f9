package store

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"maintd/host/internal/base/stall"
)

// maxS3Batch is the most keys that DeleteObjects takes.
const maxS3Batch = 1000

var errBatchRefused = errors.New("the service does not take this batch of deletes")

// deletesInBatches is false where each file must be tagged first.
func (p s3Provider) deletesInBatches() bool {
	return len(p.objects.deleteTags) == 0 && !p.objects.deletesDisabled
}

// isPlainKey reports whether a key is safe in a request's body. XML cannot carry every character,
// and some servers trim or clean a key from there, and would delete another file.
func isPlainKey(key string) bool {
	for element := range strings.SplitSeq(key, "/") {
		if element == "" || element == "." || element == ".." || element != strings.TrimSpace(element) {
			return false
		}
	}
	return utf8.ValidString(key) && !strings.ContainsFunc(key, func(r rune) bool { return r == '\\' || !unicode.IsPrint(r) })
}

// deleteObjects returns the keys that the reply confirms.
func (p s3Provider) deleteObjects(ctx context.Context, keys []string) (map[string]bool, error) {
	objects := make([]types.ObjectIdentifier, len(keys))
	for i := range keys {
		objects[i].Key = &keys[i]
	}
	// Many stores other than Amazon's insist on Content-MD5, which the SDK no longer sends.
	withMD5 := s3.WithAPIOptions(smithyhttp.AddContentChecksumMiddleware)
	reply, err := p.client.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: &p.bucket, Delete: &types.Delete{Objects: objects}}, withMD5)
	if answer, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		if status := answer.HTTPStatusCode(); status >= http.StatusBadRequest && !stall.IsOutageStatus(status) {
			return nil, errBatchRefused
		}
	}
	if err != nil {
		return nil, err
	}
	confirmed := make(map[string]bool, len(reply.Deleted))
	for _, object := range reply.Deleted {
		confirmed[aws.ToString(object.Key)] = true
	}
	return confirmed, nil
}
