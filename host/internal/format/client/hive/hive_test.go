package hive

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/client/hive/hivetest"
	"maintd/host/internal/format/client/tablelock"
	"maintd/host/internal/table"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func connect(t *testing.T, uris string) *Client {
	c := must(New(uris, nil, nil))
	t.Cleanup(func() { must(0, c.Close()) })
	return c
}

func TestBadSettingsAreNamed(t *testing.T) {
	for _, c := range []struct {
		uri, key, value string
		class           fault.Class
		want            string
	}{
		{"thrift://127.0.0.1", timeoutProperty, "soon", fault.Usage, timeoutProperty},
		{"thrift://127.0.0.1,http://127.0.0.1", "", "", fault.Usage, "thrift://host:9083"},
	} {
		if _, err := New(c.uri, map[string]string{c.key: c.value}, nil); err == nil || fault.ClassOf(err) != c.class || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v: %v", c, err)
		}
	}
}

func TestTablesAreReadFromOldAndNewServers(t *testing.T) {
	for _, lacks := range [][]string{{"get_table_req", "get_table_objects_by_name_req"}, {"get_table", "get_table_objects_by_name"}} {
		server := hivetest.Start(t, lacks...)
		var want, got []string
		for i := range 2*tablesPerRequest + 1 {
			want = append(want, fmt.Sprintf("t%03d", i))
			server.Put(want[i], nil, nil)
		}
		c := connect(t, server.URI)
		server.Once("get_all_tables", hivetest.LoseReply)
		must(0, c.EachTable(t.Context(), table.AllNamespaces, func(t *Table) { got = append(got, t.TableName) }))
		if !slices.Equal(got, want) || must(c.Table(t.Context(), "db", "t007")).TableName != "t007" || must(c.Table(t.Context(), "db", "u")) != nil {
			t.Errorf("without %v the tables are %v", lacks, got)
		}
	}
}

func TestAServerThatHangsUpIsPassedOver(t *testing.T) {
	first, second := hivetest.Start(t), hivetest.Start(t)
	second.Put("t", nil, nil)
	first.Once("set_ugi", hivetest.LoseRequest)
	if _, err := connect(t, first.URI).Table(t.Context(), "db", "t"); !errors.Is(err, ErrUnreachable) || !strings.Contains(err.Error(), "Kerberos") {
		t.Errorf("alone: %v", err)
	}
	first.Once("set_ugi", hivetest.LoseRequest)
	if must(connect(t, first.URI+","+second.URI).Table(t.Context(), "db", "t")) == nil {
		t.Error("the second server was not asked")
	}
}

func TestASilentServerIsGivenUpOn(t *testing.T) {
	server := hivetest.Start(t)
	server.Once("set_ugi", func(func()) bool { <-t.Context().Done(); return false })
	c := must(New(server.URI, map[string]string{timeoutProperty: "20ms"}, nil))
	if _, err := c.Table(t.Context(), "db", "t"); !errors.Is(err, ErrUnreachable) {
		t.Error(err)
	}
}

func TestAWaiterThatGivesUpLeavesTheQueue(t *testing.T) {
	server := hivetest.Start(t)
	c := connect(t, server.URI)
	held := must(c.Lock(t.Context(), 0, "db", "t"))
	if _, err := c.Lock(t.Context(), 0, "db", "t"); fault.ClassOf(err) != fault.Conflict || server.Locks() != 1 {
		t.Errorf("after a timeout: %v, %d locks", err, server.Locks())
	}
	ctx, cancel := context.WithCancel(t.Context())
	server.Once("lock", func(run func()) bool { cancel(); run(); return true })
	if _, err := c.Lock(ctx, time.Hour, "db", "t"); !errors.Is(err, context.Canceled) || server.Locks() != 1 {
		t.Errorf("after cancellation: %v, %d locks", err, server.Locks())
	}
	must(0, held.Release(ctx))
	if server.Locks() != 0 {
		t.Error("the lock stays")
	}
}

func TestALockWhoseReplyIsLostIsFoundAndKeptAlive(t *testing.T) {
	server := hivetest.Start(t)
	c := connect(t, server.URI)
	c.heartbeat = time.Millisecond
	beaten := make(chan struct{})
	server.Once("heartbeat", func(run func()) bool { run(); close(beaten); return true })
	server.Once("lock", hivetest.LoseReply)
	held := must(c.Lock(t.Context(), time.Hour, "db", "t"))
	<-beaten
	if err := held.Check(t.Context()); err != nil || server.Locks() != 1 {
		t.Errorf("%v, %d locks", err, server.Locks())
	}
	server.ExpireLocks()
	if err := held.Check(t.Context()); !errors.Is(err, tablelock.ErrLost) {
		t.Errorf("after expiry: %v", err)
	}
	must(0, held.Release(t.Context()))
}
