package runner

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/providerstore"
)

// Registry is the module registry of a Terrace server, with a token for it.
type Registry struct {
	Host, Token string
	// URL is where its protocol starts. It is set only for the server that the run is on, which localterraform.com then stands
	// for. The token of any other server gives way to one that the engine has for itself.
	URL string
}

// genericHosts are the names by which a module's source means the server that runs it.
var genericHosts = []string{"localterraform.com", "localtofu.com"}

// setsToken reports whether a pair of an environment has a host's token, in any of the spellings that the engine accepts.
func setsToken(pair, host string) bool {
	name, _, _ := strings.Cut(pair, "=")
	spelled, found := strings.CutPrefix(name, "TF_TOKEN_")
	return found && strings.EqualFold(engine.TokenVariable(spelled), engine.TokenVariable(host))
}

// lendRegistries gives a session the registries' tokens until done is called, and returns the hosts that got one.
// The rest of the environment stays, since a stack may have its own credentials for other sources.
func (rn *Runner) lendRegistries(s *engine.Session) (hosts []string, done func(), err error) {
	if rn.opts.Registries == nil {
		return nil, func() {}, nil
	}
	registries, err := rn.opts.Registries()
	if err != nil {
		return nil, nil, err
	}
	env, confine := s.Env, s.Confine
	lend := func(host, token string) {
		s.Hide.Add(token)
		s.Env = append(slices.DeleteFunc(slices.Clone(s.Env), func(pair string) bool { return setsToken(pair, host) }), engine.TokenVariable(host)+"="+token)
		hosts = append(hosts, host)
	}
	var aliases []byte
	for _, r := range registries {
		if r.URL == "" && hasToken(s, r.Host) {
			continue
		}
		lend(r.Host, r.Token)
		if r.URL == "" {
			continue
		}
		for _, alias := range genericHosts {
			lend(alias, r.Token)
			aliases = append(aliases, engine.ModuleHostBlock(alias, r.URL)...)
		}
	}
	file, err := rn.addToCLIConfig(s, aliases)
	done = func() {
		s.Env, s.Confine = env, confine
		_ = os.Remove(file) // Close tries again
	}
	if err != nil {
		done()
	}
	return hosts, done, err
}

func hostAccess(s *engine.Session) engine.HostAccess {
	return engine.ReadHostAccess(providerstore.ConfigFiles(engine.Variables(s.Env), s.Dir))
}

// hasToken reports whether a session's engine finds a token for a host.
func hasToken(s *engine.Session, host string) bool {
	return slices.ContainsFunc(s.Env, func(pair string) bool { return setsToken(pair, host) }) || slices.Contains(hostAccess(s).SignedIn, strings.ToLower(host))
}

// addToCLIConfig adds blocks to the CLI configuration of a session that only downloads modules. It returns the file that it
// wrote, if any.
func (rn *Runner) addToCLIConfig(s *engine.Session, blocks []byte) (file string, _ error) {
	if len(blocks) == 0 {
		return "", nil
	}
	if s.Confine != nil && s.Confine.Policy != nil {
		s.Confine = new(*s.Confine)
		s.Confine.Config.Text = slices.Concat(s.Confine.Config.Text, blocks)
		return "", nil
	}
	// An engine that is given one file reads no other, so that file needs the operator's credentials too.
	file = filepath.Join(rn.opts.Temp, "hosts-"+rand.Text()+".tfrc")
	text := slices.Concat(hostAccess(s).Text, blocks)
	env := engine.Variables(s.Env)
	env["TF_CLI_CONFIG_FILE"] = file
	s.Env = engine.Environ(env)
	return file, errors.Join(os.MkdirAll(rn.opts.Temp, 0o700), os.WriteFile(file, text, 0o600))
}
