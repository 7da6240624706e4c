package stateops

import (
	"fmt"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/engine/workdir"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/stack"
)

func TestExecRefusesToBypassTheGate(t *testing.T) {
	for line, want := range map[string]string{
		"apply":             "bypass the gate",
		"-no-color destroy": "bypass the gate",
		"test":              "bypass the gate",
		"-chdir=x plan":     "the unit's own folder",
		"--chdir=x plan":    "the unit's own folder",
	} {
		if _, err := parseCommand(strings.Fields(line), false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want %q, got %v", line, want, err)
		}
	}
}

func TestOnlyCommandsThatWriteGetTheCredentialsOfAnApply(t *testing.T) {
	for line, want := range map[string]stack.Phase{
		"plan -destroy":         stack.Planning,
		"state list":            stack.Planning,
		"output import":         stack.Planning,
		"apply":                 stack.Applying,
		"import a.b id":         stack.Applying,
		"state -no-color rm a":  stack.Applying,
		"workspace delete test": stack.Applying,
	} {
		if got, err := parseCommand(strings.Fields(line), true); err != nil || got.phase != want {
			t.Errorf("%s: got %v, %v", line, got.phase, err)
		}
	}
}

func TestTheAuditLogGetsNoSecrets(t *testing.T) {
	hide := redact.New()
	hide.Add("known-secret")
	args := strings.Fields("import -var a=1 --var=b=2=3 -backend-config=key=k -var-file=x.tfvars a.b known-secret")
	want := fmt.Sprintf("import -var a=%[1]s --var=b=%[1]s -backend-config=key=%[1]s -var-file=x.tfvars a.b %[1]s", redact.Mask)
	if got := commandLine(args, hide); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestPathsThatACommandNames(t *testing.T) {
	named := pathsIn([]string{"plan", "-out=plans/a", "-no-color", "../shared", t.TempDir()}, "app")
	for name, want := range map[string]bool{"app/plans/a": true, "app/plans": true, "shared/x": true, "app/plans/ab": false, "app/main.tf": false} {
		if got := named.covers(name); got != want {
			t.Errorf("%s: got %v from %q", name, got, named)
		}
	}
}

func TestEjectedFoldersDifferInMoreThanCase(t *testing.T) {
	e := &Ejection{folders: map[string]*workdir.Ejected{}}
	for _, c := range []struct {
		component addr.Component
		want      string
	}{{`app["a"]`, "dev/app-a"}, {`app["A"]`, "dev/app-A-2"}, {"stack.net.component.vpc", "dev/net-vpc"}} {
		got := e.freeFolder(addr.Unit{Deployment: "dev", Component: c.component})
		if got != c.want {
			t.Errorf("%s: got %s, want %s", c.component, got, c.want)
		}
		e.folders[got] = nil
	}
}
