package auth

import (
	"net/http"
	"strings"
	"time"

	"github.com/terrace/terrace/internal/addr"
)

// RunPass says which engine a run's token was made for. It gives no role: the service lets it read the workspaces that
// are shared with its stack, for as long as its lease has the work.
type RunPass struct {
	Stack string    `json:"stack"` // by ID, so that no later stack of the same name can use it
	Unit  addr.Unit `json:"unit"`
	// Either Run or Command is the ID of the work.
	Run     string `json:"run,omitempty"`
	Command string `json:"command,omitempty"`
	Lease   string `json:"lease"`
	// Step is unique to the token. Planning means that the step makes a plan.
	Step     string `json:"step"`
	Planning bool   `json:"planning,omitempty"`
}

// Reader is the engine that a request comes from.
type Reader struct {
	RunPass
	StackName string
}

const (
	runTokenPrefix                 = TokenPrefix + "run_"
	runTokens      Signed[RunPass] = "run token"
	// longestStep is only a backstop, since a token ends with its lease's work.
	longestStep = 48 * time.Hour
)

// RunToken returns a token that stands for a pass.
func (a *Service) RunToken(pass RunPass) (string, error) {
	signed, err := runTokens.Sign(a, pass, longestStep)
	return runTokenPrefix + signed, err
}

// AuthenticateRuns is Authenticate for the few routes that also take a run's token. To every other route, that is a bad token.
// working returns who a pass acts as, or nil if its work has ended.
func (a *Service) AuthenticateRuns(working func(RunPass) (*Principal, error), next http.Handler) http.Handler {
	others := a.Authenticate(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		signed, ofRun := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "+runTokenPrefix)
		pass, invalid := runTokens.Open(a, signed)
		if !ofRun || invalid != nil {
			others.ServeHTTP(w, r)
			return
		}
		switch p, err := working(pass); {
		case err != nil:
			reject(w, r, err)
		case p == nil:
			reject(w, r, badToken())
		default:
			next.ServeHTTP(w, r.WithContext(With(r.Context(), p)))
		}
	})
}
