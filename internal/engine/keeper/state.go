package keeper

import (
	"crypto/rand"
	"crypto/subtle"
	"io"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"filippo.io/age"
)

// stateServer is the engine's http backend for one unit. It needs no lock: the step holds the unit's.
type stateServer struct {
	endpoint Endpoint
	server   *http.Server
	readOnly bool

	mu      sync.Mutex
	stopped bool
	state   []byte
	spool   *spoolWriter
	// These last for one command.
	planned string // a second password
	onRead  func() error
}

func serveState(c Config) (*stateServer, error) {
	recipient, err := age.ParseX25519Recipient(c.Recipient)
	if err != nil {
		return nil, err
	}
	listener, err := listen()
	if err != nil {
		return nil, err
	}
	s := &stateServer{
		endpoint: Endpoint{URL: "http://" + listener.Addr().String() + "/state", Password: rand.Text()},
		readOnly: c.ReadOnly, state: c.State, spool: &spoolWriter{dir: c.Spool, recipient: recipient},
	}
	s.spool.reserve(len(c.State))
	s.server = s.serve(listener)
	return s, nil
}

// listen prefers a port above those that Linux gives to outgoing connections, since an apply may need it again.
func listen() (net.Listener, error) {
	const first, count = 61000, 4536
	for range 8 {
		listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(first+mathrand.IntN(count)))
		if err == nil {
			return listener, nil
		}
	}
	return net.Listen("tcp", "127.0.0.1:0")
}

func (s *stateServer) serve(listener net.Listener) *http.Server {
	server := &http.Server{Handler: s, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // it serves until it is closed
	return server
}

func (s *stateServer) stop() {
	_ = s.server.Close()
	s.mu.Lock() // a version that is being written is finished first
	defer s.mu.Unlock()
	s.state, s.stopped = nil, true
}

// expect sets the second password and the onRead hook for the next command.
func (s *stateServer) expect(password string, onRead func() error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.planned, s.onRead = password, onRead
}

func (s *stateServer) acceptsPassword(password string) bool {
	is := func(want string) bool { return subtle.ConstantTimeCompare([]byte(password), []byte(want)) == 1 }
	return is(s.endpoint.Password) || s.planned != "" && is(s.planned)
}

func (s *stateServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, password, _ := r.BasicAuth()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.acceptsPassword(password) {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	if s.onRead != nil {
		if err := s.onRead(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		s.onRead = nil
	}
	switch {
	case s.stopped:
		w.WriteHeader(http.StatusGone)
	case r.Method == "LOCK" || r.Method == "UNLOCK": // set only so that the engine does not use the user's TF_HTTP_LOCK_ADDRESS
	case r.Method == http.MethodGet && len(s.state) == 0:
		w.WriteHeader(http.StatusNoContent)
	case r.Method == http.MethodGet:
		_, _ = w.Write(s.state)
	case r.Method == http.MethodPost && !s.readOnly:
		state, err := io.ReadAll(r.Body)
		if err == nil {
			err = s.spool.write(state)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable) // the engine tries again
			return
		}
		s.state = state
	default:
		w.WriteHeader(http.StatusMethodNotAllowed)
	}
}
