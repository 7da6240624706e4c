package engine

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/engine/keeper"
)

// Login is a token with which the engine and the tfe provider read the workspaces of one host. The zero value is none.
//
// It goes into a credentials block of the CLI configuration, which is the only place where both look, and which binds
// it to its host. The provider ignores TF_TOKEN_host, and would send TFE_TOKEN to any host that a module names.
type Login struct {
	Host, Token string
	// ProviderHasToken means that the module gives the tfe provider a token, which may be meant for the provider's default host.
	ProviderHasToken bool
}

// TokenVariable names the environment variable that has the engine's token for a host.
func TokenVariable(host string) string {
	return "TF_TOKEN_" + strings.NewReplacer(".", "_", "-", "__").Replace(host)
}

// config returns the login as CLI configuration.
func (l Login) config() []byte {
	if l.Token == "" {
		return nil
	}
	file := hclwrite.NewEmptyFile()
	file.Body().AppendNewline()
	file.Body().AppendNewBlock("credentials", []string{l.Host}).Body().SetAttributeValue("token", cty.StringVal(l.Token))
	return file.Bytes()
}

// addLogin completes the environment of a command that may read workspaces. In a sandbox, sandboxRules writes the token.
func (s *Session) addLogin(c *keeper.Command, in invocation) (err error) {
	if s.Login.Token == "" || !in.evaluates() {
		return nil
	}
	env := Variables(c.Env)
	var operators []byte
	if s.Confine == nil || s.Confine.Policy == nil {
		operators, err = s.addLoginUnconfined(c, env)
	}
	// Without a token for its default host the provider could only fail, so this redirects nothing that worked.
	hasOwn := s.Login.ProviderHasToken || addr.HasHostedToken(env) || bytes.Contains(operators, []byte(addr.HostedDefault))
	if !hasOwn && env[addr.HostedVariable] == "" {
		c.Env = append(c.Env, addr.HostedVariable+"="+s.Login.Host)
	}
	return err
}

// addLoginUnconfined gives the token to an engine that reads the operator's CLI configuration. Only for a module that
// has the tfe provider is that replaced with a copy, whose text it returns.
func (s *Session) addLoginUnconfined(c *keeper.Command, env map[string]string) (operators []byte, err error) {
	if name := TokenVariable(s.Login.Host); env[name] == "" {
		c.Env = append(c.Env, name+"="+s.Login.Token)
	}
	lock, _ := os.ReadFile(filepath.Join(s.Dir, ".terraform.lock.hcl")) // a module without providers has none
	if !bytes.Contains(lock, []byte(`/tfe"`)) {
		return nil, nil
	}
	operators, err = wholeCLIConfig(env)
	if err != nil || bytes.HasPrefix(bytes.TrimSpace(operators), []byte("{")) { // no block can be added to JSON
		return operators, err
	}
	c.Env, c.Cleanup.Remove = append(c.Env, "TF_CLI_CONFIG_FILE="+s.configFile()), append(c.Cleanup.Remove, s.configFile())
	return operators, os.WriteFile(s.configFile(), slices.Concat(operators, s.Login.config()), 0o600)
}

// wholeCLIConfig returns the operator's CLI configuration, with the tokens that terraform login has saved beside it.
// An engine that is given a file no longer reads those.
func wholeCLIConfig(env map[string]string) (text []byte, err error) {
	for _, name := range cliConfigFiles(env) {
		text, err = os.ReadFile(name)
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
		err = nil
	}
	var saved struct{ Credentials map[string]Login }
	content, unread := os.ReadFile(filepath.Join(homeOf(env), ".terraform.d", "credentials.tfrc.json"))
	if unread != nil || json.Unmarshal(content, &saved) != nil {
		return text, err
	}
	var logins []byte
	for _, host := range slices.Sorted(maps.Keys(saved.Credentials)) {
		if !bytes.Contains(text, []byte(`credentials "`+host+`"`)) {
			logins = append(logins, Login{Host: host, Token: saved.Credentials[host].Token}.config()...)
		}
	}
	return append(text, logins...), err
}
