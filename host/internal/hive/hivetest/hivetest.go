// Package hivetest is a small Hive Metastore for tests of faults that a real one cannot be made to show.
package hivetest

import (
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
	hms "github.com/beltran/gohive/hive_metastore"
)

// Server keeps tables of the database "db", and one queue for all locks.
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
	s := &Server{URI: "thrift://" + listener.Addr().String(), state: state{tables: map[string]*hms.Table{}}, faults: map[string]Fault{}}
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

// Put adds or replaces a table.
func (s *Server) Put(name string, sd *hms.StorageDescriptor, parameters map[string]string) {
	s.locked(func() {
		s.state.tables[name] = &hms.Table{DbName: "db", TableName: name, Sd: sd, Parameters: parameters}
	})
}

// Parameters returns a copy of a table's.
func (s *Server) Parameters(name string) (parameters map[string]string) {
	s.locked(func() { parameters = maps.Clone(s.state.tables[name].Parameters) })
	return parameters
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
	tables                  map[string]*hms.Table
	queue                   []*hms.ShowLocksResponseElement
	lastLock                int64
}

func (*state) SetUgi(context.Context, string, []string) ([]string, error) { return []string{}, nil }

func (*state) GetAllDatabases(context.Context) ([]string, error) { return []string{"db"}, nil }

func (s *state) GetAllTables(context.Context, string) ([]string, error) {
	return slices.Collect(maps.Keys(s.tables)), nil
}

func (s *state) GetTable(_ context.Context, database, name string) (*hms.Table, error) {
	if database != "db" || s.tables[name] == nil {
		return nil, &hms.NoSuchObjectException{}
	}
	return s.tables[name], nil
}

func (s *state) GetTableReq(ctx context.Context, r *hms.GetTableRequest) (*hms.GetTableResult_, error) {
	t, err := s.GetTable(ctx, r.DbName, r.TblName)
	return &hms.GetTableResult_{Table: t}, err
}

func (s *state) GetTableObjectsByName(_ context.Context, _ string, names []string) (tables []*hms.Table, _ error) {
	for _, name := range names {
		tables = append(tables, s.tables[name])
	}
	return tables, nil
}

func (s *state) GetTableObjectsByNameReq(ctx context.Context, r *hms.GetTablesRequest) (*hms.GetTablesResult_, error) {
	tables, err := s.GetTableObjectsByName(ctx, r.DbName, r.TblNames)
	return &hms.GetTablesResult_{Tables: tables}, err
}

func (s *state) AlterTableWithEnvironmentContext(_ context.Context, _, name string, t *hms.Table, env *hms.EnvironmentContext) error {
	if s.tables[name].Parameters[env.Properties["expected_parameter_key"]] != env.Properties["expected_parameter_value"] {
		return &hms.MetaException{Message: "The table has been modified."}
	}
	s.tables[name] = t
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
