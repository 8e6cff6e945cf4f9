package hive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	hms "github.com/beltran/gohive/hive_metastore"
	"github.com/google/uuid"

	"maintd/host/internal/base/retry"
	"maintd/host/internal/format/client/tablelock"
)

// heartbeatInterval is a tenth of hive.txn.timeout's default.
const heartbeatInterval = 30 * time.Second

type lock struct {
	client        *Client
	id            int64
	stopHeartbeat func()
}

// Lock takes the exclusive locks of some tables of a database, all at once, and
// keeps them alive until they are released.
func (c *Client) Lock(ctx context.Context, timeout time.Duration, database string, tables ...string) (tablelock.Held, error) {
	// A request that is cut short could leave a lock whose id we never learn.
	detached := context.WithoutCancel(ctx)
	name := database + "." + strings.Join(tables, ", ")
	var held *lock
	err := tablelock.Wait(ctx, c.log, name, timeout, func() (granted bool, err error) {
		var response *hms.LockResponse
		if held == nil {
			response, err = c.requestLock(detached, database, tables)
			if err == nil {
				held = &lock{client: c, id: response.Lockid, stopHeartbeat: func() {}}
			}
		} else {
			err = c.sendWithRetry(ctx, func(s *service) (err error) {
				response, err = s.CheckLock(ctx, &hms.CheckLockRequest{Lockid: held.id})
				return err
			})
		}
		if err == nil && response.State != hms.LockState_ACQUIRED && response.State != hms.LockState_WAITING {
			err = fmt.Errorf("the Hive Metastore answered %v", response.State)
		}
		if err != nil {
			return false, fmt.Errorf("locking %s: %w", name, err)
		}
		return response.State == hms.LockState_ACQUIRED, nil
	})
	if err != nil {
		if held != nil { // a request that waits blocks those behind it
			tablelock.Release(ctx, c.log, held)
		}
		return nil, err
	}
	held.startHeartbeat(detached)
	return held, nil
}

func (c *Client) requestLock(ctx context.Context, database string, tables []string) (response *hms.LockResponse, err error) {
	host, _ := os.Hostname()
	request := &hms.LockRequest{User: c.user, Hostname: cmp.Or(host, "unknown"), AgentInfo: "maintd-" + uuid.NewString()}
	for _, table := range tables {
		component := hms.NewLockComponent()
		component.Type = hms.LockType_EXCLUSIVE
		component.Level = hms.LockLevel_TABLE
		component.Dbname = database
		component.Tablename = &table
		request.Component = append(request.Component, component)
	}
	err = c.sendOnce(ctx, func(s *service) (err error) {
		response, err = s.Lock(ctx, request)
		return err
	})
	if err == nil || errors.Is(err, ErrUnreachable) {
		return response, err
	}
	// Only the reply may have been lost.
	var shown *hms.ShowLocksResponse
	if c.sendWithRetry(ctx, func(s *service) (err error) {
		shown, err = s.ShowLocks(ctx, &hms.ShowLocksRequest{Dbname: &database, Tablename: &tables[0]})
		return err
	}) == nil {
		for _, found := range shown.Locks {
			if found.GetAgentInfo() == request.AgentInfo {
				return &hms.LockResponse{Lockid: found.Lockid, State: hms.LockState_WAITING}, nil
			}
		}
	}
	return nil, err
}

func (l *lock) startHeartbeat(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var beating sync.WaitGroup
	l.stopHeartbeat = func() { cancel(); beating.Wait() }
	beating.Go(func() {
		for retry.Sleep(ctx, l.client.heartbeat) == nil {
			_ = l.sendHeartbeat(ctx) // Check reports it if that loses the lock
		}
	})
}

func (l *lock) sendHeartbeat(ctx context.Context) error {
	return l.client.sendWithRetry(ctx, func(s *service) error { return s.Heartbeat(ctx, &hms.HeartbeatRequest{Lockid: &l.id}) })
}

func (l *lock) Check(ctx context.Context) error {
	err := l.sendHeartbeat(context.WithoutCancel(ctx))
	if isNoSuchLock(err) {
		return fmt.Errorf("%w: %w", tablelock.ErrLost, err)
	}
	return err
}

func (l *lock) Release(ctx context.Context) error {
	l.stopHeartbeat()
	ctx = context.WithoutCancel(ctx)
	err := l.client.sendWithRetry(ctx, func(s *service) error { return s.Unlock(ctx, &hms.UnlockRequest{Lockid: l.id}) })
	if isNoSuchLock(err) {
		return nil
	}
	return err
}

func isNoSuchLock(err error) bool {
	_, ok := errors.AsType[*hms.NoSuchLockException](err)
	return ok
}
