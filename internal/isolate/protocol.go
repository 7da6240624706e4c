package isolate

import (
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/source"
)

// arg starts a child's arguments. The task's name and the memory limit follow; all else crosses the pipes.
const arg = "__evaluate"

// A child ends itself with one of these codes. Go's runtime uses 2.
const (
	exitMemory = 3
	exitSize   = 4
)

// maxResult is the size of the largest message that a child sends.
const maxResult = 64 << 20

// request is what a parent sends: a job, or the answer to a child's question.
type request[In any] struct {
	In      In
	HasTree bool
	NewTree bool // it is not the tree that this child last asked for

	Snapshot *source.Snapshot
	Content  []byte
}

// reply is what a child sends: a question, the place that it has reached, or the result.
type reply[Out any] struct {
	WantSnapshot bool
	WantBlob     source.Hash
	At           diag.Pos

	Done   bool
	Out    Out
	Memory int64 // what the process holds now
}
