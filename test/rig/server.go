package rig

import (
	"bytes"
	"cmp"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/terrace/terrace/internal/testenv"
)

// AdminToken is the first administrator's, on every server started here.
const AdminToken = "the-first-administrators-token-0123456789"

// Options say how to start a server.
type Options struct {
	Store string // a folder or a URL; by default a new folder
	Args  []string
	Env   []string
	// TLS serves https, as the stock CLIs need. The server and its commands trust the certificate through SSL_CERT_FILE.
	TLS bool
}

// Server is one terrace server process, with a client that is its administrator.
type Server struct {
	*Client
	Store string
	Dir   string // its working folder, which holds its cache, its data and its log

	t        testing.TB
	env      []string
	args     []string
	certFile string
	process  *exec.Cmd
	ended    chan struct{}
}

// NewServer starts a server on a free loopback port, in the sandbox. It is stopped when the test ends.
func NewServer(t testing.TB, o Options) *Server {
	t.Helper()
	testenv.Tool(t, "tofu")
	address, dir := testenv.Loopback(testenv.Port(t)), t.TempDir()
	s := &Server{Client: &Client{T: t, URL: "http://" + address, Token: AdminToken}, Store: cmp.Or(o.Store, filepath.Join(dir, "store")), Dir: dir, t: t}
	s.args = append([]string{"server", "--listen", address, "--store", s.Store, "--poll", "500ms", "--log-format", "text"}, o.Args...)
	s.env = slices.Concat(testenv.Env(t), []string{
		"TERRACE_ADMIN_TOKEN=" + AdminToken, "TERRACE_CACHE=" + filepath.Join(dir, "cache"), "TERRACE_DATA=" + filepath.Join(dir, "data"),
	}, o.Env)
	if o.TLS {
		certFile, keyFile := writePair(t, t.TempDir())
		s.URL, s.certFile = "https://"+address, certFile
		s.args = append(s.args, "--tls-cert", certFile, "--tls-key", keyFile)
		s.env = append(s.env, "SSL_CERT_FILE="+certFile)
	}
	t.Cleanup(func() {
		s.Stop()
		log := s.Log()
		if _, race, found := strings.Cut(log, "WARNING: DATA RACE"); found {
			t.Errorf("the race detector says:%s", race[:min(len(race), 12_000)])
		}
		if t.Failed() {
			t.Logf("the log of %s ends:\n%s", s.URL, log[max(0, len(log)-6000):])
		}
	})
	s.Start()
	return s
}

// Start starts a stopped server as it was, and waits until it answers.
func (s *Server) Start() {
	s.t.Helper()
	log, err := os.OpenFile(filepath.Join(s.Dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	Must(s.t, err)
	defer func() { _ = log.Close() }()
	process, ended := exec.Command(Binary(s.t), s.args...), make(chan struct{})
	process.Dir, process.Env, process.Stdout, process.Stderr = s.Dir, s.env, log, log
	Must(s.t, process.Start())
	s.process, s.ended = process, ended
	go func() { _ = process.Wait(); close(ended) }()
	Await(s.t, "the server to answer", func() bool {
		select {
		case <-ended:
			s.t.Fatalf("the server ended:\n%s", s.Log())
		default:
		}
		answer, err := patient.Get(s.URL + "/healthz")
		return err == nil && answer.Body.Close() == nil && answer.StatusCode == http.StatusOK
	})
}

// Signal sends the server a signal, and does not wait.
func (s *Server) Signal(sig os.Signal) {
	if s.process != nil {
		_ = s.process.Process.Signal(sig) // it may have ended
	}
}

// Stop asks the server to stop as a service manager would, and waits.
func (s *Server) Stop() {
	s.Signal(syscall.SIGTERM)
	s.Wait()
}

// Kill ends the server at once, and leaves its keepers to themselves.
func (s *Server) Kill() {
	s.Signal(os.Kill)
	s.Wait()
}

// Wait waits for the server to end.
func (s *Server) Wait() {
	if s.process == nil {
		return
	}
	select {
	case <-s.ended:
	case <-time.After(patience):
		before := len(s.Log())
		s.Signal(syscall.SIGQUIT) // it prints where each goroutine stands
		defer time.AfterFunc(10*time.Second, func() { s.Signal(os.Kill) }).Stop()
		<-s.ended
		s.t.Errorf("the server did not stop:\n%s", s.Log()[before:])
	}
}

// Log returns all that the server has printed.
func (s *Server) Log() string {
	text, _ := os.ReadFile(filepath.Join(s.Dir, "log"))
	return string(text)
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Terrace runs a command in a folder, with the server's environment and some more.
func (s *Server) Terrace(dir, stdin string, env []string, args ...string) Result {
	s.t.Helper()
	var stdout, stderr bytes.Buffer
	c := exec.Command(Binary(s.t), args...)
	c.Dir, c.Env, c.Stdin, c.Stdout, c.Stderr = dir, slices.Concat(s.env, env), bytes.NewBufferString(stdin), &stdout, &stderr
	if err := c.Run(); c.ProcessState == nil {
		s.t.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), c.ProcessState.ExitCode()}
}

// patience only ends a test that would otherwise hang.
const patience = 4 * time.Minute

// Await waits until something is so.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(150 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// PID is that of the server's process.
func (s *Server) PID() int { return s.process.Process.Pid }
