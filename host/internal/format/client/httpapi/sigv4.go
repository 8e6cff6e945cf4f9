package httpapi

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/smithy-go/logging"

	"maintd/host/internal/base/awsrole"
	"maintd/host/internal/base/fault"
)

// relocatedAuthorization is where Iceberg puts a token when the signature takes its place.
const relocatedAuthorization = "Original-Authorization"

// SigV4 signs requests as AWS asks.
type SigV4 struct {
	Region string
	// Token, if set, authorizes each request before it is signed.
	Token Authorizer

	service     string
	credentials aws.CredentialsProvider
}

// AWSSettings may be empty but for the service. The SDK's own chain supplies the rest.
type AWSSettings struct {
	Service, Region                    string
	AccessKey, SecretKey, SessionToken string
	// Properties are the catalog's, which may name a role to assume.
	Properties map[string]string
}

// NewSigV4 sends no request: credentials are fetched when they are first needed.
func NewSigV4(ctx context.Context, s AWSSettings) (*SigV4, error) {
	options := []func(*config.LoadOptions) error{config.WithRegion(s.Region), config.WithLogger(logging.Nop{})}
	if (s.AccessKey == "") != (s.SecretKey == "") {
		return nil, fault.Usagef("set both access-key-id and secret-access-key, or neither")
	} else if s.AccessKey != "" {
		options = append(options, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(s.AccessKey, s.SecretKey, s.SessionToken)))
	}
	loaded, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return nil, err
	}
	if loaded.Region == "" {
		return nil, fault.Usagef("no AWS region is known; set the property client.region, or AWS_REGION")
	}
	if err := awsrole.Assume(&loaded, s.Properties); err != nil {
		return nil, err
	}
	return &SigV4{Region: loaded.Region, service: s.Service, credentials: loaded.Credentials}, nil
}

// Authorize implements Authorizer.
func (s *SigV4) Authorize(request *http.Request, body []byte) error {
	if s.Token != nil {
		if err := s.Token.Authorize(request, body); err != nil {
			return err
		}
		request.Header.Set(relocatedAuthorization, request.Header.Get("Authorization"))
	}
	keys, err := s.credentials.Retrieve(request.Context())
	if err != nil {
		return fmt.Errorf("finding AWS credentials: %w", err)
	}
	sum := sha256.Sum256(body)
	digest := hex.EncodeToString(sum[:])
	request.Header.Set("X-Amz-Content-Sha256", digest)
	return v4.NewSigner().SignHTTP(request.Context(), keys, request, digest, s.service, s.Region, time.Now())
}

// Renew implements Authorizer.
func (s *SigV4) Renew(refused *http.Request) bool { return s.Token != nil && s.Token.Renew(refused) }
