package engine

import (
	"slices"
	"testing"

	"github.com/terrace/terrace/internal/engine/providerhost"
)

func TestWhichCommandsCollectGarbageLessOften(t *testing.T) {
	providers := []providerhost.Provider{{Address: "example.com/test/toy"}}
	for name, c := range map[string]struct {
		session *Session
		args    []string
		want    bool
	}{
		"init":                    {&Session{}, []string{"init"}, true},
		"state pull":              {&Session{}, []string{"state", "pull"}, true},
		"whole schemas":           {&Session{Verified: providers}, []string{"plan"}, false},
		"hosted":                  {&Session{Verified: providers, hosted: true}, []string{"plan"}, true},
		"hosted, with local-exec": {&Session{Verified: providers, hosted: true, applying: ApplyOptions{LocalExec: true}}, []string{"apply"}, false},
		"no providers":            {&Session{BuiltInOnly: true}, []string{"apply"}, true},
		"a provisioner":           {&Session{BuiltInOnly: true, applying: ApplyOptions{LocalExec: true}}, []string{"apply"}, false},
		"the user's command":      {&Session{BuiltInOnly: true}, []string{"exec"}, false},
		"a hook":                  {&Session{BuiltInOnly: true}, []string{"program"}, false},
		"the user's setting":      {&Session{Env: []string{"GOGC=50"}}, []string{"init"}, false},
	} {
		if got := slices.Contains(c.session.command(c.args).Env, "GOGC=400"); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
