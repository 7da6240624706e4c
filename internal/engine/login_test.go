package engine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/engine/keeper"
	"github.com/terrace/terrace/internal/sandbox"
)

func TestALoginLeavesOtherHostsAlone(t *testing.T) {
	for given, want := range map[string]string{
		"A=b": "my-server.example", "TFE_TOKEN=hcp": "", "TF_TOKEN_app_terraform_io=hcp": "", "TFE_HOSTNAME=other.example": "other.example",
	} {
		s := Session{Login: Login{Host: "my-server.example", Token: "of-the-run"}, Confine: &Confinement{Policy: &sandbox.Policy{}}}
		c := keeper.Command{Env: []string{given}}
		err := s.addLogin(&c, invocation{name: "plan"})
		if got := Variables(c.Env)["TFE_HOSTNAME"]; err != nil || got != want || strings.Contains(strings.Join(c.Env, " "), "of-the-run") {
			t.Errorf("with %s, the environment is %v: %v", given, c.Env, err)
		}
	}
}

func TestALoginKeepsTheOperatorsTokensWithoutASandbox(t *testing.T) {
	home := t.TempDir()
	s := Session{Dir: t.TempDir(), Scratch: t.TempDir(), Login: Login{Host: "my-server.example", Token: "of-the-run"}}
	for name, text := range map[string]string{
		filepath.Join(home, ".terraformrc"):                          "disable_checkpoint = true",
		filepath.Join(home, ".terraform.d", "credentials.tfrc.json"): `{"credentials": {"app.terraform.io": {"token": "saved"}}}`,
		filepath.Join(s.Dir, ".terraform.lock.hcl"):                  `provider "registry.terraform.io/hashicorp/tfe" {}`,
	} {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	c := keeper.Command{Env: []string{"HOME=" + home}}
	if err := s.addLogin(&c, invocation{name: "plan"}); err != nil {
		t.Fatal(err)
	}
	env := Variables(c.Env)
	text, err := os.ReadFile(env["TF_CLI_CONFIG_FILE"])
	const want = `disable_checkpoint = true credentials "app.terraform.io" { token = "saved" } credentials "my-server.example" { token = "of-the-run" }`
	if got := strings.Join(strings.Fields(string(text)), " "); got != want || env["TF_TOKEN_my__server_example"] != "of-the-run" || env["TFE_HOSTNAME"] != "" {
		t.Errorf("got %s and %v: %v", got, env, err)
	}
}
