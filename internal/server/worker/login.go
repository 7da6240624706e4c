package worker

import (
	"crypto/rand"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/spools"
)

// loggedIn returns a pipeline whose engines each get a token for the server's own host. work names the run or the command.
func (w *Worker) loggedIn(p *pipeline.Pipeline, work auth.RunPass) *pipeline.Pipeline {
	host := w.launcher.WorkspaceHost()
	if host == "" {
		return p
	}
	work.Stack, work.Lease = p.Store.ID, p.Lease().ID
	logins := func(u addr.Unit, purpose spools.Purpose) (engine.Login, error) {
		pass := work
		pass.Unit, pass.Step, pass.Planning = u, rand.Text(), purpose == spools.Plan || purpose == spools.SpeculativePlan
		token, err := w.config.Auth.RunToken(pass)
		return engine.Login{Host: host, Token: token}, err
	}
	return p.With(func(o *pipeline.Options) { o.Logins = logins })
}
