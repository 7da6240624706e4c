package isolate

import (
	"encoding/gob"
	"errors"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
)

const (
	maxStack      = 64 << 20
	watchInterval = 5 * time.Millisecond
)

// isChild is set before a child's first job.
var isChild bool

// Job is what a task's Do can ask of the process that waits for it.
type Job struct {
	tree  *source.Tree
	fetch func() *source.Tree // nil once tree is settled
	at    func(diag.Pos)
}

// Tree returns the tree that Run was given. Jobs in a row that were given the same tree get the same pointer.
func (j *Job) Tree() *source.Tree {
	if j.fetch != nil {
		j.tree, j.fetch = j.fetch(), nil
	}
	return j.tree
}

// At names the place that the job is about to evaluate, which is reported if it is stopped.
func (j *Job) At(pos diag.Pos) {
	if j.at != nil {
		j.at(pos)
	}
}

// Serve does jobs and never returns, if this process was started for the task. Otherwise it does nothing.
func (t *Task[In, Out]) Serve() {
	if len(os.Args) != 4 || os.Args[1] != arg || os.Args[2] != t.Name {
		return
	}
	memory, err := strconv.ParseInt(os.Args[3], 10, 64)
	if err != nil {
		os.Exit(1)
	}
	isChild = true
	// These also reach a whole process group, while the parent still has work to finish.
	signal.Ignore(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	runtime.GOMAXPROCS(2) // one for the job, and one for the watch on it
	debug.SetMaxStack(maxStack)
	debug.SetGCPercent(200)
	debug.SetMemoryLimit(memory / 4 * 3) // so that garbage is collected before it counts
	confine(memory)

	c := &child[In, Out]{requests: make(chan request[In]), replies: gob.NewEncoder(resultWriter{os.Stdout})}
	if _, err := os.Stdout.Write([]byte{0}); err != nil {
		os.Exit(1)
	}
	os.Stdout = os.Stderr // what a library prints is no reply
	go c.listen(os.Stdin)
	go c.work(t.Do, memory) // not on this goroutine, which init ties to one thread
	select {}
}

// child is a child process, as it sees itself. It is also the source.Blobs of its trees.
type child[In, Out any] struct {
	requests chan request[In]
	replies  *gob.Encoder
	turn     sync.Mutex // held from a reply until its answer
	tree     *source.Tree
}

// listen ends the process when the parent's end of the pipe closes, as it does however the parent dies.
func (c *child[In, Out]) listen(parent io.Reader) {
	for decoder := gob.NewDecoder(parent); ; {
		var r request[In]
		if decoder.Decode(&r) != nil {
			os.Exit(1)
		}
		c.requests <- r
	}
}

func (c *child[In, Out]) work(do func(*Job, In) Out, memory int64) {
	watch := time.NewTicker(watchInterval)
	go func() {
		for range watch.C {
			if held() > memory {
				os.Exit(exitMemory)
			}
		}
	}()
	for {
		watch.Stop()
		r := <-c.requests
		watch.Reset(watchInterval)
		job := &Job{at: func(pos diag.Pos) { c.tell(reply[Out]{At: pos}) }}
		if r.HasTree {
			job.fetch = func() *source.Tree { return c.fetchTree(r.NewTree) }
		}
		out := do(job, r.In)
		c.tell(reply[Out]{Done: true, Out: out, Memory: held()})
	}
}

func (c *child[In, Out]) fetchTree(isNew bool) *source.Tree {
	if isNew {
		c.tree = source.NewTree(c.ask(reply[Out]{WantSnapshot: true}).Snapshot, c)
	}
	return c.tree
}

func (c *child[In, Out]) tell(r reply[Out]) {
	if c.replies.Encode(r) != nil {
		os.Exit(1)
	}
}

func (c *child[In, Out]) ask(question reply[Out]) request[In] {
	c.turn.Lock()
	defer c.turn.Unlock()
	c.tell(question)
	return <-c.requests
}

func (c *child[In, Out]) Blob(h source.Hash) ([]byte, error) {
	return c.ask(reply[Out]{WantBlob: h}).Content, nil
}

func (*child[In, Out]) HasBlob(source.Hash) (bool, error)   { return false, errors.ErrUnsupported }
func (*child[In, Out]) PutBlob([]byte) (source.Hash, error) { return "", errors.ErrUnsupported }

// held returns the memory that the process has taken and not given back. A value counts before it is filled.
func held() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}

// resultWriter refuses a message that the parent should not have to hold. Gob writes each message whole.
type resultWriter struct{ parent io.Writer }

func (w resultWriter) Write(message []byte) (int, error) {
	if len(message) > maxResult {
		os.Exit(exitSize)
	}
	return w.parent.Write(message)
}
