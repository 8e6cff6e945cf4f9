//go:build servers

package store

import (
	"bytes"
	"crypto/rand"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// fromHarness reads a setting that test/interop/store gives along with the server.
func fromHarness(t testing.TB, name string) string {
	value := os.Getenv(name)
	if value == "" {
		t.Fatalf("%s is not set; `make interop` starts the server and runs this test", name)
	}
	return value
}

func newBucketName() string { return "lake-" + strings.ToLower(rand.Text()) }

func TestMinIO(t *testing.T) {
	conform(t, newMinIOTarget)
	conformOverNetwork(t, newMinIOTarget)

	t.Run("DirectoryMarkersAreNotFiles", func(t *testing.T) {
		x := newMinIOTarget(t)
		for _, key := range []string{"d/", "d/empty/", "d/f"} {
			x.put(t, key, nil)
		}
		wantNames(t, x.open(t), x.at("d"), "empty/", "f")
	})
	t.Run("LargeFilesAreCopiedInParts", func(t *testing.T) {
		x, data := newMinIOTarget(t), randomBytes(2*partSize+1)
		s := x.open(t)
		tuningOf(s).copyPartSize = partSize
		x.put(t, "a%3A b+c", data)
		check(t, s.Move(t.Context(), x.at("a%3A b+c"), x.at("moved")))
		check(t, s.CopyIfAbsent(t.Context(), x.at("moved"), x.at("t=10%3A00")))
		x.wantKeys(t, "moved", "t=10%3A00")
		j := x.judge.(s3Judge)
		head, err := j.client.HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: j.bucket, Key: aws.String("moved")})
		check(t, err)
		if !strings.HasSuffix(*head.ETag, `-3"`) || !bytes.Equal(x.get(t, "t=10%3A00"), data) {
			t.Errorf("the copy has the ETag %s; want the same bytes, in 3 parts", *head.ETag)
		}
	})
	t.Run("AbortFreesUploadedParts", func(t *testing.T) {
		x := newMinIOTarget(t)
		w, err := x.open(t).Create(t.Context(), x.at("f"))
		check(t, err)
		_, err = w.Write(make([]byte, 3*partSize))
		check(t, err)
		before := x.judge.(s3Judge).openUploads(t, "f")
		w.Abort()
		if after := x.judge.(s3Judge).openUploads(t, "f"); before != 1 || after != 0 {
			t.Errorf("%d open uploads before Abort and %d after; want 1 and 0", before, after)
		}
	})
}

// BenchmarkMinIOWriter reports the most live heap seen during an upload, to compare with WriterMemory.
func BenchmarkMinIOWriter(b *testing.B) {
	x, chunk := newMinIOTargetFor(b), make([]byte, 1<<20)
	s := open(b, x.properties(x.endpoint))
	check(b, s.Write(b.Context(), x.at("warm-up"), nil))
	liveHeap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	idle, peak := liveHeap(), 0.0
	for b.Loop() {
		w, err := s.Create(b.Context(), x.at("f"))
		check(b, err)
		for range 100 {
			_, err = w.Write(chunk)
			check(b, err)
			peak = max(peak, liveHeap()-idle)
		}
		check(b, w.Close())
	}
	b.ReportMetric(peak, "peak-MiB")
}

func newMinIOTarget(t *testing.T) target { return newMinIOTargetFor(t) }

func newMinIOTargetFor(t testing.TB) target {
	endpoint := fromHarness(t, "MAINTD_TEST_S3_ENDPOINT")
	id, secret := fromHarness(t, "MAINTD_TEST_S3_ACCESS_KEY"), fromHarness(t, "MAINTD_TEST_S3_SECRET_KEY")
	j := s3Judge{bucket: aws.String(newBucketName()), client: s3.New(s3.Options{
		BaseEndpoint: &endpoint, UsePathStyle: true, Region: "us-east-1",
		Credentials: credentials.NewStaticCredentialsProvider(id, secret, ""),
	})}
	_, err := j.client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: j.bucket})
	check(t, err)
	return target{
		root: "s3a://" + *j.bucket, judge: j, endpoint: endpoint,
		properties: func(endpoint string) map[string]string {
			return map[string]string{"s3.endpoint": endpoint, "s3.access-key": id, "s3.secret-key": secret, "s3.path.style.access": "true"}
		},
	}
}

type s3Judge struct {
	client *s3.Client
	bucket *string
}

func (j s3Judge) put(t *testing.T, key string, data []byte) {
	_, err := j.client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: j.bucket, Key: &key, Body: bytes.NewReader(data)})
	check(t, err)
}

func (j s3Judge) get(t *testing.T, key string) []byte {
	object, err := j.client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: j.bucket, Key: &key})
	check(t, err)
	defer object.Body.Close()
	data, err := io.ReadAll(object.Body)
	check(t, err)
	return data
}

func (j s3Judge) keys(t *testing.T) (keys []string) {
	page, err := j.client.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: j.bucket})
	check(t, err)
	for _, object := range page.Contents {
		keys = append(keys, *object.Key)
	}
	return keys
}

func (j s3Judge) openUploads(t *testing.T, key string) int {
	page, err := j.client.ListMultipartUploads(t.Context(), &s3.ListMultipartUploadsInput{Bucket: j.bucket, Prefix: &key})
	check(t, err)
	return len(page.Uploads)
}
