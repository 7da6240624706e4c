package providerhost

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os/exec"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
)

// These limits are the same as the engines' own.
const (
	startLimit = time.Minute
	endLimit   = 2 * time.Second
)

// flowWindow is how much a peer may send ahead. Unless that is fixed, gRPC measures the connection with a ping after each
// message, which wakes both processes once more. It is the most that gRPC would choose.
const flowWindow = 16 << 20

// process is a running provider.
type process struct {
	address string
	cmd     *exec.Cmd
	stderr  stderrExcerpt
	ended   chan struct{}

	sandboxed bool
	changing  sync.RWMutex // each change holds it for reading, until its result is in the journal

	ready    chan struct{} // closed once the fields below are set
	protocol int
	conn     *grpc.ClientConn
}

// launch starts a provider as the engine would, and connects to it.
func (h *Host) launch(ctx context.Context, provider Provider) (*process, error) {
	p := &process{address: provider.Address, cmd: exec.Command(provider.Program), ended: make(chan struct{}), ready: make(chan struct{})}
	handshake := make(chan string, 1)
	err := h.spawn(p, handshake)
	if err == nil {
		select {
		case line := <-handshake:
			err = p.connect(line)
		case <-ctx.Done():
			err = ctx.Err()
		case <-time.After(startLimit):
			err = errors.New("it did not respond within a minute")
		}
		if err != nil {
			p.kill()
		}
	}
	if err != nil {
		return nil, h.recordTrouble("starting provider %s: %w\n%s", provider.Address, err, p.stderr.String())
	}
	return p, nil
}

func (h *Host) spawn(p *process, handshake chan<- string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return errors.New("the engine has ended")
	}
	stdout, written := io.Pipe()
	p.cmd.Dir, p.cmd.SysProcAttr, p.cmd.Stdout, p.cmd.Stderr = h.dir, hosted(), written, &p.stderr
	p.cmd.Env = append(slices.Concat(logsOff(p.address), h.env), magicCookie, "PLUGIN_PROTOCOL_VERSIONS=5,6",
		"PLUGIN_MIN_PORT=10000", "PLUGIN_MAX_PORT=25000", "PLUGIN_UNIX_SOCKET_DIR="+h.sockets)
	h.sandbox.Apply(p.cmd)
	p.sandboxed = h.sandbox != nil
	p.cmd.WaitDelay = endLimit / 2 // a child of the provider may hold its output open
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // the parent-death signal follows the thread that started the process
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		started <- err
		if err == nil {
			_ = p.cmd.Wait() // a crash shows in the calls that it breaks
		}
		_ = written.Close()
		close(p.ended)
	}()
	if err := <-started; err != nil {
		return err
	}
	go func() {
		line, _ := bufio.NewReader(stdout).ReadString('\n')
		handshake <- line
		_, _ = io.Copy(io.Discard, stdout)
	}()
	h.processes = append(h.processes, p)
	return nil
}

// logsOff turns off a provider's logs, which nobody reads and which are otherwise written at every level.
// The same variables in the unit's environment come later, and so win.
func logsOff(address string) []string {
	name := strings.ToUpper(strings.ReplaceAll(path.Base(address), "-", "_"))
	return []string{"TF_LOG_SDK=off", "TF_LOG_PROVIDER_" + name + "=off"}
}

// connect connects to the socket in a provider's handshake line, such as "1|6|unix|/tmp/plugin1|grpc|".
func (p *process) connect(handshake string) (err error) {
	parts := strings.Split(strings.TrimSpace(handshake), "|")
	if len(parts) < 5 || parts[0] != "1" || parts[2] != "unix" || parts[4] != "grpc" {
		return errors.New("it did not start as a gRPC plugin on a Unix socket")
	}
	p.protocol, _ = strconv.Atoi(parts[1])
	if _, known := protocols[p.protocol]; !known {
		return fmt.Errorf("it uses plugin protocol %q, which Terrace does not support", parts[1])
	}
	p.conn, err = grpc.NewClient("passthrough:///provider",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return p.dial(ctx, parts[3])
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithIdleTimeout(0), grpc.WithDisableRetry(),
		grpc.WithStaticStreamWindowSize(flowWindow), grpc.WithStaticConnWindowSize(flowWindow),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(rawCodec{}), grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return err
	}
	close(p.ready)
	// What a provider prints arrives on this stream, and it blocks once nobody reads.
	go func() {
		printed, err := p.open(context.Background(), stdioCall, nil)
		for err == nil {
			err = printed.RecvMsg(new([]byte))
		}
	}()
	return nil
}

// dial connects to a provider's socket. For a sandboxed provider, it checks that the provider's own process is the one
// listening.
func (p *process) dial(ctx context.Context, socket string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil || !p.sandboxed {
		return conn, err
	}
	if pid, err := peerID(conn); err != nil || pid != int64(p.cmd.Process.Pid) {
		return nil, errors.Join(errors.New("the socket is not the provider's own"), err, conn.Close())
	}
	return conn, nil
}

func (p *process) open(ctx context.Context, method string, request []byte) (grpc.ClientStream, error) {
	stream, err := p.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, method)
	if err != nil {
		return nil, err
	}
	if err := stream.SendMsg(&request); err != nil && !errors.Is(err, io.EOF) { // the reason for EOF comes with the reply
		return nil, err
	}
	return stream, stream.CloseSend()
}

func (p *process) call(ctx context.Context, method string, request []byte) (reply []byte, err error) {
	err = p.conn.Invoke(ctx, method, &request, &reply)
	return reply, p.withCrashOutput(err)
}

// withCrashOutput adds a crashed provider's last output to the error of a call. It uses the code Unknown, since the
// engine shows an error's text only for that code.
func (p *process) withCrashOutput(err error) error {
	if status.Code(err) != codes.Unavailable {
		return err
	}
	select {
	case <-p.ended:
		return status.Errorf(codes.Unknown, "provider %s crashed (%s)\n\n%s", p.address, p.cmd.ProcessState, p.stderr.String())
	case <-time.After(endLimit):
		return err
	}
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// shutDown lets the provider clean up, and kills it if it lingers.
func (p *process) shutDown() {
	select {
	case <-p.ready:
		ctx, cancel := context.WithTimeout(context.Background(), endLimit)
		defer cancel()
		_ = p.conn.Invoke(ctx, shutdownCall, new([]byte), new([]byte)) // it may end before it replies
		_ = p.conn.Close()
		select {
		case <-p.ended:
			return
		case <-ctx.Done():
		}
	default:
	}
	p.kill()
}

func (p *process) kill() {
	if !p.hasEnded() {
		killGroup(p.cmd.Process)
	}
	<-p.ended
}

// stderrExcerpt keeps the start of a provider's panic. If there is none, it keeps the last lines of standard error that
// are not log entries.
type stderrExcerpt struct {
	mu       sync.Mutex
	line     []byte
	text     []byte
	panicked bool
}

const maxExcerpt = 8 << 10

func (w *stderrExcerpt) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for piece := range bytes.Lines(data) {
		if len(w.line) <= maxExcerpt {
			w.line = append(w.line, piece...)
		}
		if bytes.HasSuffix(piece, []byte("\n")) {
			w.keep(w.line)
			w.line = w.line[:0]
		}
	}
	return len(data), nil
}

// keep takes whole lines only, since a secret that is cut short can no longer be found and hidden.
func (w *stderrExcerpt) keep(line []byte) {
	if !w.panicked && (bytes.HasPrefix(line, []byte("panic: ")) || bytes.HasPrefix(line, []byte("fatal error: "))) {
		w.panicked, w.text = true, nil
	}
	isLog := bytes.HasPrefix(line, []byte("{")) || bytes.Contains(line, []byte("[TRACE]")) || bytes.Contains(line, []byte("[DEBUG]"))
	if len(line) > maxExcerpt || w.panicked && len(w.text) > maxExcerpt || !w.panicked && isLog {
		return
	}
	w.text = append(w.text, line...)
	for !w.panicked && len(w.text) > maxExcerpt {
		_, w.text, _ = bytes.Cut(w.text, []byte("\n"))
	}
}

func (w *stderrExcerpt) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(string(w.text), "?"))
}
