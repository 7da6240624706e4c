package pipeline

import (
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/stack"
)

// Doubts says why some deployments must not be planned from these files and values, although they can be read.
func (s *Source) Doubts(names []string, given []stack.Given) diag.List {
	return format.PlanProblems(s.Tree, s.Stack, names, given)
}

// guardDoubts is Doubts for a command. One that only looks at or takes down what exists may go on
// with the deployments that Terrace has applied, so that files in doubt never strand their resources.
func (p *Pipeline) guardDoubts(src *Source, names []string, onlyExisting bool) diag.List {
	var doubted []string
	for _, name := range names {
		rec, err := p.Store.Deployment(name)
		if err != nil {
			return diag.From(err)
		}
		if !onlyExisting || rec.Last.Snapshot == "" {
			doubted = append(doubted, name)
		}
	}
	return src.Doubts(doubted, p.Given)
}
