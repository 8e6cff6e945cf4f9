package store

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// removeAll returns each file's outcome, by its location.
func removeAll(t *testing.T, s Store, files []Removal) map[string]error {
	t.Helper()
	var mu sync.Mutex
	outcomes := map[string]error{}
	check(t, RemoveAll(t.Context(), s, 4, files, func(file Removal, err error) error {
		mu.Lock()
		defer mu.Unlock()
		outcomes[file.Location] = err
		return nil
	}))
	if len(outcomes) != len(files) {
		t.Fatalf("got the outcomes of %d files; want all %d", len(outcomes), len(files))
	}
	return outcomes
}

func removesManyByTheirLiteralNames(t *testing.T, x target, s Store) {
	// Each bystander has the name that a careless request would give a doomed file.
	bystanders := []string{"d/a b", "d/end", "d/t=10:00", "d/x&y"}
	for _, key := range bystanders {
		x.put(t, key, []byte("stays"))
	}
	var moves, deletes []Removal
	var moved []string
	for i, name := range []string{"plain", "a+b", "end ", "t=10%3A00", "x&amp;y", "<é😀>"} {
		x.put(t, "d/"+name, []byte(name))
		moved = append(moved, fmt.Sprint("trash/", i))
		// The sizes are wrong, as a stale one would be.
		moves = append(moves, Removal{Location: x.at("d/" + name), To: x.at(moved[i]), Size: 1})
		deletes = append(deletes, Removal{Location: x.at(moved[i])})
	}
	absent := Removal{Location: x.at("d/absent"), To: x.at("trash/absent"), Size: 1}
	for location, err := range removeAll(t, s, append(moves, absent)) {
		if isAbsent := location == absent.Location; isAbsent != errors.Is(err, ErrNotFound) || !isAbsent && err != nil {
			t.Errorf("moving %s: got %v; want ErrNotFound for the absent file, and no other error", location, err)
		}
	}
	x.wantKeys(t, slices.Concat(bystanders, moved)...)
	if got := string(x.get(t, "trash/0")); got != "plain" {
		t.Errorf("the moved file holds %q; want all of %q", got, "plain")
	}
	check(t, errors.Join(slices.Collect(maps.Values(removeAll(t, s, deletes)))...))
	x.wantKeys(t, bystanders...)
}

func versionFollowsTheContent(t *testing.T, x target, s Store) {
	version := func() uint64 {
		time.Sleep(2 * fineTick)
		entries, err := s.List(t.Context(), x.at("d"))
		check(t, err)
		return entries[0].Version
	}
	x.put(t, "d/f", []byte("one"))
	first, again := version(), version()
	x.put(t, "d/f", []byte("two"))
	if second := version(); first == 0 || again != first || second == first {
		t.Errorf("got the versions %d, %d, and after a write %d; want two equal ones and then another", first, again, second)
	}
}

// batchingS3 counts requests, and lets every key go but those that start with "locked".
type batchingS3 struct {
	batchStatus int

	mu       sync.Mutex
	requests map[string]int
	deleted  map[string]bool
}

func (s *batchingS3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests[r.Method]++
	key := strings.TrimPrefix(r.URL.Path, "/lake/")
	switch {
	case r.Method == http.MethodHead: // A single delete starts with one.
	case r.Method == http.MethodPut:
		fmt.Fprint(w, "<CopyObjectResult/>")
	case r.Method == http.MethodDelete && strings.HasPrefix(key, "locked"):
		http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
	case r.Method == http.MethodDelete:
		s.deleted[key] = true
	case s.batchStatus != http.StatusOK || r.Header.Get("Content-MD5") == "":
		http.Error(w, "<Error><Code>NotImplemented</Code></Error>", max(s.batchStatus, http.StatusBadRequest))
	default:
		var batch struct {
			Keys []string `xml:"Object>Key"`
		}
		_ = xml.Unmarshal(body, &batch)
		fmt.Fprint(w, "<DeleteResult>")
		for _, key := range batch.Keys {
			if strings.HasPrefix(key, "locked") {
				fmt.Fprintf(w, "<Error><Key>%s</Key><Code>AccessDenied</Code></Error>", key)
				continue
			}
			s.deleted[key] = true
			fmt.Fprintf(w, "<Deleted><Key>%s</Key></Deleted>", key)
		}
		fmt.Fprint(w, "</DeleteResult>")
	}
}

func openServed(t *testing.T, service http.Handler) Store {
	server := httptest.NewServer(service)
	t.Cleanup(server.Close)
	return open(t, map[string]string{"s3.endpoint": server.URL, "s3.path-style-access": "true"})
}

func TestS3DeletesInBatches(t *testing.T) {
	for name, c := range map[string]struct {
		files, batchStatus int
		moves              bool
		want               map[string]int
	}{
		"deletes":             {2100, http.StatusOK, false, map[string]int{"POST": 3, "HEAD": 1, "DELETE": 1}},
		"moves":               {20, http.StatusOK, true, map[string]int{"PUT": 21, "POST": 1, "HEAD": 1, "DELETE": 1}},
		"batches are unknown": {20, http.StatusNotImplemented, false, map[string]int{"POST": 1, "HEAD": 21, "DELETE": 21}},
		"batches are denied":  {20, http.StatusForbidden, false, map[string]int{"POST": 1, "HEAD": 21, "DELETE": 21}},
	} {
		t.Run(name, func(t *testing.T) {
			service := &batchingS3{batchStatus: c.batchStatus, requests: map[string]int{}, deleted: map[string]bool{}}
			files := []Removal{{Location: "s3://lake/locked"}}
			for i := range c.files {
				files = append(files, Removal{Location: fmt.Sprint("s3://lake/d/", i)})
			}
			if c.moves {
				for i := range files {
					files[i].To, files[i].Size = fmt.Sprint("s3://lake/trash/", i), 1
				}
			}
			for location, err := range removeAll(t, openServed(t, service), files) {
				if isLocked := location == files[0].Location; isLocked != errors.Is(err, ErrDenied) || !isLocked && err != nil {
					t.Errorf("%s: got %v; want ErrDenied for the locked file, and no other error", location, err)
				}
			}
			if !maps.Equal(service.requests, c.want) || len(service.deleted) != c.files {
				t.Errorf("the requests %v deleted %d files; want %v and %d", service.requests, len(service.deleted), c.want, c.files)
			}
		})
	}
}

func TestAFileThatCouldNotBeCopiedIsNotDeleted(t *testing.T) {
	service := &batchingS3{batchStatus: http.StatusOK, requests: map[string]int{}, deleted: map[string]bool{}}
	s := openServed(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.Header.Get("X-Amz-Copy-Source"), "archived") && r.Method == http.MethodPut {
			http.Error(w, "<Error><Code>InvalidObjectState</Code></Error>", http.StatusForbidden)
			return
		}
		service.ServeHTTP(w, r)
	}))
	var files []Removal
	for i, name := range []string{"a", "archived", "b"} {
		files = append(files, Removal{Location: "s3://lake/" + name, To: fmt.Sprint("s3://lake/trash/", i), Size: 1})
	}
	if err := removeAll(t, s, files)["s3://lake/archived"]; !errors.Is(err, ErrArchived) {
		t.Errorf("got %v; want ErrArchived", err)
	}
	if got := slices.Sorted(maps.Keys(service.deleted)); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("%q were deleted; want only the two that were copied", got)
	}
}
