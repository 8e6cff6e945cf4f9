package config

import (
	"regexp"
	"time"
)

// Cluster is the [cluster] section: a Temporal server, through which workers get the daemon's jobs.
type Cluster struct {
	Address, Namespace, TaskQueue string
	APIKey                        string
	TLS                           bool
	TLSCA, TLSCert, TLSKey        string
	// HeartbeatTimeout is how long a worker may be silent before another takes over.
	HeartbeatTimeout time.Duration
	MaxJobs          int
}

const maxClusterJobs = 10_000

// hostAndPort leaves no room for a credential, since messages show the address. gRPC also
// takes a resolver in front.
var hostAndPort = regexp.MustCompile(`^(\w+:///)?([\w.-]*|\[[\w:.%]+\]):\d{1,5}$`)

func readCluster(s *section) *Cluster {
	if s.values == nil {
		return nil
	}
	c := &Cluster{Namespace: "default", TaskQueue: "maintd", HeartbeatTimeout: time.Minute, MaxJobs: 16}
	s.text("address", &c.Address)
	if !hostAndPort.MatchString(c.Address) {
		s.problem("address", "must be Temporal's HOST:PORT, as in 127.0.0.1:7233; a key goes in api_key")
	}
	s.text("namespace", &c.Namespace)
	s.text("task_queue", &c.TaskQueue)
	if !isName(c.TaskQueue) {
		s.problem("task_queue", "a name has up to 128 letters, digits, _ and -")
	}
	s.text("api_key", &c.APIKey)
	s.file("tls_ca", &c.TLSCA)
	readKeyPair(s, &c.TLSCert, &c.TLSKey)
	needsTLS := c.APIKey != "" || c.TLSCA != "" || c.TLSCert != ""
	c.TLS = needsTLS
	s.boolean("tls", &c.TLS)
	if needsTLS && !c.TLS {
		s.problem("tls", "cannot be false beside api_key, tls_ca or tls_cert")
	}
	s.duration("heartbeat_timeout", &c.HeartbeatTimeout)
	if c.HeartbeatTimeout < 2*time.Second {
		s.problem("heartbeat_timeout", "must be at least 2s")
	}
	s.count("max_jobs", &c.MaxJobs, maxClusterJobs)
	s.done()
	return c
}
