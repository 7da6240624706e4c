package runner

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"time"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/value"
)

// startStandIn serves the unit's stand-in, a local imitation of an API that its providers call, on loopback until the
// session stops. It returns the deployment's environment with the stand-in's address.
func (s *Session) startStandIn(state []byte) (_ map[string]string, err error) {
	if s.Target.StandIn == nil {
		return s.Target.Env, nil
	}
	if s.Base.Location != "" { // a backend has the state, and the store a copy
		state, err = s.runner.host.Blob(s.Base.Content)
		if err != nil {
			return nil, err
		}
	}
	resources, err := stackResources(change.StateResources(state))
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listening on loopback for the providers of %s: %w", s.Target.Name, err)
	}
	s.standIn = &http.Server{Handler: s.Target.StandIn.Handler(resources), ReadHeaderTimeout: time.Minute}
	go func() { _ = s.standIn.Serve(listener) }()
	env := value.CloneMap(s.Target.Env)
	maps.Copy(env, s.Target.StandIn.Env("http://"+listener.Addr().String()))
	return env, nil
}

func (s *Session) stopStandIn() {
	if s.standIn != nil {
		_ = s.standIn.Close()
	}
}
