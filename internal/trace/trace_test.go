package trace

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/run"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
)

func TestHistoryMergesSecretsAmongCommitsByDate(t *testing.T) {
	change := func(name, date string, note run.AuthorNote) run.VariableChange {
		return run.VariableChange{Name: name, Authorship: run.Authorship{Date: date, Note: note}}
	}
	commits := []run.VariableChange{change("edit", "", run.NoteUncommitted), change("child", "2020", ""), change("parent", "2022", "")}
	secrets := []run.VariableChange{change("new secret", "2023", ""), change("old secret", "2019", "")}
	var got []string
	for _, c := range interleave(commits, secrets) {
		got = append(got, c.Name)
	}
	if want := []string{"edit", "new secret", "child", "parent", "old secret"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestChangesSinceTheLastApplyShowNoSecret(t *testing.T) {
	src, err := load.Read(source.FromMap(".", map[string]string{"main.tf": `
variable "same" {}
variable "size" {}
variable "password" { sensitive = true }`}))
	if err != nil {
		t.Fatal(err)
	}
	record := func(last run.Variables, size, password string) run.Variables {
		flag := stack.Origin{Kind: stack.FromFlag}
		v := Offline(src, t.TempDir(), []stack.Given{
			{Name: "same", Text: "x", Origin: flag}, {Name: "size", Text: size, Origin: flag}, {Name: "password", Text: password, Origin: flag},
		})
		values, diags := v.Of(src.Stack.Deployments[0].Name)
		if err := diags.Err(); err != nil {
			t.Fatal(err)
		}
		return v.changesSince(t.Context(), values, last, "salt")
	}
	first := record(run.Variables{}, "small", "first-password")
	if len(first.Changes) > 0 {
		t.Errorf("a first apply has changes: %v", first.Changes)
	}
	first.Since = "run"
	second := record(first, "large", "second-password")
	got := map[string]string{}
	for _, c := range second.Changes {
		got[c.Name] = string(c.Before.Value) + ">" + string(c.Value)
	}
	if want := map[string]string{"size": `"small">"large"`, "password": ">"}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	stored, err := json.Marshal(second)
	if err != nil || strings.Contains(string(stored), "-password") {
		t.Errorf("stored %s (%v)", stored, err)
	}
}

func TestASecretIsAttributedToWhoeverSetTheOneInUse(t *testing.T) {
	v := &Variables{secrets: []store.Secret{
		{SecretName: store.SecretName{Name: "a"}, By: "ann"},
		{SecretName: store.SecretName{Name: "a", Deployment: "prd"}, By: "bob"},
		{SecretName: store.SecretName{Name: "TF_VAR_a", Env: true}, By: "cho"},
	}}
	for deployment, want := range map[string]string{"dev": "ann", "prd": "bob"} {
		if got := v.setBy(deployment, "", "a").Author; got != want {
			t.Errorf("%s: got %s, want %s", deployment, got, want)
		}
	}
	if got := v.setBy("dev", "", "b").Note; got != run.NoteNoStoredSecret {
		t.Errorf("got %q", got)
	}
}
