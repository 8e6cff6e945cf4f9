//go:build servers

package store

import (
	"errors"
	"io"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob"
)

func TestAzurite(t *testing.T) {
	conform(t, newAzuriteTarget)
	conformOverNetwork(t, newAzuriteTarget)

	t.Run("DirectoryMarkersAreNotFiles", func(t *testing.T) {
		x := newAzuriteTarget(t)
		j, s, yes := x.judge.(azureJudge), x.open(t), "true"
		for _, key := range []string{"empty", "full"} {
			_, err := j.client.UploadBuffer(t.Context(), j.container, key, nil, &azblob.UploadBufferOptions{Metadata: map[string]*string{folderMarker: &yes}})
			check(t, err)
		}
		x.put(t, "full/f", nil)
		wantNames(t, s, x.root, "empty/", "full/")
		if _, err := s.Stat(t.Context(), x.at("full")); !errors.Is(err, ErrNotFound) {
			t.Errorf("got %v; want ErrNotFound", err)
		}
	})
	t.Run("ConnectionStringReachesTheSameFiles", func(t *testing.T) {
		x := newAzuriteTarget(t)
		x.put(t, "f%3A", nil)
		t.Setenv("AZURE_STORAGE_CONNECTION_STRING", "AccountName="+fromHarness(t, "MAINTD_TEST_AZURE_ACCOUNT")+
			";AccountKey="+fromHarness(t, "MAINTD_TEST_AZURE_KEY")+";BlobEndpoint="+x.endpoint)
		_, err := open(t, nil).Stat(t.Context(), "azblob://"+x.judge.(azureJudge).container+"/f%3A")
		check(t, err)
	})
}

func newAzuriteTarget(t *testing.T) target {
	endpoint := fromHarness(t, "MAINTD_TEST_AZURE_ENDPOINT")
	account, key := fromHarness(t, "MAINTD_TEST_AZURE_ACCOUNT"), fromHarness(t, "MAINTD_TEST_AZURE_KEY")
	credential, err := azblob.NewSharedKeyCredential(account, key)
	check(t, err)
	j := azureJudge{container: newBucketName()}
	j.client, err = azblob.NewClientWithSharedKeyCredential(endpoint, credential, nil)
	check(t, err)
	_, err = j.client.CreateContainer(t.Context(), j.container, nil)
	check(t, err)
	return target{
		root: "abfss://" + j.container + "@" + account + ".dfs.invalid", judge: j, endpoint: endpoint,
		properties: func(endpoint string) map[string]string {
			return map[string]string{"adls.endpoint": endpoint, "adls.auth.shared-key.account.key": key}
		},
	}
}

type azureJudge struct {
	client    *azblob.Client
	container string
}

func (j azureJudge) put(t *testing.T, key string, data []byte) {
	_, err := j.client.UploadBuffer(t.Context(), j.container, key, data, nil)
	check(t, err)
}

func (j azureJudge) get(t *testing.T, key string) []byte {
	reply, err := j.client.DownloadStream(t.Context(), j.container, key, nil)
	check(t, err)
	defer reply.Body.Close()
	data, err := io.ReadAll(reply.Body)
	check(t, err)
	return data
}

func (j azureJudge) keys(t *testing.T) (keys []string) {
	page, err := j.client.NewListBlobsFlatPager(j.container, nil).NextPage(t.Context())
	check(t, err)
	for _, item := range page.Segment.BlobItems {
		keys = append(keys, *item.Name)
	}
	return keys
}
