package iceberg

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
)

func sendJSON(w http.ResponseWriter, status int, body any) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// restStub is a REST catalog in which every name stands for the one table.
type restStub struct {
	mu       sync.Mutex
	metadata object
	version  int
	// tables are the names by namespace, whose levels are parted by "\x1f".
	tables map[string][]string
	// extra is added to every loaded table.
	extra object
	// seen has each request, with its Authorization.
	seen []string
}

func (s *restStub) with(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *restStub) count(text string) (n int) {
	s.with(func() {
		for _, request := range s.seen {
			n += strings.Count(request, text)
		}
	})
	return n
}

func (s *restStub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen = append(s.seen, fmt.Sprintln(r.Method, r.URL.Path, r.Header.Get("Authorization")))
	refuse := func(status int, kind string) {
		sendJSON(w, status, object{"error": object{"type": kind, "code": status}})
	}
	path, prefixed := strings.CutPrefix(r.URL.Path, "/v1/ws/1/namespaces")
	parts := strings.Split(path, "/")
	switch {
	case r.URL.Path == "/v1/oauth/tokens":
		sendJSON(w, 200, object{"access_token": r.FormValue("client_id") + "+" + r.FormValue("client_secret") + "+" + r.FormValue("scope")})
	case r.URL.Path == "/v1/config" && r.FormValue("warehouse") == "lake":
		sendJSON(w, 200, object{"defaults": object{"prefix": "default"}, "overrides": object{"prefix": "ws/1"}})
	case !prefixed:
		refuse(404, "NoSuchWarehouseException")
	case path == "":
		sendPage(w, r, "namespaces", s.children(r.FormValue("parent")))
	case len(parts) == 3:
		var names []any
		for _, name := range s.tables[parts[1]] {
			names = append(names, object{"namespace": strings.Split(parts[1], "\x1f"), "name": name})
		}
		sendPage(w, r, "identifiers", names)
	case !slices.Contains(s.tables[parts[1]], parts[3]):
		refuse(404, "NoSuchTableException")
	default:
		if r.Method == http.MethodPost {
			if status := s.commit(decodeJSON(must(io.ReadAll(r.Body)))); status != 200 {
				refuse(status, "CommitFailedException")
				return
			}
		}
		reply := object{"metadata-location": strconv.Itoa(s.version), "metadata": s.metadata}
		maps.Copy(reply, s.extra)
		sendJSON(w, 200, reply)
	}
}

func (s *restStub) children(parent string) (found []any) {
	for _, namespace := range slices.Sorted(maps.Keys(s.tables)) {
		if levels := strings.Split(namespace, "\x1f"); strings.Join(levels[:len(levels)-1], "\x1f") == parent {
			found = append(found, levels)
		}
	}
	return found
}

func sendPage(w http.ResponseWriter, r *http.Request, key string, all []any) {
	from, _ := strconv.Atoi(r.FormValue("pageToken"))
	to := min(len(all), from+must(strconv.Atoi(r.FormValue("pageSize"))))
	reply := object{key: all[from:to]}
	if to < len(all) {
		reply["next-page-token"] = strconv.Itoa(to)
	}
	sendJSON(w, 200, reply)
}

// commit answers as Java's older servers do, with 400 for a sequence number that is taken.
func (s *restStub) commit(request object) int {
	m := s.metadata
	for _, item := range request["requirements"].([]any) {
		required := item.(object)
		head, _ := m["refs"].(object)[fmt.Sprint(required["ref"])].(object)
		for key, actual := range (object{
			"uuid": m["table-uuid"], "snapshot-id": head["snapshot-id"], "current-schema-id": m["current-schema-id"], "default-spec-id": m["default-spec-id"],
		}) {
			if want, ok := required[key]; ok && want != actual {
				return 409
			}
		}
	}
	for _, item := range request["updates"].([]any) {
		switch update := item.(object); update["action"] {
		case "add-snapshot":
			sequence := update["snapshot"].(object)["sequence-number"].(json.Number)
			if must(sequence.Int64()) <= must(m["last-sequence-number"].(json.Number).Int64()) {
				return 400
			}
			m["snapshots"], m["last-sequence-number"] = append(m["snapshots"].([]any), update["snapshot"]), sequence
		case "remove-snapshots":
			isListed := func(s any) bool { return slices.Contains(update["snapshot-ids"].([]any), s.(object)["snapshot-id"]) }
			m["snapshots"] = slices.DeleteFunc(m["snapshots"].([]any), isListed)
		case "set-snapshot-ref":
			m["refs"].(object)["main"], m["current-snapshot-id"] = update, update["snapshot-id"]
		}
	}
	s.version++
	return 200
}

// glueStub is a Glue catalog with the table db.t, and others that are not Iceberg's.
// Unlike moto, it checks VersionId.
type glueStub struct {
	mu      sync.Mutex
	record  object
	version int
	// fail is the error that the next update answers with, after it is applied.
	fail string
}

func (s *glueStub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	request, hive := decodeJSON(must(io.ReadAll(r.Body))), object{"Name": "hive"}
	refuse := func(kind string) { sendJSON(w, 400, object{"__type": "com.amazonaws.glue#" + kind}) }
	record := maps.Clone(s.record)
	record["VersionId"], record["DatabaseName"] = strconv.Itoa(s.version), "db"
	switch action := strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AWSGlue."); {
	case !strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/glue/aws4_request") || request["CatalogId"] != "123":
		refuse("AccessDeniedException")
	case action == "GetDatabases":
		sendJSON(w, 200, object{"DatabaseList": []object{{"Name": "db"}}})
	case action == "GetTables" && request["NextToken"] == nil:
		sendJSON(w, 200, object{"TableList": []object{hive}, "NextToken": "more"})
	case action == "GetTables":
		sendJSON(w, 200, object{"TableList": []object{record}})
	case action == "GetTable" && request["Name"] == "t":
		sendJSON(w, 200, object{"Table": record})
	case action == "GetTable" && request["Name"] == "hive":
		sendJSON(w, 200, object{"Table": hive})
	case action == "GetTable":
		refuse("EntityNotFoundException")
	case request["VersionId"] != nil && request["VersionId"] != record["VersionId"]:
		refuse("ConcurrentModificationException")
	default:
		s.record, s.version = request["TableInput"].(object), s.version+1
		if _, err := os.Stat(s.record["Parameters"].(object)["metadata_location"].(string)); err != nil {
			panic(err)
		}
		if s.fail != "" {
			refuse(s.fail)
			s.fail = ""
			return
		}
		sendJSON(w, 200, object{})
	}
}
