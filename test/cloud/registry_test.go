package cloud

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/testenv"
	"github.com/terrace/terrace/test/rig"
)

const registrySettings = "checkov {\n  enable = false\n}\napproval {\n  auto = \"all\"\n}\n"

// registryModule is a module in a subfolder, which reads a neighbour and has a submodule.
func registryModule(word string) rig.Files {
	return rig.Files{
		"modules/vpc/main.tf":              "module \"words\" { source = \"../words\" }\noutput \"word\" { value = module.words.word }\n",
		"modules/vpc/modules/part/main.tf": `output "word" { value = "part of ${file("${path.module}/../../../word.txt")}" }`,
		"modules/words/main.tf":            `output "word" { value = file("${path.module}/../word.txt") }`,
		"modules/word.txt":                 word,
	}
}

// registryCaller returns a root module whose output has the word of each call. A call is a source and a version.
func registryCaller(calls ...string) string {
	var text, words string
	for i := 0; i < len(calls); i += 2 {
		text += fmt.Sprintf("module \"m%d\" {\n  source  = %q\n  version = %q\n}\n", i, calls[i], calls[i+1])
		words += fmt.Sprintf("[${module.m%d.word}]", i)
	}
	return text + `output "words" { value = "` + words + `" }` + "\n"
}

// registryPublish publishes acme/vpc/aws with the version 1.0.0, and returns its repository and its source.
func registryPublish(t *testing.T, s *rig.Server) (*rig.Repo, string) {
	repo := rig.NewRepo(t)
	repo.Commit("Add the module", registryModule("first"))
	repo.Git("tag", "-a", "-m", "A release", "vpc/v1.0.0")
	out := registryTerrace(t, s, "module", "add", "acme/vpc/aws", "--repo", repo.Dir, "--path", "modules/vpc", "--tag-prefix", "vpc/")
	registryHas(t, out, "Published "+s.Host()+"/acme/vpc/aws", "latest version is 1.0.0")
	return repo, s.Host() + "/acme/vpc/aws"
}

func registryTerrace(t *testing.T, s *rig.Server, args ...string) string {
	t.Helper()
	result := s.Terrace(t.TempDir(), "", []string{"TERRACE_SERVER=" + s.URL, "TERRACE_TOKEN=" + rig.AdminToken}, args...)
	if result.Code != 0 {
		t.Fatalf("%v: %+v", args, result)
	}
	return result.Stdout
}

func registryHas(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func registryAwait(t *testing.T, s *rig.Server, text string) {
	t.Helper()
	rig.Await(t, "the registry to show "+text, func() bool {
		_, answer := s.Try(http.MethodGet, "/modules/acme/vpc/aws", nil)
		return strings.Contains(string(answer), text)
	})
}

func registryOutputs(s *rig.Server, stack string) string {
	_, answer := s.Try(http.MethodGet, "/stacks/"+stack+"/outputs", nil)
	return string(answer)
}

func TestRegistryServesTheStockCLI(t *testing.T) {
	t.Parallel()
	for _, engine := range testenv.SomeEngines() {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			s := rig.NewServer(t, rig.Options{TLS: true, Args: []string{"--log-level", "debug"}})
			repo, source := registryPublish(t, s)
			words := func(calls ...string) string {
				cli := s.Stock(t, engine, rig.AdminToken)
				cli.Write("main.tf", registryCaller(calls...))
				cli.Run("init")
				return cli.Run("plan")
			}
			registryHas(t, words(source, "~> 1.0", source+"//modules/part", "1.0.0"), "[first][part of first]")
			if log := s.Log(); !strings.Contains(log, "/signed/") || strings.Contains(log, "module.tar.gz") {
				t.Errorf("the log lacks the download, or has its ticket:\n%s", log)
			}
			if !testenv.All() {
				return
			}

			repo.Commit("Change the word", registryModule("second"))
			repo.Git("tag", "--force", "vpc/v1.0.0")
			repo.Git("tag", "vpc/1.1.0")
			repo.Commit("Try another", registryModule("third"))
			repo.Git("tag", "vpc/v1.2.0-rc.1")
			registryAwait(t, s, "1.2.0-rc.1")
			registryHas(t, words(source, "1.0.0", source, "~> 1.0", source, "1.2.0-rc.1"), "[first][second][third]")
			registryHas(t, registryTerrace(t, s, "module", "list", "acme/vpc/aws"), "the tag has moved")
			registryHas(t, registryTerrace(t, s, "module", "list"), "acme/vpc/aws 1.1.0")

			registryTerrace(t, s, "module", "rm", "acme/vpc/aws", "--version", "1.1.0")
			rig.Must(t, os.RemoveAll(repo.Dir))
			registryAwait(t, s, "Git cannot read")
			registryHas(t, words(source, "~> 1.0"), "[first]")

			refused := func(token, want string) {
				cli := s.Stock(t, engine, token)
				cli.Write("main.tf", registryCaller(source, "1.0.0"))
				registryHas(t, cli.Try("", "init").Stderr, want)
			}
			refused("", "401 Unauthorized")
			registryTerrace(t, s, "module", "rm", "acme/vpc/aws")
			refused(rig.AdminToken, "Module not found")
		})
	}
}

// registryNoProxy names a proxy that is not there, so that an engine reaches only loopback even if it looks up localterraform.com.
func registryNoProxy(t *testing.T) string {
	return "HTTPS_PROXY=http://" + testenv.Loopback(testenv.Port(t))
}

func registryServer(t *testing.T, o rig.Options) *rig.Server {
	o.Args = append(o.Args, "--pass-env", "HTTPS_PROXY", "--log-level", "debug")
	o.Env = append(o.Env, registryNoProxy(t))
	return rig.NewServer(t, o)
}

func TestRegistryServesRuns(t *testing.T) {
	t.Parallel()
	variants := map[string][]string{}
	for _, engine := range testenv.SomeEngines() {
		variants[engine] = []string{"--engine", engine}
	}
	if testenv.All() {
		variants["no sandbox"] = []string{"--no-sandbox"}
	}
	for name, args := range variants {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := registryServer(t, rig.Options{TLS: true, Args: args})
			repo, source := registryPublish(t, s)
			main := registryCaller(source, "1.0.0", "localterraform.com/acme/vpc/aws//modules/part", "1.0.0") + `
resource "terraform_data" "tokens" {
  provisioner "local-exec" { command = "! env | grep TF_TOKEN_local" }
}`
			commit := repo.Commit("Add a stack", rig.Files{"shop/terrace.hcl": registrySettings, "shop/main.tf": main})
			s.Call(http.MethodPost, "/stacks", rig.Object{"name": "shop", "repo": repo.Dir, "path": "shop"}, nil)
			s.Settle(s.RunOf("shop", commit).ID, "applied")
			registryHas(t, registryOutputs(s, "shop"), "[first][part of first]")
			if !testenv.All() {
				return
			}

			requests := strings.Count(s.Log(), "/api/registry/")
			s.Settle(s.RunOf("shop", repo.Commit("Add a resource", rig.Files{"shop/more.tf": `resource "terraform_data" "more" {}`})).ID, "applied")
			if now := strings.Count(s.Log(), "/api/registry/"); requests == 0 || now != requests {
				t.Errorf("the first run made %d requests, and the second %d; the cache should have served it", requests, now-requests)
			}

			// A credential for git changes the environment of the download.
			s.Call(http.MethodPost, "/credentials", rig.Object{"host": "git.example", "token": "unused"}, nil)
			repo.Write(rig.Files{"shop/main.tf": registryCaller("localterraform.com/acme/vpc/aws", ">= 1.0.0")})
			upload := s.Terrace(filepath.Join(repo.Dir, "shop"), "", []string{"TERRACE_SERVER=" + s.URL, "TERRACE_TOKEN=" + rig.AdminToken}, "plan")
			if upload.Code != 0 {
				t.Errorf("the plan of an upload gave %+v", upload)
			}
			s.Call(http.MethodDelete, "/credentials/git.example", nil, nil)

			commit = repo.Commit("Ask for too much", rig.Files{"shop/main.tf": registryCaller(source, "9.0.0")})
			_, answer := s.Try(http.MethodGet, "/runs/"+s.Settle(s.RunOf("shop", commit).ID, "failed").ID, nil)
			registryHas(t, string(answer), "Unresolvable module version constraint")
		})
	}
}

func TestRegistryServesARemotePlan(t *testing.T) {
	testenv.Long(t)
	onEngines(t, func(t *testing.T, engine string) {
		s := registryServer(t, rig.Options{TLS: true})
		s.Call(http.MethodPost, "/stacks", rig.Object{"name": "web", "cli_driven": true}, nil)
		_, source := registryPublish(t, s)
		cli := s.Stock(t, engine, rig.AdminToken)
		cli.Env = append(cli.Env, registryNoProxy(t))
		cli.Write("terrace.hcl", settingsFor(engine))
		other := "localterraform.com/acme/vpc/aws"
		if engine == "terraform" { // its own init gets modules before the cloud block has given that name a meaning
			other = source
		}
		cli.Write("main.tf", cloudBlock(s, `name = "web"`)+registryCaller(source, "1.0.0", other+"//modules/part", "~> 1.0"))
		cli.Run("init")
		registryHas(t, cli.Run("plan"), "[first][part of first]")
	})
}

func TestRegistryServesAWorkerAndASnapshot(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	store, key := testenv.Postgres(t), "TERRACE_KEY="+strings.Repeat("5e", 32)
	s := registryServer(t, rig.Options{TLS: true, Store: store, Env: []string{key}})
	trust := slices.DeleteFunc(s.Stock(t, "tofu", "").Env, func(pair string) bool { return !strings.HasPrefix(pair, "SSL_CERT_FILE=") })
	registryServer(t, rig.Options{Store: store, Args: []string{"--worker-only", "--url", s.URL, "--label", "far"}, Env: append(trust, key)})
	repo, source := registryPublish(t, s)
	commit := repo.Commit("Add the stacks", rig.Files{
		"terrace.hcl":  registrySettings,
		"shop/main.tf": registryCaller("localterraform.com/acme/vpc/aws", "1.0.0"),
		// A component's module is fetched into the snapshot, while the stack's clone of the same repository is locked.
		"parts/main.tfcomponent.hcl": fmt.Sprintf("component \"vpc\" {\n  source = %q\n  version = \"1.0.0\"\n}\n", source) +
			"output \"word\" {\n  type = string\n  value = component.vpc.word\n}\n",
		"parts/main.tfdeploy.hcl": "deployment \"default\" {}\n",
	})
	for _, name := range []string{"parts", "shop"} {
		s.Call(http.MethodPost, "/stacks", rig.Object{"name": name, "repo": repo.Dir, "path": name, "labels": rig.Object{"*": "far"}}, nil)
		s.Settle(s.RunOf(name, commit).ID, "applied")
		registryHas(t, registryOutputs(s, name), "first")
	}
}

func TestRegistryServesTerraceOnALaptop(t *testing.T) {
	t.Parallel()
	testenv.Long(t)
	s, home := rig.NewServer(t, rig.Options{TLS: true}), t.TempDir()
	_, source := registryPublish(t, s)
	own := []string{"HOME=" + home, "TF_CLI_CONFIG_FILE="}
	plan := func() string {
		dir := t.TempDir()
		rig.Must(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(registryCaller(source, "1.0.0")), 0o644))
		rig.Must(t, os.WriteFile(filepath.Join(dir, "terrace.hcl"), []byte(registrySettings), 0o644))
		result := s.Terrace(dir, "", slices.Concat(own, []string{"TERRACE_CACHE=" + t.TempDir()}), "plan")
		return result.Stdout + result.Stderr
	}
	registryHas(t, plan(), "401 Unauthorized")

	logins := filepath.Join(home, ".terraform.d", "credentials.tfrc.json")
	rig.Must(t, os.MkdirAll(filepath.Dir(logins), 0o700))
	rig.Must(t, os.WriteFile(logins, fmt.Appendf(nil, `{"credentials": {%q: {"token": %q}}}`, s.Host(), rig.AdminToken), 0o600))
	registryHas(t, plan(), "[first]")

	rig.Must(t, os.Remove(logins))
	if login := s.Terrace(home, rig.AdminToken, own, "login", s.URL); login.Code != 0 {
		t.Fatalf("%+v", login)
	}
	registryHas(t, plan(), "[first]")
}
