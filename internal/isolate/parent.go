package isolate

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
	"weak"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
)

// kind is what a process was started for.
type kind struct {
	task   string
	memory int64
}

// process is a child, as its parent sees it.
type process struct {
	kind
	cmd    *exec.Cmd
	send   *gob.Encoder
	hear   *gob.Decoder
	stderr beginning
	tree   weak.Pointer[source.Tree] // the last that it asked for
	expiry *time.Timer               // runs while it is idle
}

const startLimit = time.Minute

// start returns once the child is ready, so that a slow start does not count against its first job.
func start(k kind) (*process, error) {
	p := &process{kind: k, cmd: exec.Command(self(), arg, k.task, strconv.FormatInt(k.memory, 10))}
	p.cmd.Args[0] = "terrace"
	p.cmd.Env, p.cmd.Dir, p.cmd.Stderr = []string{"TZ=UTC"}, string(filepath.Separator), &p.stderr
	stdin, inErr := p.cmd.StdinPipe()
	stdout, outErr := p.cmd.StdoutPipe()
	err := errors.Join(inErr, outErr)
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting a process: %w", err)
	}
	p.send, p.hear = gob.NewEncoder(stdin), gob.NewDecoder(stdout)
	defer time.AfterFunc(startLimit, p.kill).Stop()
	if _, err := io.ReadFull(stdout, make([]byte, 1)); err != nil {
		p.end()
		return nil, &Stopped{Cause: Crash}
	}
	return p, nil
}

func (p *process) kill() { _ = p.cmd.Process.Kill() } // it may have ended already

// end returns once the process, and so its memory, is gone.
func (p *process) end() {
	p.kill()
	_ = p.cmd.Wait() // cause reads how it ended
}

// converse hands a job to p and answers its questions. It keeps or ends p.
func converse[In, Out any](ctx context.Context, p *process, limits Limits, tree *source.Tree, in In) (Out, error) {
	var (
		none Out
		at   diag.Pos
	)
	limited, cancel := context.WithTimeout(ctx, limits.Time)
	defer cancel()
	spare := context.AfterFunc(limited, p.kill)
	defer spare()

	err := p.send.Encode(request[In]{In: in, HasTree: tree != nil, NewTree: tree != p.tree.Value()})
	for err == nil && limited.Err() == nil {
		var r reply[Out]
		err = p.hear.Decode(&r)
		switch {
		case err != nil:
		case r.Done:
			if spare() && r.Memory <= maxIdleMemory && p.memory <= sharedMemory {
				keep(p)
			} else {
				p.end()
			}
			return r.Out, nil
		case r.WantSnapshot:
			p.tree = weak.Make(tree)
			err = p.send.Encode(request[In]{Snapshot: tree.Snapshot})
		case r.WantBlob != "":
			content, unread := tree.Blobs.Blob(r.WantBlob)
			if unread != nil {
				p.end()
				return none, unread
			}
			err = p.send.Encode(request[In]{Content: content})
		default:
			at = r.At
		}
	}
	late := limited.Err() != nil
	p.end()
	switch {
	case ctx.Err() != nil:
		return none, context.Cause(ctx)
	case late:
		return none, &Stopped{Time, limits, at}
	}
	return none, &Stopped{p.cause(), limits, at}
}

// cause tells why a process ended by itself. Go's runtime names its own faults only in words.
func (p *process) cause() Cause {
	said := func(words string) bool { return bytes.Contains(p.stderr, []byte(words)) }
	switch code := p.cmd.ProcessState.ExitCode(); {
	case code == exitSize:
		return Size
	case said("stack overflow"):
		return Depth
	case code == exitMemory, said("out of memory"), said("cannot allocate memory"):
		return Memory
	case said("failed to allocate"), said("address space collisions"): // the same, in a build with the race detector
		return Memory
	}
	return Crash
}

// beginning keeps the start of what is written to it.
type beginning []byte

func (b *beginning) Write(text []byte) (int, error) {
	const most = 4 << 10
	*b = append(*b, text[:min(len(text), most-len(*b))]...)
	return len(text), nil
}
