// Package hivetest is a small Hive Metastore for tests of faults that a real one cannot be made to show.
package hivetest

import (
	"context"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	hms "github.com/beltran/gohive/hive_metastore"
)

// Server keeps tables of the database "db" in each catalog, and one queue for all locks.
type Server struct {
	URI string

	mutex  sync.Mutex
	state  state
	faults map[string]Fault
}

// Fault stands in for one call. It may run the call, and returns whether to send its reply.
type Fault func(run func()) (reply bool)

// LoseReply runs a call, and drops the connection.
func LoseReply(run func()) bool { run(); return false }

// LoseRequest drops the connection.
func LoseRequest(func()) bool { return false }

// Start serves until the test ends. It lacks the calls that are named.
func Start(t testing.TB, lacks ...string) *Server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	s := &Server{URI: "thrift://" + listener.Addr().String(), state: state{catalogs: map[string]map[string]*hms.Table{defaultCatalog: {}}}, faults: map[string]Fault{}}
	processor := hms.NewThriftHiveMetastoreProcessor(&s.state)
	for _, method := range lacks {
		delete(processor.ProcessorMap(), method)
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go s.serve(conn, processor)
		}
	}()
	return s
}

// peeked gives a message's header to the processor again.
type peeked struct {
	thrift.TProtocol
	method   string
	sequence int32
}

func (p peeked) ReadMessageBegin(context.Context) (string, thrift.TMessageType, int32, error) {
	return p.method, thrift.CALL, p.sequence, nil
}

func (s *Server) serve(conn net.Conn, processor thrift.TProcessor) {
	defer conn.Close()
	ctx, in := context.Background(), thrift.NewTBinaryProtocolConf(thrift.NewStreamTransportR(conn), nil)
	for {
		method, _, sequence, err := in.ReadMessageBegin(ctx)
		if err != nil {
			return
		}
		reply := thrift.NewTMemoryBuffer()
		run := func() {
			s.locked(func() {
				_, _ = processor.Process(ctx, peeked{in, method, sequence}, thrift.NewTBinaryProtocolConf(reply, nil))
			})
		}
		var fault Fault
		s.locked(func() { fault = s.faults[method]; delete(s.faults, method) })
		if fault == nil {
			run()
		} else if !fault(run) {
			return
		}
		_, _ = conn.Write(reply.Bytes())
	}
}

func (s *Server) locked(f func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	f()
}

// Once sets a fault for the next call of a Thrift method.
func (s *Server) Once(method string, fault Fault) { s.locked(func() { s.faults[method] = fault }) }

// Put adds or replaces a table of the default catalog.
func (s *Server) Put(name string, sd *hms.StorageDescriptor, parameters map[string]string) {
	s.PutIn(defaultCatalog, name, sd, parameters)
}

// PutIn adds or replaces a table, and creates its catalog if need be.
func (s *Server) PutIn(catalog, name string, sd *hms.StorageDescriptor, parameters map[string]string) {
	s.locked(func() {
		if s.state.catalogs[catalog] == nil {
			s.state.catalogs[catalog] = map[string]*hms.Table{}
		}
		s.state.catalogs[catalog][name] = &hms.Table{CatName: &catalog, DbName: "db", TableName: name, Sd: sd, Parameters: parameters}
	})
}

// Parameters returns a copy of those of a table in the default catalog.
func (s *Server) Parameters(name string) map[string]string {
	return s.ParametersIn(defaultCatalog, name)
}

// ParametersIn returns a copy of a table's.
func (s *Server) ParametersIn(catalog, name string) (parameters map[string]string) {
	s.locked(func() { parameters = maps.Clone(s.state.catalogs[catalog][name].Parameters) })
	return parameters
}

// IgnoreCatalogs has every request answered from the default catalog.
func (s *Server) IgnoreCatalogs() { s.locked(func() { s.state.ignoresCatalogs = true }) }

// AddForbidden adds a database whose tables may not be listed.
func (s *Server) AddForbidden(database string) {
	s.locked(func() { s.state.forbidden = append(s.state.forbidden, database) })
}

// Locks counts those that are held or waited for.
func (s *Server) Locks() (n int) {
	s.locked(func() { n = len(s.state.queue) })
	return n
}

// ExpireLocks forgets all locks.
func (s *Server) ExpireLocks() { s.locked(func() { s.state.queue = nil }) }

type state struct {
	hms.ThriftHiveMetastore // the calls that are not needed
	catalogs                map[string]map[string]*hms.Table
	ignoresCatalogs         bool
	forbidden               []string
	queue                   []*hms.ShowLocksResponseElement
	lastLock                int64
	partitionKey            string
	partitions              map[string]time.Time // when each value was added
}

func (*state) SetUgi(context.Context, string, []string) ([]string, error) { return []string{}, nil }

const defaultCatalog = "hive"

// resolve takes a database's name, which may be @CATALOG#DATABASE, apart.
func (s *state) resolve(name string) (tables map[string]*hms.Table, database string) {
	catalog, database, qualified := strings.Cut(strings.TrimPrefix(name, "@"), "#")
	if !qualified {
		catalog, database = defaultCatalog, name
	}
	if s.ignoresCatalogs {
		catalog = defaultCatalog
	}
	return s.catalogs[catalog], database
}

func qualify(catalog *string, database string) string {
	if catalog == nil {
		return database
	}
	return "@" + *catalog + "#" + database
}

func (s *state) GetCatalog(_ context.Context, r *hms.GetCatalogRequest) (*hms.GetCatalogResponse, error) {
	if s.catalogs[r.Name] == nil {
		return nil, &hms.NoSuchObjectException{}
	}
	return &hms.GetCatalogResponse{Catalog: &hms.Catalog{Name: r.Name}}, nil
}

func (s *state) GetAllDatabases(context.Context) ([]string, error) {
	return append([]string{"db"}, s.forbidden...), nil
}

func (s *state) GetDatabases(ctx context.Context, _ string) ([]string, error) {
	return s.GetAllDatabases(ctx)
}

func (s *state) GetAllTables(_ context.Context, qualified string) ([]string, error) {
	tables, database := s.resolve(qualified)
	if slices.Contains(s.forbidden, database) {
		return nil, &hms.MetaException{Message: "Permission denied: user [maintd] does not have [USE] privilege on [" + database + "]"}
	}
	return slices.Collect(maps.Keys(tables)), nil
}

func (s *state) GetTable(_ context.Context, qualified, name string) (*hms.Table, error) {
	tables, database := s.resolve(qualified)
	if database != "db" || tables[name] == nil {
		return nil, &hms.NoSuchObjectException{}
	}
	return tables[name], nil
}

func (s *state) GetTableReq(ctx context.Context, r *hms.GetTableRequest) (*hms.GetTableResult_, error) {
	t, err := s.GetTable(ctx, qualify(r.CatName, r.DbName), r.TblName)
	return &hms.GetTableResult_{Table: t}, err
}

func (s *state) GetTableObjectsByName(_ context.Context, qualified string, names []string) (found []*hms.Table, _ error) {
	tables, _ := s.resolve(qualified)
	for _, name := range names {
		found = append(found, tables[name])
	}
	return found, nil
}

func (s *state) GetTableObjectsByNameReq(ctx context.Context, r *hms.GetTablesRequest) (*hms.GetTablesResult_, error) {
	tables, err := s.GetTableObjectsByName(ctx, qualify(r.CatName, r.DbName), r.TblNames)
	return &hms.GetTablesResult_{Tables: tables}, err
}

func (s *state) AlterTableWithEnvironmentContext(_ context.Context, qualified, name string, t *hms.Table, env *hms.EnvironmentContext) error {
	tables, _ := s.resolve(qualified)
	if tables[name].Parameters[env.Properties["expected_parameter_key"]] != env.Properties["expected_parameter_value"] {
		return &hms.MetaException{Message: "The table has been modified."}
	}
	tables[name] = t
	return nil
}

func (s *state) Lock(ctx context.Context, r *hms.LockRequest) (*hms.LockResponse, error) {
	s.lastLock++
	s.queue = append(s.queue, &hms.ShowLocksResponseElement{Lockid: s.lastLock, AgentInfo: &r.AgentInfo})
	return s.CheckLock(ctx, &hms.CheckLockRequest{Lockid: s.lastLock})
}

func (s *state) CheckLock(_ context.Context, r *hms.CheckLockRequest) (*hms.LockResponse, error) {
	switch slices.IndexFunc(s.queue, func(l *hms.ShowLocksResponseElement) bool { return l.Lockid == r.Lockid }) {
	case -1:
		return nil, &hms.NoSuchLockException{}
	case 0:
		return &hms.LockResponse{Lockid: r.Lockid, State: hms.LockState_ACQUIRED}, nil
	default:
		return &hms.LockResponse{Lockid: r.Lockid, State: hms.LockState_WAITING}, nil
	}
}

func (s *state) Heartbeat(ctx context.Context, r *hms.HeartbeatRequest) error {
	_, err := s.CheckLock(ctx, &hms.CheckLockRequest{Lockid: r.GetLockid()})
	return err
}

func (s *state) Unlock(_ context.Context, r *hms.UnlockRequest) error {
	s.queue = slices.DeleteFunc(s.queue, func(l *hms.ShowLocksResponseElement) bool { return l.Lockid == r.Lockid })
	return nil
}

func (s *state) ShowLocks(context.Context, *hms.ShowLocksRequest) (*hms.ShowLocksResponse, error) {
	return &hms.ShowLocksResponse{Locks: s.queue}, nil
}
