package redact

import (
	"io"
	"sync"
)

// Writer returns a writer that hides secrets on their way to w, even those split across writes.
// It holds back only an end that may be the start of a secret. Close writes that, and leaves w open.
func (r *Redactor) Writer(w io.Writer) io.WriteCloser {
	if r == nil {
		r = New()
	}
	return &writer{redactor: r, to: w}
}

type writer struct {
	redactor *Redactor
	to       io.Writer
	mu       sync.Mutex
	rest     cursor
}

func (w *writer) Write(p []byte) (int, error) {
	if err := w.pass(p, false); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (w *writer) Close() error { return w.pass(nil, true) }

func (w *writer) pass(p []byte, final bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.rest.held += string(p)
	var out []byte
	out, w.rest = w.redactor.hide(w.rest, final)
	if len(out) == 0 {
		return nil
	}
	_, err := w.to.Write(out)
	return err
}
