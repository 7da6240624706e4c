package pipeline

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"time"

	"github.com/terrace/terrace/internal/diag"
)

// startStandIn serves the unit's stand-in on loopback until the session closes, and returns the environment that leads to it.
func (s *session) startStandIn(state []byte) (_ map[string]string, err error) {
	if s.t.StandIn == nil {
		return s.t.env, nil
	}
	if s.base.Location != "" { // a backend has the state, and the store a copy
		state, err = s.p.Store.Blob(s.base.Content)
		if err != nil {
			return nil, err
		}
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

// withoutStandIn warns that a unit which leaves Terrace leaves its stand-in behind.
func (t *target) withoutStandIn() diag.List {
	if t.StandIn == nil {
		return nil
	}
	return diag.List{diag.Warnf(t.name.String()+" loses its stand-in for "+t.StandIn.Service,
		"If its module uses that service's provider, the bare engine will call the real service. Remove those resources first, if you do not want that.").At(t.Pos)}
}

func (s *session) stopStandIn() {
	if s.standIn != nil {
		_ = s.standIn.Close()
	}
}
