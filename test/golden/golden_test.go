package golden

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/recordfile"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/testenv"
	"github.com/terrace/terrace/test/rig"
)

// losses lists where a document no longer has what it had. Only new fields may differ.
func losses(at string, was, is any) (found []string) {
	switch was := was.(type) {
	case map[string]any:
		if is, ok := is.(map[string]any); ok {
			for name, field := range was {
				if now, has := is[name]; has {
					found = append(found, losses(at+"."+name, field, now)...)
				} else {
					found = append(found, at+"."+name+" is gone")
				}
			}
			return found
		}
	case []any:
		if is, ok := is.([]any); ok && len(is) == len(was) {
			for i := range was {
				found = append(found, losses(fmt.Sprintf("%s[%d]", at, i), was[i], is[i])...)
			}
			return found
		}
	default:
		if was == is {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s was %.200v, and is %.200v", at, was, is)}
}

func TestOnlyNewFieldsAreNoLoss(t *testing.T) {
	was := decode[any](t, []byte(`{"a": [{"b": null, "c": 1}]}`))
	for is, want := range map[string]int{`{"a": [{"b": null, "c": 1, "d": 2}]}`: 0, `{"a": [{"c": "1"}]}`: 2, `{"a": []}`: 1} {
		if got := losses("", was, decode[any](t, []byte(is))); len(got) != want {
			t.Errorf("%s: %q", is, got)
		}
	}
}

// The server's port differs each time. The first set has a temporary folder where a shown run file now has words.
var passing = regexp.MustCompile(`"state": "(?:[^"]*/terrace\d+|the store where it was planned)"|"url": ?"http://127[^"]*"`)

func (p *place) compare(what string, was, is []byte) {
	p.t.Helper()
	was = passing.ReplaceAll(was, []byte(`"": 0`))
	is = passing.ReplaceAll(is, []byte(`"": 0`))
	for _, loss := range losses("", decode[any](p.t, was), decode[any](p.t, bytes.ReplaceAll(is, []byte(p.dir), []byte(home)))) {
		p.t.Errorf("%s: %s", what, loss)
	}
}

func TestSets(t *testing.T) {
	if *update != "" {
		makeSet(t, filepath.Join("testdata", filepath.Base(*update)))
		return
	}
	sets, err := os.ReadDir("testdata")
	rig.Must(t, err)
	for _, set := range sets {
		if set.IsDir() {
			t.Run(set.Name(), func(t *testing.T) {
				dir := filepath.Join("testdata", set.Name())
				if replaceable(dir) == nil { // no release has written it
					testenv.Long(t)
				}
				open(t, dir)
			})
		}
	}
}

func open(t *testing.T, set string) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	rig.Must(t, err)
	p, key := newPlace(t, dir), read(t, set, keyFile)
	rig.Must(t, os.CopyFS(p.path("set"), os.DirFS(set)))
	rig.Must(t, os.CopyFS(p.path("stack"), os.DirFS(filepath.Join(set, "stack"))))
	write(t, gunzip(t, read(t, set, databaseFile)), dir, "store", "terrace.db")
	write(t, key, dir, "store", keyFile)
	p.terrace(0, "", "runs") // by its key file
	p.useKey(key)
	p.checkCommands()
	p.checkSealed(strings.TrimSpace(string(key)))

	if _, err := os.Stat(filepath.Join(set, backupFile)); err == nil {
		rig.Must(t, os.RemoveAll(p.path("store")))
		p.terrace(0, "", "restore ../set/"+backupFile)
		p.checkCommands()
	}
	if text, err := os.ReadFile(filepath.Join(set, apiFile)); err == nil {
		s := p.server()
		for path, was := range decode[map[string]json.RawMessage](t, text) {
			var is json.RawMessage
			s.Call(http.MethodGet, path, nil, &is)
			p.compare("GET "+path, was, is)
		}
		s.Stop()
	}
	p.carryOn()
}

func (p *place) checkCommands() {
	for line, was := range decode[map[string]json.RawMessage](p.t, read(p.t, p.dir, "set", commandsFile)) {
		p.compare("terrace "+line, was, p.terrace(0, "", line))
	}
}

// checkSealed shows that today's types drop nothing of what the run file and the record hold.
func (p *place) checkSealed(key string) {
	same := func(name, kind string, sealed []byte, today any) {
		was, err := store.Unseal[json.RawMessage](key, kind, sealed)
		rig.Must(p.t, err)
		is, err := json.Marshal(today)
		rig.Must(p.t, err)
		p.compare(name, was, is)
	}
	file, err := recordfile.ReadRunFile(p.path("set/"+runFile), key)
	rig.Must(p.t, err)
	kind, sealed, _ := bytes.Cut(read(p.t, p.dir, "set", runFile), []byte("\n"))
	same(runFile, string(kind)+"\n", sealed, file)

	if content, err := os.ReadFile(p.path("set/" + rolloutFile)); err == nil {
		rollout, err := recordfile.ReadRolloutFile(p.path("set/"+rolloutFile), key)
		rig.Must(p.t, err)
		kind, sealed, _ := bytes.Cut(content, []byte("\n"))
		same(rolloutFile, string(kind)+"\n", sealed, rollout)
		p.terrace(0, "", "show ../set/"+rolloutFile)
	}

	text := read(p.t, p.dir, "set", recordFile)
	record, err := recordfile.Decode(key, recordFile, text)
	rig.Must(p.t, err)
	value := decode[struct {
		Outputs map[string]struct{ Value string }
	}](p.t, text).Outputs["terrace_record"].Value
	same(recordFile, "record", decode[struct{ Data []byte }](p.t, []byte(value)).Data, record)
}

// carryOn applies the run that has waited since, if the engine is the one that planned it, and plans on the old state.
func (p *place) carryOn() {
	planned := decode[struct{ Engine struct{ Version string } }](p.t, p.terrace(0, "", "show latest --json")).Engine.Version
	version := exec.Command(testenv.Tool(p.t, "tofu"), "version", "-json")
	version.Env = p.env
	out, err := version.Output()
	rig.Must(p.t, err)
	size := "1"
	if bytes.Contains(out, []byte(`"`+planned+`"`)) {
		p.terrace(0, "", "approve latest")
		size = "2"
	}
	p.terrace(0, "", "plan --detailed-exitcode --var size="+size)
}
