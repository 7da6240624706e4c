package pipeline

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"time"
)

// startStandIn serves the unit's stand-in on loopback until the session closes, and returns the environment that leads to it.
func (s *session) startStandIn(state []byte) (map[string]string, error) {
	if s.t.StandIn == nil {
		return s.t.env, nil
	}
	resources, err := stateResources(state)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listening on loopback for the providers of %s: %w", s.t.name, err)
	}
	s.standIn = &http.Server{Handler: s.t.StandIn.Handler(resources), ReadHeaderTimeout: time.Minute}
	go func() { _ = s.standIn.Serve(listener) }()
	env := cloned(s.t.env)
	maps.Copy(env, s.t.StandIn.Env("http://"+listener.Addr().String()))
	return env, nil
}

func (s *session) stopStandIn() {
	if s.standIn != nil {
		_ = s.standIn.Close()
	}
}
