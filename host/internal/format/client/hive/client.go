// Package hive is a client of the Hive Metastore's Thrift service, for the
// catalogs of both formats.
package hive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"os/user"
	"strings"
	"sync"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	hms "github.com/beltran/gohive/hive_metastore"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/stall"
	"maintd/host/internal/base/text"
)

const (
	timeoutProperty = "hive.metastore.client.socket.timeout"
	defaultTimeout  = time.Minute
	connectTimeout  = 10 * time.Second
	maxReplyBytes   = 256 << 20
	maxIdleConns    = 4
	maxIdleTime     = 30 * time.Second
)

// ErrUnreachable means that a request was never sent.
var ErrUnreachable = errors.New("cannot reach the Hive Metastore")

// Client is safe for concurrent use.
type Client struct {
	addresses []string
	catalog   string // empty for the server's default
	user      string
	timeout   time.Duration
	heartbeat time.Duration
	log       *slog.Logger

	mutex     sync.Mutex
	preferred int // the address that answered last
	idle      []*connection
}

type connection struct {
	socket   net.Conn
	service  *service
	address  string
	lastUsed time.Time
}

// New checks the settings without connecting. The URIs are separated by commas.
func New(uris string, properties map[string]string, log *slog.Logger) (*Client, error) {
	property := func(key string) string {
		newer := strings.TrimPrefix(key, "hive.") // its name since Hive 3
		return cmp.Or(properties[newer], properties["hadoop."+newer], properties[key], properties["hadoop."+key])
	}
	c := &Client{user: userName(), timeout: defaultTimeout, heartbeat: heartbeatInterval, log: log}
	c.catalog = strings.ToLower(strings.TrimSpace(property(catalogProperty)))
	if value := property(timeoutProperty); value != "" {
		if strings.Trim(value, "0123456789") == "" {
			value += "s"
		}
		var err error
		c.timeout, err = text.ParseDuration(value)
		if err != nil || c.timeout <= 0 {
			return nil, fault.Usagef("%s is %q; give a duration such as 60s", timeoutProperty, value)
		}
	}
	for uri := range strings.SplitSeq(uris, ",") {
		u, err := url.Parse(strings.TrimSpace(uri))
		if err != nil || u.Scheme != "thrift" || u.Hostname() == "" || u.User != nil {
			return nil, fault.Usagef("a hive catalog needs a uri such as thrift://host:9083, or several separated by commas")
		}
		c.addresses = append(c.addresses, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "9083")))
	}
	return c, nil
}

// userName is whom a Hadoop client without Kerberos acts as.
func userName() string {
	if name := os.Getenv("HADOOP_USER_NAME"); name != "" {
		return name
	}
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return "maintd"
}

// Close closes the connections that are not in use.
func (c *Client) Close() error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	var errs []error
	for _, conn := range c.idle {
		errs = append(errs, conn.socket.Close())
	}
	c.idle = nil
	return errors.Join(errs...)
}

// sendOnce sends a request at most once.
func (c *Client) sendOnce(ctx context.Context, request func(*service) error) error {
	return stall.Do(ctx, "a request to the Hive Metastore", func(ctx context.Context) error {
		err := c.send(ctx, request)
		if err != nil && !Answered(err) && ctx.Err() == nil {
			return stall.Unavailable(err)
		}
		return err
	})
}

func (c *Client) send(ctx context.Context, request func(*service) error) error {
	conn, err := c.connection(ctx)
	if err != nil {
		return err
	}
	usable, err := c.exchange(ctx, conn, request)
	conn.lastUsed = time.Now()
	c.mutex.Lock()
	keep := usable && len(c.idle) < maxIdleConns
	if keep {
		c.idle = append(c.idle, conn)
	}
	c.mutex.Unlock()
	if !keep {
		_ = conn.socket.Close()
	}
	if !usable {
		_ = c.Close() // the others lead to the same server
	}
	if err != nil {
		return fmt.Errorf("the Hive Metastore at %s: %w", conn.address, err)
	}
	return nil
}

// sendWithRetry sends a request a second time if its connection broke, and again for as
// long as the job waits for an outage.
func (c *Client) sendWithRetry(ctx context.Context, request func(*service) error) error {
	return stall.Retry(ctx, func() error {
		err := c.sendOnce(ctx, request)
		if stall.IsOutage(err) && !errors.Is(err, ErrUnreachable) {
			return c.sendOnce(ctx, request)
		}
		return err
	})
}

// Answered reports whether an error is the server's reply, so that it has finished with the request.
func Answered(err error) bool {
	e, ok := errors.AsType[thrift.TException](err)
	return ok && (e.TExceptionType() == thrift.TExceptionTypeCompiled || e.TExceptionType() == thrift.TExceptionTypeApplication)
}

// exchange also reports whether the connection can carry another request.
func (c *Client) exchange(ctx context.Context, conn *connection, request func(*service) error) (bool, error) {
	if err := conn.socket.SetDeadline(time.Now().Add(c.timeout)); err != nil {
		return false, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.socket.Close() })
	err := request(conn.service)
	open := stop()
	if !open && err != nil {
		return false, context.Cause(ctx)
	}
	return open && (err == nil || Answered(err)), err
}

func (c *Client) connection(ctx context.Context) (*connection, error) {
	c.mutex.Lock()
	for len(c.idle) > 0 {
		conn := c.idle[len(c.idle)-1]
		c.idle = c.idle[:len(c.idle)-1]
		if time.Since(conn.lastUsed) < maxIdleTime {
			c.mutex.Unlock()
			return conn, nil
		}
		_ = conn.socket.Close()
	}
	first := c.preferred
	c.mutex.Unlock()

	var errs []error
	for i := range c.addresses {
		index := (first + i) % len(c.addresses)
		conn, err := c.dial(ctx, c.addresses[index])
		if err == nil {
			c.mutex.Lock()
			defer c.mutex.Unlock()
			c.preferred = index
			return conn, nil
		}
		errs = append(errs, err)
	}
	return nil, fmt.Errorf("%w: %w", ErrUnreachable, errors.Join(errs...))
}

func (c *Client) dial(ctx context.Context, address string) (*connection, error) {
	socket, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	config := &thrift.TConfiguration{MaxMessageSize: maxReplyBytes, TBinaryStrictRead: new(true)}
	protocol := thrift.NewTBinaryProtocolConf(thrift.NewStreamTransportRW(socket), config)
	calls := hms.NewThriftHiveMetastoreClient(thrift.NewTStandardClient(protocol, protocol))
	conn := &connection{socket: socket, address: address, service: &service{ThriftHiveMetastoreClient: calls}}
	// As in Java, a server may decline to act as the user. Any answer shows that it speaks our protocol.
	usable, err := c.exchange(ctx, conn, func(s *service) error {
		_, err := s.SetUgi(ctx, c.user, []string{})
		return err
	})
	if !usable {
		_ = socket.Close()
		return nil, fmt.Errorf("%s did not answer in plain Thrift; Kerberos (SASL) and TLS are not supported: %w",
			address, cmp.Or(err, ctx.Err()))
	}
	if c.catalog == "" {
		return conn, nil
	}
	// Each connection asks, since the addresses may lead to different versions of Hive.
	if _, err := c.exchange(ctx, conn, func(s *service) error { return s.chooseCatalog(ctx, c.catalog) }); err != nil {
		_ = socket.Close()
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	return conn, nil
}
