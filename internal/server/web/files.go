package web

import (
	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/report"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/server/service"
)

// filesCard names the files that one unit's apply wrote.
type filesCard struct {
	Unit, Command string
	Files         excerpt[run.File]
}

func filesCards(r *service.Run) (cards []filesCard) {
	for _, d := range r.Deployments {
		for _, u := range d.AllUnits() {
			if len(u.Files) == 0 {
				continue
			}
			name := addr.Unit{Deployment: d.Name, Component: u.Addr}
			command := report.GetFileCommand(name) + " --stack " + diag.ShellWord(r.Stack.Name)
			cards = append(cards, filesCard{report.UnitName(name), command, firstOf(u.Files, 20)})
		}
	}
	return cards
}
