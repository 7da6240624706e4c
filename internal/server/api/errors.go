package api

import (
	"errors"
	"net/http"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report"
)

// Failure is the answer to a request that was refused, or that failed.
type Failure struct {
	report.Header
	status int
}

func (f *Failure) Error() string { return f.Diagnostics.Error() }

// GetStatus tells huma the HTTP status.
func (f *Failure) GetStatus() int { return f.status }

func (a *api) explain(err error) *Failure {
	status, diags := a.service.Explain(err)
	return &Failure{report.Head(diags), status}
}

func (f *Failure) write(w http.ResponseWriter) {
	if f.status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.Header().Set("Content-Type", jsonType)
	w.WriteHeader(f.status)
	_ = report.WriteJSON(w, f)
}

// Huma has one constructor of errors for the whole process.
var useOwnErrors = sync.OnceFunc(func() { huma.NewError = invalid })

// invalid describes what huma found wrong with a request. It names fields and rules, but never a value, which may be a secret.
func invalid(status int, message string, causes ...error) huma.StatusError {
	const see = "See " + Prefix + specPath + "."
	var diags diag.List
	for _, cause := range causes {
		var detail *huma.ErrorDetail
		switch {
		case !errors.As(cause, &detail):
		case detail.Location == "body" && !strings.HasPrefix(detail.Message, "expected "):
			diags = append(diags, diag.Errorf("The body cannot be read", "It must be one JSON object. "+see))
		default:
			rule, _, _ := strings.Cut(detail.Message, ": ") // a parser's own words may quote the value
			diags = append(diags, diag.Errorf("Invalid request", "%s: %s. "+see, detail.Location, rule))
		}
	}
	if len(diags) == 0 {
		diags = diag.List{diag.Errorf(http.StatusText(status), "%s.", message)}
	}
	return &Failure{report.Head(diags), status}
}
