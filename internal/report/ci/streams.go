package ci

import (
	"io"
	"os"
	"time"
)

// drainTimeout is how long to wait at the end for a quiet pipe, which a process that an engine left behind may hold open.
const drainTimeout = 2 * time.Second

// Streams stands between this process's standard streams and the CI's log.
type Streams struct{ stdout, stderr *relay }

// Intercept replaces os.Stdout and os.Stderr with pipes that lead through a Defuser. So no writer can be
// missed, not even a child process that inherits the streams.
func Intercept() (*Streams, error) {
	stdout, err := newRelay(os.Stdout)
	if err != nil {
		return nil, err
	}
	s := &Streams{stdout, stdout}
	// If both streams go to one log, they share a relay: their order matters, and a command could be split between them.
	if !sameFile(os.Stdout, os.Stderr) {
		s.stderr, err = newRelay(os.Stderr)
		if err != nil {
			stdout.end()
			return nil, err
		}
	}
	os.Stdout, os.Stderr = s.stdout.pipe, s.stderr.pipe
	return s, nil
}

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// Release passes on all that was written, and puts the real streams back. The writers that it returns
// are for Terrace's own commands, and start on a new line. The error is that of a write to standard output.
func (s *Streams) Release() (stdout, stderr io.Writer, err error) {
	s.stdout.end()
	if s.stderr != s.stdout {
		s.stderr.end()
	}
	os.Stdout, os.Stderr = s.stdout.real, s.stderr.real
	return s.stdout, s.stderr, s.stdout.failure
}

type relay struct {
	real, pipe   *os.File
	defuser      *Defuser
	failure      error
	ending, done chan struct{}
}

func newRelay(to *os.File) (*relay, error) {
	from, pipe, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	r := &relay{real: to, pipe: pipe, defuser: NewDefuser(to), ending: make(chan struct{}), done: make(chan struct{})}
	chunks := make(chan []byte)
	go func() {
		defer close(chunks)
		defer from.Close()
		for {
			chunk := make([]byte, 32<<10)
			n, err := from.Read(chunk)
			if err != nil {
				return
			}
			select {
			case chunks <- chunk[:n]:
			case <-r.done:
				return
			}
		}
	}()
	go r.copy(chunks)
	return r, nil
}

// copy reads on after a failed write, since a log that has gone away must not stall an apply.
func (r *relay) copy(chunks <-chan []byte) {
	defer close(r.done)
	defer func() { r.note(r.defuser.Flush()) }()
	var quiet <-chan time.Time
	for ending := r.ending; ; {
		select {
		case chunk, more := <-chunks:
			if !more {
				return
			}
			_, err := r.defuser.Write(chunk)
			r.note(err)
		case <-ending:
			ending = nil
		case <-quiet:
			return
		}
		if ending == nil {
			quiet = time.After(drainTimeout)
		}
	}
}

func (r *relay) note(err error) {
	if r.failure == nil {
		r.failure = err
	}
}

func (r *relay) end() {
	_ = r.pipe.Close()
	close(r.ending)
	<-r.done
}

// Write writes past the Defuser, once the relay has ended.
func (r *relay) Write(p []byte) (int, error) {
	if r.defuser.open {
		r.defuser.open = false
		_, _ = r.real.WriteString("\n")
	}
	return r.real.Write(p)
}
