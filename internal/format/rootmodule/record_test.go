package rootmodule

import (
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/stack"
)

func TestRecordLiesBesideTheState(t *testing.T) {
	const named = `workspace = "w"`
	for _, c := range []struct{ kind, body, settings, setting, want string }{
		{"s3", `bucket = "b"; key = "k"`, "", "key", "k.terrace"},
		{"s3", `bucket = "b"; key = "k"`, named, "key", "env:/w/k.terrace"},
		{"azurerm", `key = "k"`, named, "key", "k.terrace.w"},
		{"gcs", `bucket = "b"; prefix = "p"`, "", "prefix", "p/default.terrace"},
		{"pg", ``, named, "schema_name", "terraform_remote_state_terrace_w"},
		{"kubernetes", `secret_suffix = "s"`, "", "secret_suffix", "s-terrace"},
		{"s3", `bucket = "b"`, "", "", ""},
		{"s3", `bucket = "b"; key = "k"; profile = path.cwd`, "", "", ""},
		{"pg", `schema_name = "` + strings.Repeat("s", 63) + `"`, "", "", ""},
		{"http", `address = "https://h.example/s"`, "", "", ""},
	} {
		code := withBackend(c.kind, strings.ReplaceAll(c.body, "; ", "\n"))
		s := read(t, files{"main.tf": code, "terrace.hcl": "deployment \"d\" {\n" + c.settings + "\n}"})
		got := ""
		if record := unitOf(t, s, "d", stack.Scope{}).Backend.Record; record != nil {
			got = record.Config[c.setting].AsString()
		}
		same(t, c.want, got)
	}
}

func TestRecordKeepsNestedSettingsAndKnowsOfEncryption(t *testing.T) {
	code := withBackend("kubernetes", "secret_suffix = \"s\"\nexec {\ncommand = \"login\"\n}") + "terraform {\nencryption {}\n}\n"
	b := unitOf(t, read(t, files{"main.tf": code}), "default", stack.Scope{}).Backend
	same(t, "login", b.Record.Blocks[0].Body.Attributes["command"].AsString())
	same(t, true, b.Encrypted)
}
