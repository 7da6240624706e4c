package pipeline

import (
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/format"
	"github.com/terrace/terrace/internal/format/bundle"
	"github.com/terrace/terrace/internal/stack"
)

// Doubts says why some deployments must not be planned from these files and values, although they can be read.
func (s *Source) Doubts(names []string, given []stack.Given) diag.List {
	if len(names) == 0 {
		return nil
	}
	diags := append(format.Terragrunted(s.Tree), bundle.CheckGiven(given)...)
	for _, d := range s.Stack.Deployments {
		if slices.Contains(names, d.Name) {
			diags = append(diags, d.Doubts...)
		}
	}
	return diags.Unique()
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
