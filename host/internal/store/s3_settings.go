package store

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// s3Settings are what the properties say. The SDK's own chain supplies the rest.
type s3Settings struct {
	endpoint, region                   string
	pathStyle                          bool
	accessKey, secretKey, sessionToken string
	encryption                         types.ServerSideEncryption
	kmsKey                             string
}

var regionInEndpoint = regexp.MustCompile(`[./]s3[.-](?:dualstack\.)?([a-z]{2}(?:-[a-z]+)+-\d+)\.(?:vpce\.)?amazonaws\.com`)

func newS3Settings(bucketName string, all properties) (s s3Settings, err error) {
	p := s3Properties(bucketName, all)
	s.accessKey = p.first("access-key-id", "access-key")
	s.secretKey = p.first("secret-access-key", "secret-key")
	s.sessionToken = p.first("session-token")
	if (s.accessKey == "") != (s.secretKey == "") {
		return s, errors.New("set both s3.access-key-id and s3.secret-access-key, or neither")
	}
	if s.pathStyle, err = p.flag("path-style-access", false); err != nil {
		return s, err
	}
	if endpoint := p.first("endpoint"); endpoint != "" {
		secure, err := p.flag("connection.ssl.enabled", true)
		if err != nil {
			return s, err
		}
		scheme := "https"
		if !secure {
			scheme = "http"
		}
		if s.endpoint, err = parseEndpoint("s3.endpoint", endpoint, scheme); err != nil {
			return s, err
		}
	}
	s.region = p.first("region", "endpoint.region", "assume-role.region")
	if match := regionInEndpoint.FindStringSubmatch(s.endpoint); match != nil {
		s.region = cmp.Or(s.region, match[1])
	}

	// To ignore a kind of encryption would write files that lack it.
	kmsKey := p.first("sse.key", "encryption.key", "server-side-encryption.key")
	switch kind := p.first("sse.type", "encryption.algorithm", "server-side-encryption-algorithm"); strings.ToLower(kind) {
	case "", "none":
	case "s3", "aes256", "sse-s3":
		s.encryption = types.ServerSideEncryptionAes256
	case "kms", "sse-kms":
		s.encryption, s.kmsKey = types.ServerSideEncryptionAwsKms, kmsKey
	case "dsse-kms":
		s.encryption, s.kmsKey = types.ServerSideEncryptionAwsKmsDsse, kmsKey
	default:
		return s, fmt.Errorf("S3 encryption %q is not supported; s3.sse.type may be none, s3, kms or dsse-kms", kind)
	}
	return s, nil
}
