package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"maintd/host/internal/base/fault"
)

// recordingS3 is S3 and STS, where only lake/source exists. It has the tags own=1 and gone=yes.
type recordingS3 struct {
	url string

	mu       sync.Mutex
	requests []recordedRequest
}

type recordedRequest struct {
	action, body string
	header       http.Header
}

func startRecordingS3(t *testing.T) *recordingS3 {
	s := &recordingS3{}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	t.Setenv("AWS_ENDPOINT_URL_STS", server.URL)
	s.url = server.URL
	return s
}

func (s *recordingS3) properties(pairs string) map[string]string {
	given := map[string]string{"s3.endpoint": s.url, "s3.path-style-access": "true"}
	for pair := range strings.FieldsSeq(pairs) {
		key, value, _ := strings.Cut(pair, "=")
		given[key] = value
	}
	return given
}

func (s *recordingS3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	query, isCopy := r.URL.Query(), r.Header.Get("X-Amz-Copy-Source") != ""
	action, reply := r.Method, ""
	switch {
	case r.URL.Path == "/":
		action, reply = "assume", `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>role-key</AccessKeyId>
			<SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>
			</Credentials></AssumeRoleResult></AssumeRoleResponse>`
	case r.URL.Path != "/lake/source" && (r.Method == http.MethodHead || query.Has("tagging")):
		w.WriteHeader(http.StatusNotFound)
		reply = "<Error><Code>NoSuchKey</Code></Error>"
	case r.Method == http.MethodHead:
		w.Header().Set("Content-Length", "10")
	case query.Has("tagging"):
		action += " tags"
		reply = "<Tagging><TagSet><Tag><Key>own</Key><Value>1</Value></Tag><Tag><Key>gone</Key><Value>yes</Value></Tag></TagSet></Tagging>"
	case query.Has("uploads"):
		action, reply = "create", "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>"
	case query.Has("uploadId"):
		action, reply = "part", "<CopyPartResult><ETag>e</ETag></CopyPartResult>"
	case r.Method == http.MethodPut:
		action = "create"
		if isCopy {
			reply = "<CopyObjectResult/>"
		}
	}
	s.mu.Lock()
	s.requests = append(s.requests, recordedRequest{action, string(body[:min(len(body), 1000)]), r.Header})
	s.mu.Unlock()
	_, _ = io.WriteString(w, reply)
}

// take returns the requests of some actions since the last call.
func (s *recordingS3) take(actions ...string) []recordedRequest {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := slices.DeleteFunc(s.requests, func(r recordedRequest) bool { return !slices.Contains(actions, r.action) })
	s.requests = nil
	return requests
}

func TestEveryNewObjectGetsTheACLTheStorageClassAndTheTags(t *testing.T) {
	server, ctx := startRecordingS3(t), t.Context()
	properties := server.properties("s3.acl=bucket-owner-full-control s3.write.storage-class=standard_ia s3.write.tags.Cost-Center=a+b s3.delete.tags.gone=yes")
	s, inParts := open(t, properties), open(t, properties)
	tuningOf(inParts).copyPartSize = 5
	const written, copied = "Cost-Center=a%2Bb", "Cost-Center=a%2Bb&own=1"
	for _, c := range []struct {
		name, tags string
		do         func() error
	}{
		{"write", written, func() error { return s.Write(ctx, "s3://lake/f", nil) }},
		{"conditional write", written, func() error { return s.WriteIfAbsent(ctx, "s3://lake/f", nil) }},
		{"upload in parts", written, func() error { return s.Write(ctx, "s3://lake/f", make([]byte, partSize+1)) }},
		{"move", copied, func() error { return s.Move(ctx, "s3://lake/source", "s3://lake/f") }},
		{"copy in parts", copied, func() error { return inParts.CopyIfAbsent(ctx, "s3://lake/source", "s3://lake/f") }},
	} {
		check(t, c.do())
		var got []string
		for _, r := range server.take("create") {
			got = append(got, r.header.Get("X-Amz-Acl"), r.header.Get("X-Amz-Storage-Class"), r.header.Get("X-Amz-Tagging"))
			if r.header.Get("X-Amz-Copy-Source") != "" && r.header.Get("X-Amz-Tagging-Directive") != "REPLACE" {
				t.Errorf("%s: the copy keeps its source's tags, want them replaced", c.name)
			}
		}
		if want := []string{"bucket-owner-full-control", "STANDARD_IA", c.tags}; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", c.name, got, want)
		}
	}
}

func TestAFileIsTaggedAndThenDeletedOnlyIfDeletesAreEnabled(t *testing.T) {
	for enabled, want := range map[string]string{"true": "[PUT tags DELETE]", "false": "[PUT tags]"} {
		server := startRecordingS3(t)
		s := open(t, server.properties("s3.delete.tags.Expire-Me=now s3.delete-enabled="+enabled))
		check(t, s.Delete(t.Context(), "s3://lake/absent"))
		check(t, s.Delete(t.Context(), "s3://lake/source"))
		requests := server.take("PUT tags", "DELETE")
		var got []string
		for _, r := range requests {
			got = append(got, r.action)
		}
		if fmt.Sprint(got) != want {
			t.Fatalf("with deletes %s: got %v, want %s", enabled, got, want)
		}
		if body := requests[0].body; !strings.Contains(body, "<Key>Expire-Me</Key><Value>now</Value>") || !strings.Contains(body, "<Key>own</Key>") {
			t.Errorf("the tags are %s, want Expire-Me beside the file's own", body)
		}
	}
}

func TestNothingIsMovedWhileDeletesAreDisabled(t *testing.T) {
	server := startRecordingS3(t)
	s := NewLeased(server.properties(""), Lease{Properties: map[string]string{"s3.delete-enabled": "false"}}, nil)
	wantFailure(t, s.Move(t.Context(), "s3://lake/source", "s3://lake/f"), "s3.delete-enabled")
	if err := s.CheckDeletes(t.Context(), "s3://lake/t"); fault.ClassOf(err) != fault.Unsupported {
		t.Errorf("got %v, want a refusal", err)
	}
	if requests := server.take("create", "DELETE", "PUT tags"); len(requests) > 0 {
		t.Errorf("got %v, want no change", requests)
	}
}

func TestRequestsAreSignedAsTheRoleUnlessTheCatalogHandsOutKeys(t *testing.T) {
	server := startRecordingS3(t)
	own := server.properties(`s3.access-key-id=own-key s3.secret-access-key=s client.assume-role.arn=arn:aws:iam::1:role/r
		client.assume-role.external-id=x1 client.assume-role.session-name=night client.assume-role.timeout-sec=900 client.assume-role.tags.Team=data`)
	signer := func(r recordedRequest) string {
		_, credential, _ := strings.Cut(r.header.Get("Authorization"), "Credential=")
		key, _, _ := strings.Cut(credential, "/")
		return r.action + " as " + key
	}
	s := open(t, own)
	check(t, s.Write(t.Context(), "s3://lake/f", nil))
	check(t, s.Delete(t.Context(), "s3://lake/source"))
	vended := Lease{Properties: map[string]string{"s3.access-key-id": "vended-key", "s3.secret-access-key": "s"}}
	leased := NewLeased(own, vended, func(context.Context) (Lease, error) { return vended, nil })
	check(t, leased.Write(t.Context(), "s3://lake/f", nil))

	requests := server.take("assume", "create", "DELETE")
	var got []string
	for _, r := range requests {
		got = append(got, signer(r))
	}
	if want := []string{"assume as own-key", "create as role-key", "DELETE as role-key", "create as vended-key"}; !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
	for _, want := range []string{"role%2Fr", "ExternalId=x1", "RoleSessionName=night", "DurationSeconds=900", "Key=Team", "Value=data"} {
		if !strings.Contains(requests[0].body, want) {
			t.Errorf("STS got %s, want %s in it", requests[0].body, want)
		}
	}
}

func TestAStoreThatIgnoresTheConditionDoesNotReplaceAFile(t *testing.T) {
	server := startRecordingS3(t)
	if err := open(t, server.properties("")).WriteIfAbsent(t.Context(), "s3://lake/source", nil); !errors.Is(err, ErrExists) {
		t.Errorf("got %v, want ErrExists", err)
	}
	if requests := server.take("create"); len(requests) > 0 {
		t.Errorf("got %v, want no write", requests)
	}
}
