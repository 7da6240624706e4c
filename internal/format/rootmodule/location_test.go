package rootmodule

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/testenv"
)

func locate(t *testing.T, code, settings string) string {
	t.Helper()
	s := read(t, files{"main.tf": code, "terrace.hcl": "deployment \"d\" {\n" + settings + "\n}"})
	return unitOf(t, s, "d", stack.Scope{}).Backend.Location
}

func TestLocations(t *testing.T) {
	const named = `workspace = "w"`
	digest := regexp.MustCompile(`-[0-9a-f]{12}\)`)
	for _, c := range []struct{ kind, body, settings, want string }{
		{"s3", `bucket = "b"; key = "k"; secret_key = "hunter2"; endpoints = { s3 = "https://s3.eu-west-1.amazonaws.com" }`, "", "s3://b/k"},
		{"s3", `bucket = "b"; key = "k"; endpoints = { sts = "https://sts.example" }`, named, "s3://b/env:/w/k"},
		{"s3", `bucket = "b"; key = "k"`, `env = { AWS_ENDPOINT_URL = "https://u:hunter2@Minio.example:443" }`, "s3://b/k at minio.example"},
		{"azurerm", `storage_account_name = "a"; container_name = "c"; key = "k"`, named, "azurerm://a/c/kenv:w"},
		{"gcs", `bucket = "b"; prefix = "/p/"`, "", "gs://b/p/default.tfstate"},
		{"http", `address = "https://u:hunter2@h.example/s?token=hunter2"`, "", "https://h.example/s"},
		{"http", `address = "https://u:1/hunter2@h.example/s"`, "", "http://(address)"},
		{"http", "", `env = { TF_HTTP_ADDRESS = "https://h.example/s?name=a" }`, "https://h.example/s?(query)"},
		{"pg", `conn_str = "postgres://u:hunter2@h/db?sslmode=disable"`, "", "pg://h:5432/db/terraform_remote_state.states/default"},
		{"pg", `conn_str = "password='hunter2 host=x' dbname = db"; schema_name = "s"`, named + "\nenv = { PGHOST = \"h\" }", "pg://h:5432/db/s.states/w"},
		{"consul", `address = "c.example:8500"; path = "p"`, named, "consul://c.example:8500/p-env:w"},
		{"kubernetes", `secret_suffix = "s"; config_context = "c"`, "", "kubernetes://default/tfstate-default-s at c"},
		{"oss", `bucket = "b"`, named, "oss://b/env:/w/terraform.tfstate"},
		{"cos", `bucket = "b"; prefix = "p"`, "", "cos://b/p/terraform.tfstate"},
		{"oci", `bucket = "b"; namespace = "n"`, named, "oci://n/b/tf-state-env/w/terraform.tfstate"},
		{"future", `where = "x"; password = "hunter2"`, named, "future://(settings)/w"},
	} {
		code := withBackend(c.kind, strings.ReplaceAll(c.body, "; ", "\n"))
		got := locate(t, code, c.settings)
		same(t, c.want, digest.ReplaceAllString(got, ")"))
		same(t, got, locate(t, strings.ReplaceAll(code, "hunter2", "rotated"), strings.ReplaceAll(c.settings, "hunter2", "rotated")))
	}
	if locate(t, withBackend("future", `where = "x"`), "") == locate(t, withBackend("future", `where = "y"`), "") {
		t.Error("an unknown backend's settings must tell states apart")
	}
}

func TestLocationFromVariablesAndFiles(t *testing.T) {
	f := files{
		"main.tf":           withBackend("s3", "bucket = \"b\"\nkey = local.key") + "variable \"env\" {}\nlocals { key = \"${lower(var.env)}/${terraform.workspace}\" }",
		"env_vars/a.tfvars": `env = "A"`, "env_vars/b.tfvars": `env = "A"`, "env_vars/b.tfbackend": `bucket = "other"`, "env_vars/c.tfvars": "", "env_vars/d.tfvars": "",
	}
	s := read(t, f)
	backendOf := func(name string) *stack.Backend {
		b := unitOf(t, s, name, stack.Scope{}).Backend
		same(t, "s3://"+b.Direct.Config["bucket"].AsString()+"/"+b.Direct.Config["key"].AsString(), b.Location)
		b.Direct, b.Record = nil, nil
		return b
	}
	same(t, &stack.Backend{Type: "s3", Location: "s3://b/a/default"}, backendOf("a"))
	same(t, &stack.Backend{Type: "s3", ConfigFiles: []string{"env_vars/b.tfbackend"}, Location: "s3://other/a/default"}, backendOf("b"))
	if unitOf(t, s, "c", stack.Scope{}).Backend.Location == unitOf(t, s, "d", stack.Scope{}).Backend.Location {
		t.Error("a missing variable is not a shared state")
	}
	if got := unitOf(t, s, "c", stack.Scope{Secrets: []stack.Secret{{Name: "env", Value: "hunter2"}}}).Backend.Location; strings.Contains(got, "hunter2") {
		t.Error(got)
	}
}

func TestAddressFromSecrets(t *testing.T) {
	s := read(t, files{"main.tf": withBackend("http", ""), "env_vars/a.tfvars": "", "env_vars/b.tfvars": ""})
	location := func(name string, secrets ...stack.Secret) string {
		return unitOf(t, s, name, stack.Scope{Secrets: secrets}).Backend.Location
	}
	same(t, location("a"), location("b"))
	secret := func(path string) stack.Secret {
		return stack.Secret{Name: "TF_HTTP_ADDRESS", Value: "https://h.example/" + path, Env: true}
	}
	if a, b := location("a", secret("hunter2")), location("b", secret("other")); a == b || strings.Contains(a, "hunter2") {
		t.Error(a, b)
	}
}

func TestS3LocationIsWhereTheEngineWrites(t *testing.T) {
	server := testenv.Moto(t)
	call := func(t *testing.T, method, path string) string {
		req, _ := http.NewRequestWithContext(t.Context(), method, server+"/"+path, nil)
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		body, _ := io.ReadAll(resp.Body)
		return string(body)
	}
	for _, engine := range testenv.SomeEngines() {
		t.Run(engine, func(t *testing.T) {
			bucket := "location-" + engine
			call(t, http.MethodPut, bucket)
			code := withBackend("s3", fmt.Sprintf(`bucket = %q
key = "app/state"
region = "us-east-1"
endpoints = { s3 = %q, sts = %[2]q, iam = %[2]q }
access_key = "test"
secret_key = "test"
use_path_style = true
skip_credentials_validation = true
skip_metadata_api_check = true
skip_requesting_account_id = true`, bucket, server))
			dir := onDisk(t, files{"main.tf": code})
			for _, args := range [][]string{{"init"}, {"workspace", "new", "w"}} {
				cmd := exec.Command(testenv.Tool(t, engine), args...)
				cmd.Dir, cmd.Env = dir, testenv.Env(t)
				if out, err := cmd.CombinedOutput(); err != nil {
					t.Fatalf("%v\n%s", err, out)
				}
			}
			key := regexp.MustCompile(`<Key>(.*?)</Key>`).FindStringSubmatch(call(t, http.MethodGet, bucket))
			if key == nil {
				t.Fatal("the engine wrote no state")
			}
			same(t, "s3://"+bucket+"/"+key[1]+" at "+strings.TrimPrefix(server, "http://"), locate(t, code, `workspace = "w"`))
		})
	}
}
