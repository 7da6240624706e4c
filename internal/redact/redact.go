// Package redact hides secrets in text, as they are and in the forms that engines and providers print.
// It is the last line of defence: values that are known to be sensitive should not be printed at all.
package redact

import (
	"slices"
	"sync"

	"github.com/terrace/terrace/internal/diag"
)

// Mask is what stands in for a secret. Secrets that overlap or touch share one.
const Mask = "(sensitive)"

// Redactor hides a growing set of secrets. It is safe for concurrent use, and nil hides nothing.
type Redactor struct {
	mu      sync.RWMutex
	secrets []string
	seen    map[string]bool
	index   index
}

// New returns a redactor for the secrets.
func New(secrets ...string) *Redactor {
	r := &Redactor{}
	r.Add(secrets...)
	return r
}

// Add hides more secrets from now on, also in writers that are already open. See Hides for those it cannot.
func (r *Redactor) Add(secrets ...string) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seen == nil {
		r.seen = map[string]bool{}
	}
	for _, s := range secrets {
		if s == "" || r.seen[s] {
			continue
		}
		r.seen[s] = true
		r.secrets = append(r.secrets, s)
		for _, form := range forms(s) {
			r.index.add(form)
		}
	}
}

// Secrets returns the secrets as they were added, each once, including those too short to hide.
func (r *Redactor) Secrets() []string {
	if r == nil {
		return nil
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Clone(r.secrets)
}

// String returns s with every secret hidden.
func (r *Redactor) String(s string) string {
	if !r.Contains(s) {
		return s
	}
	out, _ := r.hide(cursor{held: s}, true)
	return string(out)
}

// Contains reports whether String would hide anything in s.
func (r *Redactor) Contains(s string) bool {
	if r == nil {
		return false
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	at, _ := r.index.next(s, 0, true)
	return at < len(s)
}

// Diagnostics returns a copy of the list with every secret hidden.
func (r *Redactor) Diagnostics(list diag.List) diag.List {
	out := slices.Clone(list)
	for i, d := range out {
		out[i].Summary, out[i].Detail, out[i].File = r.String(d.Summary), r.String(d.Detail), r.String(d.File)
	}
	return out
}

// cursor is the text that has yet to be written.
type cursor struct {
	held    string
	masking bool // the last thing written is a mask, which a secret that touches it shares
	covered int  // how much of held that mask already stands for
}

// hide returns the text that is safe to write. Unless the text is final, it keeps an end that may begin a secret.
func (r *Redactor) hide(c cursor, final bool) ([]byte, cursor) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	out := make([]byte, 0, len(c.held))
	for from := 0; ; {
		at, length := r.index.next(c.held, from, final)
		if at > c.covered {
			out = append(out, c.held[c.covered:at]...)
			c.covered, c.masking = at, false
		}
		if length == 0 {
			return out, cursor{held: c.held[at:], masking: c.masking, covered: c.covered - at}
		}
		if !c.masking {
			out = append(out, Mask...)
		}
		c.covered, c.masking = max(c.covered, at+length), true
		from = at + 1
	}
}
