package journal

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"os"

	"github.com/terrace/terrace/internal/engine/progress"
)

// Mark is the engine's word on one change. A call has no address, but it lies between two marks that do.
type Mark struct {
	Stage   progress.Kind `json:"stage"`
	Address string        `json:"address"`
	Action  string        `json:"action"`
	ID      string        `json:"id,omitempty"`
}

// readMarks reads the whole lines of an apply's output from an offset, and returns the offset after them.
func readMarks(output *os.File, offset int64) (marks []Mark, next int64) {
	text, _ := io.ReadAll(io.NewSectionReader(output, offset, math.MaxInt64-offset)) // what is missed now is read next time
	text = text[:bytes.LastIndexByte(text, '\n')+1]
	for line := range bytes.Lines(text) {
		var m progress.Message
		if json.Unmarshal(line, &m) == nil && m.Type.IsChange() {
			marks = append(marks, Mark{Stage: m.Type, Address: m.Hook.Resource.Addr, Action: m.Verb(), ID: m.Hook.IDValue})
		}
	}
	return marks, offset + int64(len(text))
}

// WithLastMarks adds what the engine printed after the journal was last written, if its output is still there.
func WithLastMarks(entries []Entry, outputFile string) []Entry {
	output, err := os.Open(outputFile)
	if err != nil || len(entries) == 0 {
		return entries
	}
	defer func() { _ = output.Close() }()
	var last Entry
	for _, e := range entries {
		last.Offset = max(last.Offset, e.Offset)
	}
	last.Marks, last.Offset = readMarks(output, last.Offset)
	info, err := output.Stat()
	if err != nil || len(last.Marks) == 0 {
		return entries
	}
	last.At = info.ModTime()
	return append(entries, last)
}
