package store

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"

	"maintd/host/internal/base/awsrole"
)

// abortTimeout bounds the request that frees the parts of a discarded upload.
const abortTimeout = 10 * time.Second

type s3Provider struct {
	client       *s3.Client
	bucket       string
	encryption   types.ServerSideEncryption
	kmsKey       string
	objects      s3ObjectSettings
	copyPartSize int64
}

func openS3(ctx context.Context, name string, p properties, latest latestProperties, tuning tuning) (*bucket, error) {
	settings, err := newS3Settings(name, p)
	if err != nil {
		return nil, err
	}
	objects, err := newS3ObjectSettings(name, p)
	if err != nil {
		return nil, err
	}
	options := []func(*config.LoadOptions) error{config.WithRegion(settings.region), config.WithLogger(logging.Nop{})}
	if settings.accessKey != "" {
		static := credentials.NewStaticCredentialsProvider(settings.accessKey, settings.secretKey, settings.sessionToken)
		options = append(options, config.WithCredentialsProvider(static))
	}
	cfg, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return nil, err
	}
	if latest != nil && settings.accessKey != "" {
		cfg.Credentials = leasedS3Credentials(name, latest)
	}
	cfg.Region = cmp.Or(cfg.Region, "us-east-1")
	cfg.RetryMaxAttempts = cmp.Or(cfg.RetryMaxAttempts, requestAttempts)
	if err := awsrole.Assume(&cfg, p); err != nil {
		return nil, err
	}
	client := s3.NewFromConfig(cfg, func(o *s3.Options) {
		o.UsePathStyle = settings.pathStyle
		if settings.endpoint != "" {
			o.BaseEndpoint = &settings.endpoint
		}
		if o.BaseEndpoint != nil {
			// Many stores other than Amazon's reject the newer checksum trailers.
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		}
		if buildable, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
			o.HTTPClient = buildable.WithTransportOptions(tuning.tuneTransport)
		}
		o.HTTPClient = progressSender(throttled(o.HTTPClient.Do))
		o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error {
			return stack.Finalize.Add(middleware.FinalizeMiddlewareFunc("maintd", retryS3Outage), middleware.Before)
		})
		o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error {
			return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("maintd", correctS3Call), middleware.Before)
		})
		o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error {
			return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("label", objects.applyToRequest), middleware.Before)
		})
	})
	b, err := s3blob.OpenBucket(ctx, client, name, &s3blob.Options{
		EncryptionType: settings.encryption, KMSEncryptionID: settings.kmsKey,
	})
	if err != nil {
		return nil, err
	}
	return &bucket{b, s3Provider{client, name, settings.encryption, settings.kmsKey, objects, tuning.copyPartSize}}, nil
}

// correctS3Call restores the literal key of a request, and checks listings.
func correctS3Call(
	ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
) (middleware.InitializeOutput, middleware.Metadata, error) {
	// Reads and uploads get their key from the before hook.
	if key, ok := ctx.Value(literalKey{}).(string); ok {
		switch input := in.Parameters.(type) {
		case *s3.HeadObjectInput:
			input.Key = &key
		case *s3.DeleteObjectInput:
			input.Key = &key
		}
	}
	out, metadata, err := next.HandleInitialize(ctx, in)
	if page, ok := out.Result.(*s3.ListObjectsV2Output); ok && err == nil {
		err = decodeS3Page(page)
	}
	return out, metadata, err
}

func decodeS3Page(page *s3.ListObjectsV2Output) error {
	if page.IsTruncated == nil {
		return errors.New("the reply is not an S3 listing; check s3.endpoint")
	}
	if *page.IsTruncated && aws.ToString(page.NextContinuationToken) == "" {
		return errors.New("the server cut the listing short and gave no way to continue it")
	}
	var keys []*string
	for _, object := range page.Contents {
		if object.LastModified == nil {
			return errors.New("the server listed a file without its time")
		}
		keys = append(keys, object.Key)
	}
	for _, prefix := range page.CommonPrefixes {
		keys = append(keys, prefix.Prefix)
	}
	for _, key := range keys {
		if key != nil && page.EncodingType == types.EncodingTypeUrl {
			decoded, err := url.QueryUnescape(*key)
			if err != nil {
				return err
			}
			*key = decoded
		}
	}
	return nil
}

func (p s3Provider) before(key string, _ bool) func(func(any) bool) error {
	return func(as func(any) bool) error {
		var (
			get      *s3.GetObjectInput
			list     *s3.ListObjectsV2Input
			upload   *transfermanager.UploadObjectInput
			uploader *transfermanager.Client
		)
		switch {
		case as(&get):
			get.Key = &key
		case as(&list):
			list.Prefix = &key
			list.EncodingType = types.EncodingTypeUrl // XML cannot carry every character.
		case as(&upload) && as(&uploader):
			upload.Key = &key
			*uploader = *transfermanager.New(p.client, func(o *transfermanager.Options) {
				o.PartSizeBytes, o.MultipartUploadThreshold, o.Concurrency = partSize, partSize, partsInFlight
				o.FailTimeout = abortTimeout
				o.RequestChecksumCalculation = p.client.Options().RequestChecksumCalculation
			})
		}
		return nil
	}
}

func (s3Provider) attributes(ctx context.Context, b *blob.Bucket, key string) (*blob.Attributes, error) {
	return b.Attributes(ctx, key)
}

func (s3Provider) listed(object *blob.ListObject) (string, bool) {
	var prefix types.CommonPrefix
	if object.As(&prefix) {
		return aws.ToString(prefix.Prefix), true
	}
	var listed types.Object
	object.As(&listed)
	return aws.ToString(listed.Key), false
}

func (s3Provider) missing(err error) bool {
	operation, ok := errors.AsType[*smithy.OperationError](err)
	if !ok {
		return false
	}
	// A service that hands out credentials can answer 404 as well.
	if _, nested := errors.AsType[*smithy.OperationError](operation.Err); nested {
		return false
	}
	reply, ok := errors.AsType[smithy.APIError](err)
	// The reply to a HEAD has no body to give a code in.
	return ok && (reply.ErrorCode() == "NoSuchKey" || reply.ErrorCode() == "NotFound" && operation.OperationName == "HeadObject")
}

// release has nothing to do: the SDK's idle connections time out by themselves.
func (s3Provider) release() {}
