package isolate

import (
	"errors"
	"fmt"

	"github.com/terrace/terrace/internal/diag"
)

// Cause is why a job was stopped.
type Cause int

// The causes.
const (
	Crash  Cause = iota // a library failed, or something else killed the process
	Time                // it ran past Limits.Time
	Memory              // it needed more than Limits.Memory
	Depth               // it filled its stack
	Size                // its result was too large to send back
)

// Stopped is the error of a job that did not finish. It never quotes the process's output, which may contain a secret.
type Stopped struct {
	Cause  Cause
	Limits Limits
	Pos    diag.Pos // the last place that the job named with At
}

// Error gives the cause and the remedy, in sentences about "it".
func (s *Stopped) Error() string {
	switch s.Cause {
	case Time:
		return fmt.Sprintf("It took longer than %s. Look for nested loops over large collections, or a loop that never ends.", s.Limits.Time)
	case Memory:
		return fmt.Sprintf("It needs more than %d MiB of memory. Look for a value that is far too large, or a loop that keeps adding to one.", s.Limits.Memory>>20)
	case Depth:
		return "It nests too deeply. Look for something that refers to itself endlessly."
	case Size:
		return fmt.Sprintf("Its result is larger than %d MiB. Look for a value that is far too large.", maxResult>>20)
	default:
		return "The process that evaluated it crashed or was killed. Check that the machine has enough free memory, and try to simplify the code."
	}
}

// Explain turns an error from Run into a diagnostic. Its position is the last one that the job reported, or else
// fallback.
func Explain(err error, summary string, fallback diag.Pos) diag.Diagnostic {
	stopped, ok := errors.AsType[*Stopped](err)
	if !ok {
		return diag.Errorf(summary, "It could not be evaluated: %s.", err).At(fallback)
	}
	if stopped.Pos.File != "" {
		fallback = stopped.Pos
	}
	return diag.Errorf(summary, "%s", stopped).At(fallback)
}
