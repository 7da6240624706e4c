package hcp

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	tfe "github.com/hashicorp/go-tfe"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/git"
	"github.com/terrace/terrace/internal/hcp/origin"
	"github.com/terrace/terrace/internal/server/service"
	"github.com/terrace/terrace/internal/store"
)

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func newImporter() *importer { return &importer{result: &Result{}} }

func newWorkspace(name string, own []origin.Variable, sets ...origin.VariableSet) *workspace {
	return &workspace{Workspace: &tfe.Workspace{ID: name, Name: name, Project: &tfe.Project{ID: "p"}}, selected: true, details: &origin.Details{Variables: own, Sets: sets}}
}

// newSet takes its owner, scope and priority from its name.
func newSet(name string, variables ...origin.Variable) origin.VariableSet {
	set := &tfe.VariableSet{ID: "varset-" + name, Name: name, Global: strings.Contains(name, "global"), Priority: strings.Contains(name, "priority")}
	if strings.Contains(name, "project-owned") {
		set.Parent = &tfe.Parent{Project: &tfe.Project{ID: "p"}}
	}
	if strings.Contains(name, "project-scoped") {
		set.Projects = []*tfe.Project{{ID: "p"}}
	}
	if strings.Contains(name, "workspace-scoped") {
		set.Workspaces = []*tfe.Workspace{{ID: "w"}}
	}
	return origin.VariableSet{VariableSet: set, Variables: variables}
}

func TestEachSourceBeatsAllThatTheDocumentationListsAfterIt(t *testing.T) {
	order := []string{
		"z priority global", "y priority project-scoped", "x priority workspace-scoped", "w priority project-owned project-scoped", "v priority project-owned workspace-scoped",
		"own", "u project-owned workspace-scoped", "t project-owned project-scoped", "Z workspace-scoped", "s workspace-scoped", "é workspace-scoped", "r project-scoped", "a global",
	}
	for i, want := range order {
		w := newWorkspace("w", nil)
		for _, name := range slices.Backward(order[i:]) {
			if v := (origin.Variable{Name: "x", Value: name}); name == "own" {
				w.details.Variables = []origin.Variable{v, {Name: "x", Value: "another category", Env: true}}
			} else {
				w.details.Sets = append(w.details.Sets, newSet(name, v))
			}
		}
		same(t, "the winner", w.effective()[0].Value, want)
	}
}

func TestASetIsSharedOnlyIfEveryDeploymentKeepsItsValues(t *testing.T) {
	secret, plain := origin.Variable{Name: "x", Sensitive: true}, origin.Variable{Name: "x", Value: "plain"}
	global, forced := newSet("global", secret), newSet("priority project-scoped", secret)
	for name, c := range map[string]struct {
		a, b *workspace
		want string
	}{
		"both use it":                  {newWorkspace("a", nil, global), newWorkspace("b", nil, global), "[global] a:global b:global"},
		"one does not have it":         {newWorkspace("a", nil, global), newWorkspace("b", nil), "[] a:own"},
		"one overrides it in a file":   {newWorkspace("a", nil, global), newWorkspace("b", []origin.Variable{plain}, global), "[] a:own b:file"},
		"one overrides it by a secret": {newWorkspace("a", nil, global), newWorkspace("b", []origin.Variable{secret}, global), "[global] a:global b:own"},
		"one has a stronger set":       {newWorkspace("a", nil, global), newWorkspace("b", nil, global, forced), "[global] a:global b:own"},
		"a priority set wins":          {newWorkspace("a", []origin.Variable{secret}, global, forced), newWorkspace("b", []origin.Variable{plain}, forced), "[priority] a:priority b:priority"},
	} {
		k := &target{members: []*workspace{c.a, c.b}}
		for _, w := range k.members {
			newImporter().takeValues(w)
		}
		got := fmt.Sprint(placeSecrets(k, func(set *tfe.VariableSet) string { return strings.Fields(set.Name)[0] }))
		for _, w := range k.members {
			for _, v := range w.values {
				switch {
				case v.varset != "":
					got += " " + w.Name + ":" + v.varset
				case v.secret:
					got += " " + w.Name + ":own"
				default:
					got += " " + w.Name + ":file"
				}
			}
		}
		same(t, name, got, c.want)
	}
}

func FuzzTextIsReadBackAsWritten(f *testing.F) {
	for _, seed := range []string{"", "for", "null", "${x}", "$${x}", "$$${x}$$", "%%{ %{~ $%{", "\"\\\r\n\t\x00\x7f\u2028\ufeff🙂", `\u0024{`, "$\n${"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text, "?")
		want := cty.ObjectVal(map[string]cty.Value{text: cty.TupleVal([]cty.Value{cty.StringVal(text), cty.NullVal(cty.DynamicPseudoType), cty.NumberIntVal(-3)})})
		written := hclwrite.Format(tokensFor(want).Bytes())
		if got := parseConstant(string(written)); got == cty.NilVal || !got.RawEquals(want) {
			t.Errorf("%q was written as %s", text, written)
		}
	})
}

func TestWhatCannotBeWrittenStillHoldsTheDeploymentBack(t *testing.T) {
	w := newWorkspace("w", []origin.Variable{
		{Name: "call", Value: `upper("a")`, HCL: true}, {Name: "huge", Value: "1e999999", HCL: true}, {Name: "more", Value: "1\nother = 2", HCL: true},
		{Name: "TF_CLI_ARGS", Value: "-var size=large", Env: true}, {Name: "TF_CLI_ARGS_plan", Env: true, Sensitive: true},
	})
	newImporter().takeValues(w)
	same(t, "values that a run needs", len(w.values), 5)
	same(t, "the file", string(variablesText(w)), "")
}

func TestNamesOfStacks(t *testing.T) {
	var all []*workspace
	for _, line := range []string{
		"shop-dev shop dev", "shop-eu-prd shop main", "shop-us-prd shop main", "shop", "dev_api api main", "prd_api api main", "blue x/dns main", "green x/dns main", "default . main",
	} {
		words := strings.Fields(line)
		w := newWorkspace(words[0], nil)
		if len(words) > 1 {
			w.WorkingDirectory, w.VCSRepo = words[1], &tfe.VCSRepo{RepositoryHTTPURL: "https://git.example.com/acme/infra", Branch: words[2]}
		}
		all = append(all, w)
	}
	layOut(all, nil, "acme", "")
	var got []string
	for _, w := range all {
		got = append(got, w.stack.name+"/"+w.deployment)
	}
	same(t, "names", got, []string{
		"shop-dev/shop-dev", "shop-main/shop-eu-prd", "shop-main/shop-us-prd", "shop/shop", "api/dev_api", "api/prd_api", "dns/blue", "dns/green", "default/acme-default",
	})
}

func TestEngineVersion(t *testing.T) {
	for versions, want := range map[string]string{
		"1.9.8,1.10.0": "1.10.0", "~> 1.6.0,1.5.7": "~> 1.6.0", "1.9.8,latest": "latest", "0.14.11": "1.5.7", "~> 1.0.0": "1.5.7", "~> 1.0": "~> 1.0", "": "latest",
	} {
		var members []*workspace
		for v := range strings.SplitSeq(versions, ",") {
			members = append(members, &workspace{Workspace: &tfe.Workspace{TerraformVersion: v}})
		}
		same(t, versions, newImporter().engineVersion(members), want)
	}
}

func TestOnlyAnImportsOwnFileIsReplaced(t *testing.T) {
	old, next := string(stamped([]byte("deployment \"a\" {\n}\n"))), stamped([]byte("deployment \"a\" {\n}\ndeployment \"b\" {\n}\n"))
	for existing, want := range map[string]FileStatus{
		old: FileWritten, strings.ReplaceAll(old, "\n", "\r\n"): FileWritten, string(next): FileUnchanged,
		old + "# edited\n": FileKept, "name = \"mine\"\n": FileKept, "": FileKept, string(stamped([]byte("deployment \"c\" {\n}\n"))): FileKept,
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "f"), []byte(existing), 0o644); err != nil {
			t.Fatal(err)
		}
		status, err := newImporter().writeFile(dir, "f", next)
		now, _ := os.ReadFile(filepath.Join(dir, "f"))
		if err != nil || status != want || (string(now) == string(next)) == (want == FileKept) {
			t.Errorf("%q: %s, %v, and now %q", existing, status, err, now)
		}
	}
}

func TestFindToken(t *testing.T) {
	home := t.TempDir()
	if err := os.Mkdir(filepath.Join(home, ".terraform.d"), 0o700); err != nil {
		t.Fatal(err)
	}
	saved := `{"credentials": {"my-tfe.example.com": {"token": "saved"}, "other.example.com": {"token": "other"}}}`
	if err := os.WriteFile(filepath.Join(home, ".terraform.d", "credentials.tfrc.json"), []byte(saved), 0o600); err != nil {
		t.Fatal(err)
	}
	for env, want := range map[string]string{
		"TF_TOKEN_other_example_com=other": "saved", "TFE_TOKEN=general": "general", "TFE_TOKEN=general TFE_HOSTNAME=terrace.example.com": "saved",
		"TFE_TOKEN=general TF_TOKEN_my__tfe_example_com=own": "own", "TF_TOKEN_MY-TFE.example.com=own": "own", "HOME=" + t.TempDir(): "",
	} {
		got, err := origin.FindToken("my-tfe.example.com", append([]string{"HOME=" + home}, strings.Fields(env)...))
		if got != want || (err == nil) != (want != "") {
			t.Errorf("%s: %q, %v; want %q", env, got, err, want)
		}
	}
}

func TestCredentialsStayOutOfTheFiles(t *testing.T) {
	for line, want := range map[string]bool{
		"DB_PASS=x": true, "GH_PAT=x": true, "PGPASSWORD=x": true, "DATABASE_URL=postgres://u:p@db/x": true, "CACHE=redis://:p@cache": true, "DSN=host=db password=p": true,
		"DB_PASS=": false, "BYPASS=x": false, "PWD_FORMAT=x": false, "REPO=ssh://git@host:22/a@b": false, "SITE=https://host:8443/x": false,
	} {
		name, text, _ := strings.Cut(line, "=")
		w := newWorkspace("w", []origin.Variable{{Name: name, Value: text, Env: true}})
		newImporter().takeValues(w)
		same(t, line, w.values[0].secret, want)
	}
}

func TestOnlyAnImportsOwnSecretsFollowTheSource(t *testing.T) {
	var stored []service.SecretInfo
	for name, imported := range map[string]bool{"OWN_TOKEN": true, "GONE_TOKEN": true, "ENTERED_TOKEN": false, "EXTRA_TOKEN": false} {
		stored = append(stored, service.SecretInfo{SecretName: store.SecretName{Name: name, Deployment: "w", Env: true}, Imported: imported})
	}
	stored = append(stored, service.SecretInfo{SecretName: store.SecretName{Name: "OTHER_TOKEN", Deployment: "other", Env: true}, Imported: true})
	for frozen, want := range map[bool]string{false: "put OWN_TOKEN, remove GONE_TOKEN", true: "report GONE_TOKEN"} {
		im, w := newImporter(), newWorkspace("w", []origin.Variable{{Name: "OWN_TOKEN", Value: "new", Env: true}, {Name: "ENTERED_TOKEN", Value: "new", Env: true}})
		w.stack, w.deployment = &target{frozen: frozen}, "w"
		im.takeValues(w)
		put, remove := im.sortSecrets(w, stored)
		var got []string
		for _, v := range put {
			got = append(got, "put "+v.Name)
		}
		for _, s := range remove {
			got = append(got, "remove "+s.Name)
		}
		for _, name := range w.stale {
			got = append(got, "report "+name)
		}
		same(t, fmt.Sprint("in use: ", frozen), strings.Join(got, ", "), want)
	}
}

func TestANameThatDiffersOnlyInCaseFailsAlone(t *testing.T) {
	var all []*workspace
	for _, name := range []string{"Prod", "other", "prod"} {
		w := newWorkspace(name, nil)
		w.VCSRepo = &tfe.VCSRepo{RepositoryHTTPURL: "https://git.example.com/acme/infra"}
		all = append(all, w)
	}
	layOut(all, nil, "acme", "")
	same(t, "failures", []bool{all[0].failed(), all[1].failed(), all[2].failed()}, []bool{false, false, true})
}

func TestTheDefaultBranchIsOneStackWhetherOrNotItIsNamed(t *testing.T) {
	repo := t.TempDir()
	for _, command := range []string{"init --initial-branch=trunk", "-c user.name=a -c user.email=a@example.com -c commit.gpgsign=false commit --allow-empty -m Start"} {
		if _, err := git.Run(t.Context(), repo, strings.Fields(command)...); err != nil {
			t.Fatal(err)
		}
	}
	var all []*workspace
	for _, branch := range []string{"", "trunk", "next"} {
		w := newWorkspace("on-"+branch, nil)
		w.VCSRepo = &tfe.VCSRepo{RepositoryHTTPURL: repo, Branch: branch}
		all = append(all, w)
	}
	findDefaultBranches(t.Context(), all)
	layOut(all, nil, "acme", "")
	same(t, "in the first one's stack", []bool{all[1].stack == all[0].stack, all[2].stack == all[0].stack}, []bool{true, false})
}
