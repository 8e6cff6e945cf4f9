package sandbox

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"maintd/host/internal/base/text"
)

// process is the parent's handle on one child.
type process struct {
	cmd     *exec.Cmd
	client  *plugin.Client
	conn    *grpc.ClientConn
	stderr  head
	stopped chan struct{}
}

func startProcess() (*process, error) {
	if IsChild() {
		return nil, errors.New("this program was started as a sandbox but did not call sandbox.Serve")
	}
	self, err := selfPath()
	if err != nil {
		return nil, err
	}
	p := &process{cmd: &exec.Cmd{
		Path: self,
		Args: []string{"maintd-sandbox"},
		Env: []string{
			// In a cgo build, each thread's arena would reserve 64 MiB of the child's limit.
			"MALLOC_ARENA_MAX=1",
			// A running guest holds a thread, and another must carry its output.
			fmt.Sprintf("GOMAXPROCS=%d", min(max(runtime.GOMAXPROCS(0), 2), 4)),
		},
		SysProcAttr: childAttributes(),
	}}
	return p, p.start(plugin.ClientConfig{HandshakeConfig: handshake, Stderr: &p.stderr})
}

// start runs the command and connects to it. After an error it is stopped.
func (p *process) start(config plugin.ClientConfig) error {
	socketDir, err := makeSocketDir()
	if err != nil {
		return err
	}
	// Once connected we need no name for the socket, so a crash leaves nothing behind.
	defer func() { _ = os.RemoveAll(socketDir) }()

	p.cmd.Env = append(p.cmd.Env, plugin.EnvUnixSocketDir+"="+socketDir)
	config.Cmd, config.Plugins = p.cmd, plugin.PluginSet{serviceName: &service{}}
	config.SkipHostEnv = true // it holds the storage credentials
	config.AllowedProtocols = []plugin.Protocol{plugin.ProtocolGRPC}
	config.GRPCDialOptions = []grpc.DialOption{grpc.WithIdleTimeout(0)}
	config.Logger = hclog.NewNullLogger()
	p.client, p.stopped = plugin.NewClient(&config), make(chan struct{})
	connected := make(chan error)
	go func() {
		// Linux signals the child when the thread that started it ends, so that thread must last.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		connected <- p.connect()
		<-p.stopped
	}()
	if err := <-connected; err != nil {
		p.stop()
		// go-plugin goes on for many lines of guesses.
		cause, _, _ := strings.Cut(err.Error(), "\n")
		return fmt.Errorf("%s%s", text.Printable(clip(cause)), excerpt(p.stderr.String()))
	}
	return nil
}

func makeSocketDir() (string, error) {
	const longestBase = 60 // a socket's whole path may have about 100 bytes
	base := os.TempDir()
	if len(base) > longestBase {
		base = "/tmp"
	}
	return os.MkdirTemp(base, "maintd-")
}

func (p *process) connect() error {
	client, err := p.client.Client()
	if err != nil {
		return err
	}
	// A native plugin need not serve gRPC's health check: any answer shows that it is there.
	if err := client.Ping(); err != nil && status.Code(err) != codes.Unimplemented {
		return err
	}
	conn, err := client.Dispense(serviceName)
	p.conn, _ = conn.(*grpc.ClientConn)
	return err
}

// stop kills the child and waits for it. The signal comes first, because
// go-plugin's own shutdown waits for ever on a frozen child.
func (p *process) stop() {
	if p.cmd.Process != nil {
		if p.cmd.SysProcAttr.Setpgid && !p.client.Exited() {
			_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
		}
		_ = p.cmd.Process.Kill()
	}
	p.client.Kill()
	close(p.stopped)
}

// exchange sends one request. After an error the process is of no more use.
func (p *process) exchange(ctx context.Context, req request, stdin []byte, printed io.Writer) (*result, error) {
	var sending sync.WaitGroup
	defer sending.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := p.conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/"+serviceName+"/"+streamName)
	if err != nil {
		return nil, err
	}
	pipe := newPipe(stream)
	sending.Go(func() {
		// A guest need not read its input, and any other failure shows on the receiving side.
		if gob.NewEncoder(pipe).Encode(req) == nil {
			_, _ = pipe.Write(stdin)
		}
		_ = stream.CloseSend()
	})
	events := gob.NewDecoder(pipe)
	for {
		var e event
		if err := events.Decode(&e); err != nil {
			return nil, err
		}
		if e.Result != nil {
			return e.Result, nil
		}
		_, _ = printed.Write(e.Printed)
	}
}

// head keeps the start of what is written to it.
type head struct {
	mu   sync.Mutex
	text strings.Builder
}

func (h *head) Write(data []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.text.Write(data[:min(len(data), 2*maxPrinted-h.text.Len())])
	return len(data), nil
}

func (h *head) String() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.text.String()
}

func (h *head) reset() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.text.Reset()
}
