package managedcatalog

import (
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"
)

const partitionsPath = tPath + "/partitions"

type listing struct {
	Partitions    []partition
	NextPageToken string
}

func (l listing) String() string {
	var lines []string
	for _, p := range l.Partitions {
		lines = append(lines, fmt.Sprint(p.Spec["dt"], p.Counts)+p.Options["path"])
	}
	return strings.Join(lines, " ")
}

func (f *fixture) partitions() listing { return get[listing](f, "GET "+partitionsPath, "") }

func figuresOf(dt string, rows, bytes, files, created int) string {
	return fmt.Sprintf(`{"spec": {"dt": %q}, "recordCount": %d, "fileSizeInBytes": %d, "fileCount": %d, "lastFileCreationTime": %d}`, dt, rows, bytes, files, created)
}

func (f *fixture) report(mode string, reported ...string) {
	f.Helper()
	f.want(200, "POST "+partitionsPath, fmt.Sprintf(`{"partitionSpecs": [{"dt": "a"}], %s "partitionStatistics": [%s]}`, mode, strings.Join(reported, ",")))
}

func TestReportsMergeFieldByField(t *testing.T) {
	f := newFixture(t, "format-table")
	for _, c := range []struct{ mode, reported, want string }{
		{``, ``, "a{-1 -1 -1 -1}"},
		{``, figuresOf("a", 5, -1, 1, 50), "a{5 -1 1 50}"},
		{`"replaceStatistics": false,`, figuresOf("a", 5, 10, 1, 40), "a{10 10 2 50}"},
		{`"statisticsMode": "ADD",`, figuresOf("a", -7, 10, 0, 60), "a{10 20 2 60}"},
		{`"replaceStatistics": true,`, figuresOf("a", -1, 3, 1, 30), "a{10 3 1 30}"},
		{`"statisticsMode": "SET",`, figuresOf("a", 0, 0, 0, -1), "a{0 0 0 30}"},
		{`"statisticsMode": "SET",`, `{"spec": {"dt": "a"}, "fileCount": 4}`, "a{0 0 4 30}"},
		{``, figuresOf("a", 0, 0, 1<<63-1, -1), "a{0 0 -1 30}"},
	} {
		f.report(c.mode, c.reported)
		f.same(f.partitions(), c.want)
	}
}

func TestAFaultyReportIsDroppedWholeAndThePartitionsAreRegistered(t *testing.T) {
	good := figuresOf("a", 1, 1, 1, 1)
	for name, c := range map[string]struct{ mode, reported string }{
		"a partition that does not exist": {``, good + "," + figuresOf("c", 1, 1, 1, 1)},
		"one outside the request":         {``, good + "," + figuresOf("b", 1, 1, 1, 1)},
		"no spec":                         {``, good + `, {"fileCount": 1}`},
		"an unknown mode":                 {`"statisticsMode": "MAX",`, good},
		"two modes":                       {`"statisticsMode": "ADD", "replaceStatistics": true,`, good},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "format-table")
			f.want(200, "POST "+partitionsPath, `{"partitionSpecs": [{"dt": "b"}]}`)
			f.report(c.mode, c.reported)
			f.same(f.partitions(), "a{-1 -1 -1 -1} b{-1 -1 -1 -1}")
		})
	}
}

func TestARefusedRequestChangesNeitherPartitionsNorFigures(t *testing.T) {
	f := newFixture(t, "format-table")
	f.report("", figuresOf("a", 1, 1, 1, 1))
	reported := `"partitionStatistics": [` + figuresOf("a", 1, 1, 1, 1) + `]}`
	f.want(409, "POST "+partitionsPath, `{"partitionSpecs": [{"dt": "b"}, {"dt": "a"}], "ignoreIfExists": false, `+reported)
	f.want(400, "POST "+partitionsPath, `{"partitionSpecs": [{"dt": "a"}, {"dt": "b"}, {}], `+reported)
	f.want(400, "POST "+partitionsPath, `{"partitionSpecs": [{"dt": "a"}], "partitionOptions": [{}, {}], `+reported)
	f.want(400, "POST "+partitionsPath, `{"partitionSpecs": [`+strings.Repeat(`{"dt": "b"},`, maxBatch)+`{"dt": "a"}]}`)
	f.want(404, "POST "+partitionsPath+"/drop", `{"partitionSpecs": [{"dt": "a"}, {"dt": "b"}], "ignoreIfNotExists": false}`)
	f.same(f.partitions(), "a{1 1 1 1}")
	f.same(f.want(200, "POST "+partitionsPath+"/drop", `{"partitionSpecs": [{"dt": "a"}, {"dt": "b"}]}`), `{"dropped":[{"dt":"a"}],"missing":[{"dt":"b"}]}`)
	f.report("")
	f.same(f.partitions(), "a{-1 -1 -1 -1}")
}

func TestConcurrentAddsSum(t *testing.T) {
	f := newFixture(t, "format-table")
	var writers sync.WaitGroup
	for n := range 4 {
		writer := f.another()
		writers.Go(func() {
			for range 5 {
				writer.report("", figuresOf("a", 1, 2, 3, n))
			}
		})
	}
	writers.Wait()
	f.same(f.partitions(), "a{20 40 60 3}")
}

func TestPartitionsAreListedByPageNameAndPattern(t *testing.T) {
	f := newFixture(t, "format-table")
	f.want(200, "POST "+partitionsPath, `{"partitionSpecs": [{"dt": "a_"}, {"dt": "ab"}, {"dt": "a"}, {"dt": "B"}, {"dt": "a/\u0000'"}, {"dt": "b"}]}`)
	values := func(l listing) string { return strings.ReplaceAll(l.String(), "{-1 -1 -1 -1}", "") }
	for pattern, want := range map[string]string{"": "B a|a/\x00' a_|ab b", "dt=a%": "a a/\x00'|a_ ab", "dt=a_%": "a_", "dt=a": "a", "dt=c%": ""} {
		var pages []string
		for token := ""; token != "" || pages == nil; {
			page := get[listing](f, "GET "+partitionsPath+"?maxResults=2&pageToken="+token+"&partitionNamePattern="+url.QueryEscape(pattern), "")
			filtered := fmt.Sprintf(`{"filter": "{}", "maxResults": 2, "pageToken": %q, "partitionNamePattern": %q}`, token, pattern)
			f.same(get[listing](f, "POST "+partitionsPath+"/list-by-filter", filtered), page)
			pages, token = append(pages, values(page)), page.NextPageToken
		}
		f.same(strings.Join(pages, "|"), want)
	}
	f.same(values(get[listing](f, "POST "+partitionsPath+"/list-by-names", `{"specs": [{"dt": "b"}, {"dt": "c"}, {"dt": "b"}]}`)), "b")
	for _, query := range []string{"maxResults=x", "maxResults=-1", "pageToken=!", "partitionNamePattern=%25a"} {
		f.want(400, "GET "+partitionsPath+"?"+query, "")
	}
}

func TestACustomLocationLastsUntilAnOverwriteNamesTheDefaultFolder(t *testing.T) {
	f := newFixture(t, "format-table")
	place := func(status int, path string) {
		f.want(status, "POST "+partitionsPath, fmt.Sprintf(`{"partitionSpecs": [{"dt": "1:2"}], "partitionOptions": [{"path": %q}]}`, path))
	}
	for _, path := range []string{f.table.Path, f.table.Path + "/dt=other", f.settings.Warehouse, "relative"} {
		place(400, path)
	}
	place(200, "s3://elsewhere/a")
	place(200, "s3://elsewhere/b")
	f.same(f.partitions(), "1:2{-1 -1 -1 -1}s3://elsewhere/a")
	place(200, "file:"+f.table.Path+"/dt=1%3A2")
	f.same(f.partitions(), "1:2{-1 -1 -1 -1}")
}
