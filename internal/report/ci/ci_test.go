package ci

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/change"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/run"
)

// live is what the runners take for a command.
var live = regexp.MustCompile(`(?i-s:##vso\[|##\[)|section_(start|end):|(^|[\r\n])[\s\pZ\x85]*::[^\r\n]*::`)

func FuzzDefuser(f *testing.F) {
	for _, text := range []string{
		"a ##vso[task.setvariable variable=X]true", "####VsO[x]##vso[y]", "x##[set-output name=a]b", "::error::a", "a\r \u00a0\t::stop-commands::b\n:::a::",
		"::" + strings.Repeat("x", 2*longestHold) + "::", "\x1b[0Ksection_start:1:a\r", `\##vso[`, "##vs", "::/0",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		whole := Defuse(text)
		if live.MatchString(whole) {
			t.Errorf("%q holds a command", whole)
		}
		for _, size := range []int{1, 2, 3, 7} {
			var b strings.Builder
			d := NewDefuser(&b)
			for i := 0; i < len(text); i += size {
				_, _ = io.WriteString(d, text[i:min(i+size, len(text))])
			}
			_ = d.Flush()
			if b.String() != whole {
				t.Errorf("in writes of %d: %q, want %q", size, b.String(), whole)
			}
		}
		var before, after string
		doc, _ := json.Marshal(text)
		_ = json.Unmarshal(doc, &before)
		if err := json.Unmarshal([]byte(Defuse(string(doc))), &after); err != nil || after != before {
			t.Errorf("as JSON: %q, %v", after, err)
		}
	})
}

func TestDefuserLeavesOtherText(t *testing.T) {
	const text = "## Title\n::/0\n ::ffff:10.0.0.1\narn:aws:s3:::logs::x\n# [a]\nsections ##vs"
	if got := Defuse(text); got != text {
		t.Errorf("got %q", got)
	}
}

func TestStreamsThatShareALog(t *testing.T) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	defer func(stdout, stderr *os.File) { os.Stdout, os.Stderr = stdout, stderr }(os.Stdout, os.Stderr)
	os.Stdout, os.Stderr = log, log
	s, err := Intercept()
	if err != nil {
		t.Fatal(err)
	}
	_, _ = os.Stdout.WriteString("##v")
	_, _ = os.Stderr.WriteString("so[a] #")
	own, _, err := s.Release()
	_, _ = io.WriteString(own, "##vso[b]\n")
	if got, _ := os.ReadFile(log.Name()); err != nil || string(got) != "#\\u0023vso[a] #\n##vso[b]\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func runOf(status run.Status, decision run.Decision, actions ...change.Action) Stack {
	plan := &run.Plan{}
	for _, action := range actions {
		plan.Summary.Resources = append(plan.Summary.Resources, change.Resource{Address: "a.b", Action: action})
	}
	d := &run.Deployment{Name: "prd", Status: status, Gate: run.Gate{Decision: decision}, Units: []*run.Unit{{Plan: plan}}}
	return Stack{Dir: ".", Run: &run.Run{Deployments: []*run.Deployment{d}}}
}

func TestVariablesOverSeveralRuns(t *testing.T) {
	safe := runOf(run.Planned, run.GateApproved, change.Create, change.Update)
	for name, c := range map[string]struct {
		other Stack
		want  string
	}{
		"unchanged":         {runOf(run.NoChanges, ""), "HAS_CHANGES HAS_CHANGES_ONLY"},
		"only outputs":      {runOf(run.Planned, run.GateWaiting), "HAS_CHANGES HAS_CHANGES_ONLY NEEDS_APPROVAL"},
		"forget":            {runOf(run.Waiting, run.GateWaiting, change.Forget), "HAS_CHANGES HAS_DESTROY_CHANGES NEEDS_APPROVAL"},
		"a replace by rule": {runOf(run.Planned, run.GateApproved, change.Replace), "HAS_CHANGES HAS_DESTROY_CHANGES"},
		"an action":         {runOf(run.Planned, run.GateWaiting, change.Invoke), "HAS_CHANGES NEEDS_APPROVAL"},
		"blocked":           {runOf(run.Blocked, run.GateBlocked, change.Delete), ""},
		"stale":             {runOf(run.Stale, run.GateApproved, change.Create), ""},
	} {
		var set []string
		for _, v := range (Result{Stacks: []Stack{safe, c.other}}).Variables() {
			if v.Value {
				set = append(set, v.Name)
			}
		}
		if got := strings.Join(set, " "); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func jobIn(env map[string]string) *Job { return Detect(func(name string) string { return env[name] }) }

func TestAnnotationsAreEscaped(t *testing.T) {
	warning := diag.Warnf("100%", "::error::x ##vso[y]").At(diag.Pos{File: "a;b],c:.tf", Line: 3})
	for variable, want := range map[string]string{
		"TF_BUILD":       `##vso[task.logissue type=warning;sourcepath=net/a%3Bb%5D,c:.tf;linenumber=3]100%AZP25%0A:\u003aerror::x #\u0023vso[y]`,
		"GITHUB_ACTIONS": `::warning file=net/a;b]%2Cc%3A.tf,line=3::100%25%0A:\u003aerror::x #\u0023vso[y]`,
	} {
		var log strings.Builder
		err := jobIn(map[string]string{variable: "true"}).Publish(&log, Result{Stacks: []Stack{{Dir: "net", Diagnostics: diag.List{warning}}}})
		if err != nil || log.String() != want+"\n" {
			t.Errorf("got %s, %v\nwant %s", log.String(), err, want)
		}
	}
}

func TestAnUnwrittenReportClearsTheVariables(t *testing.T) {
	var log strings.Builder
	job := jobIn(map[string]string{"TF_BUILD": "True", "AGENT_TEMPDIRECTORY": os.DevNull})
	err := job.Publish(&log, Result{Decides: true, Stacks: []Stack{runOf(run.Planned, run.GateApproved, change.Create)}})
	if err == nil || strings.Count(log.String(), "]false\n") != 4 {
		t.Errorf("got %v and %s", err, log.String())
	}
}

func TestStepSummaryStaysWithinTheLimit(t *testing.T) {
	file := filepath.Join(t.TempDir(), "summary")
	job := jobIn(map[string]string{"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": file})
	for range 3 {
		if err := job.stepSummary(strings.Repeat("a row\n", 100_000)); err != nil {
			t.Fatal(err)
		}
	}
	if text, _ := os.ReadFile(file); len(text) > 1<<20 || !strings.HasSuffix(string(text), "a row\n\nThe rest is in the log.\n") {
		t.Errorf("%d bytes, ending in %q", len(text), text[len(text)-40:])
	}
}
