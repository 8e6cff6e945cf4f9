// Package awsrole assumes the AWS role that a catalog's properties name, for S3, Glue and
// signed REST requests alike.
package awsrole

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/aws-sdk-go-v2/service/sts/types"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/properties"
)

const (
	// Prefix starts the canonical key of each property of the role.
	Prefix = "client.assume.role."

	defaultSeconds = "3600"
	requestTimeout = 30 * time.Second
	// renewBefore keeps a request from being signed with keys that expire on its way.
	renewBefore = 5 * time.Minute
)

// Assume has a configuration act as the role in client.assume-role.arn, if there is one.
// The credentials that it had are then used for STS alone. It sends no request.
func Assume(config *aws.Config, catalogProperties map[string]string) error {
	role := map[string]string{}
	for key, value := range catalogProperties {
		if name, ok := strings.CutPrefix(properties.Canonical(key), Prefix); ok {
			role[name] = value
		}
	}
	if role["arn"] == "" {
		return nil
	}
	seconds, err := strconv.ParseUint(cmp.Or(role["timeout.sec"], defaultSeconds), 10, 16)
	if err != nil {
		return fault.Usagef("property client.assume-role.timeout-sec must be a number of seconds from 900 to 43200")
	}
	client := sts.NewFromConfig(*config, func(o *sts.Options) {
		o.Region = cmp.Or(role["region"], o.Region)
		if buildable, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
			o.HTTPClient = buildable.WithTimeout(requestTimeout)
		}
	})
	provider := stscreds.NewAssumeRoleProvider(client, role["arn"], func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = cmp.Or(role["session.name"], "maintd")
		o.Duration = time.Duration(seconds) * time.Second
		if id := role["external.id"]; id != "" {
			o.ExternalID = &id
		}
		for _, name := range slices.Sorted(maps.Keys(role)) {
			if tag, ok := strings.CutPrefix(name, "tags."); ok {
				o.Tags = append(o.Tags, types.Tag{Key: &tag, Value: new(role[name])})
			}
		}
	})
	config.Credentials = aws.NewCredentialsCache(provider, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewBefore })
	return nil
}
