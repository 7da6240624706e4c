package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/testenv"
)

// mix is a folder and a command in which each variable is set in a random choice of places.
type mix struct {
	files   map[string]string
	environ []string
	args    []string
	places  map[string]string // where each number was put: a file, or else a kind of source
}

const ownFile = "env_vars/prd.tfvars"

func randomMix(random *rand.Rand, variables int) mix {
	// Each form is valid as HCL, as JSON and as literal text, but means something else in each type.
	types := []struct{ declaration, form string }{
		{"", `["%d"]`}, {"type = string", `"%d"`}, {"type = number", "%d"}, {"type = any", `[%d, "a"]`}, {"type = set(string)", "[%d, 1, 1]"},
		{`type = object({ a = number, b = optional(string, "b") })`, `{"a": %d}`}, {"type = list(number)\nnullable = false", "[%d]"},
	}
	m := mix{files: map[string]string{"env_vars/dev.tfvars": ""}, places: map[string]string{}}
	options := [][]string{{"-var-file", ownFile}, {"-var-file", "one.tfvars"}, {"-var-file", "two.json"}}
	pairs := map[string][]string{ownFile: nil, "one.tfvars": nil, "two.json": nil}
	fileNames := []string{ownFile, "one.tfvars", "two.json", "terraform.tfvars", "terraform.tfvars.json", "B.auto.tfvars", "a.auto.tfvars.json", "a.auto.tfvars", ".hidden.auto.tfvars"}
	for i := range variables {
		name, kind := fmt.Sprint("v", i), types[i%len(types)]
		value := func(place string) string {
			if strings.Contains(kind.declaration, "nullable") && place != "main.tf" && random.IntN(3) == 0 {
				return "null"
			}
			n := 1e6 + len(m.places)
			m.places[fmt.Sprint(n)] = place
			return fmt.Sprintf(kind.form, n)
		}
		chosen := func() bool { return random.IntN(5) == 0 }
		m.files["main.tf"] += fmt.Sprintf("variable %q {\n%s\ndefault = %s\n}\noutput %q { value = var.%s }\n", name, kind.declaration, value("main.tf"), name, name)
		for _, file := range fileNames {
			if form := map[bool]string{true: "%q: %s", false: "%s = %s"}[strings.HasSuffix(file, ".json")]; chosen() {
				pairs[file] = append(pairs[file], fmt.Sprintf(form, name, value(file)))
			}
		}
		if chosen() {
			m.environ = append(m.environ, "TF_VAR_"+name+"="+value("environment"))
		}
		for chosen() {
			options = append(options, []string{"-var", name + "=" + value("flag")})
		}
	}
	for file, lines := range pairs {
		m.files[file] = strings.Join(lines, "\n")
		if strings.HasSuffix(file, ".json") {
			m.files[file] = "{" + strings.Join(lines, ",\n") + "}"
		}
	}
	random.Shuffle(len(options), func(i, j int) { options[i], options[j] = options[j], options[i] })
	var plan, every string
	for _, option := range options {
		switch words := option[0] + " '" + option[1] + "' "; random.IntN(3) {
		case 0:
			plan += words
		case 1:
			every += words
		default:
			m.args = append(m.args, option...)
		}
	}
	m.environ = append(m.environ, "TF_CLI_ARGS_plan="+plan, "TF_CLI_ARGS="+every)
	return m
}

type explained struct {
	Value  any
	Source struct{ Kind, File string }
}

// The engine runs bare here, since a run of Terrace hands it values that are already resolved.
func TestExplainedValuesAreTheBareEngines(t *testing.T) {
	const variables = 140
	terrace, err := exec.LookPath("terrace")
	if err != nil {
		t.Fatal(err)
	}
	for _, engine := range testenv.SomeEngines() {
		for seed := range uint64(2) {
			t.Run(fmt.Sprint(engine, "/", seed), func(t *testing.T) {
				t.Parallel()
				m, dir, base := randomMix(rand.New(rand.NewPCG(seed, 2)), variables), t.TempDir(), testenv.Env(t)
				if err := os.Mkdir(filepath.Join(dir, "env_vars"), 0o777); err != nil {
					t.Fatal(err)
				}
				for name, text := range m.files {
					if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
						t.Fatal(err)
					}
				}
				run := func(into any, environ []string, program string, args ...string) {
					var stderr bytes.Buffer
					cmd := exec.Command(program, args...)
					cmd.Dir, cmd.Env, cmd.Stderr = dir, slices.Concat(base, environ), &stderr
					out, err := cmd.Output()
					if err == nil && into != nil {
						err = json.Unmarshal(out, into)
					}
					if err != nil {
						t.Fatalf("%s %s: %v\n%s", program, args[0], err, &stderr)
					}
				}
				var (
					plan struct {
						Outputs map[string]struct{ After any } `json:"output_changes"`
					}
					list struct {
						Deployments map[string]map[string]explained
					}
				)
				run(&list, m.environ, terrace, append([]string{"vars", "list", "--json"}, m.args...)...)
				run(nil, m.environ, testenv.Tool(t, engine), append([]string{"plan", "-out=plan"}, m.args...)...)
				run(&plan, nil, testenv.Tool(t, engine), "show", "-json", "plan")
				if len(plan.Outputs) != variables || len(list.Deployments) != 1 {
					t.Fatalf("%d outputs, %d deployments", len(plan.Outputs), len(list.Deployments))
				}
				// Listing gives every explanation in one process; a few are also asked for by name.
				for i, name := range slices.Sorted(maps.Keys(plan.Outputs)) {
					ours, theirs := list.Deployments["prd"][name], plan.Outputs[name].After
					if i%30 == 0 {
						ours = explained{}
						run(&ours, m.environ, terrace, append([]string{"vars", "explain", name, "--json"}, m.args...)...)
					}
					if !reflect.DeepEqual(ours.Value, theirs) {
						t.Errorf("%s is %v from %v, but the engine has %v", name, ours.Value, ours.Source, theirs)
					}
					if place := m.placeOf(theirs); place != ours.Source.File && place != ours.Source.Kind {
						t.Errorf("%s is said to come from %v, but the engine took it from %q", name, ours.Source, place)
					}
				}
			})
		}
	}
}

func (m mix) placeOf(value any) string {
	text, _ := json.Marshal(value)
	for _, number := range strings.FieldsFunc(string(text), func(c rune) bool { return c < '0' || c > '9' }) {
		if place, ok := m.places[number]; ok {
			return place
		}
	}
	return "nowhere"
}
