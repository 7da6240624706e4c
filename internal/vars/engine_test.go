package vars

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty/convert"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/source"
	"github.com/terrace/terrace/internal/testenv"
)

// mix is a folder and a command in which each variable is set in a random choice of places.
type mix struct {
	files   map[string]string
	environ []string
	flags   []Flag
}

func randomMix(random *rand.Rand, variables int) mix {
	// Each form is valid as HCL, as JSON and as literal text, but means something else in each type.
	types := []struct{ declaration, form string }{
		{"", `["%d"]`}, {"type = string", `"%d"`}, {"type = number", "%d"}, {"type = any", `[%d, "a"]`},
		{"type = list(string)", "[%d]"}, {`type = object({ a = number, b = optional(string, "b") })`, `{"a": %d}`},
	}
	fileNames := []string{"terraform.tfvars", "terraform.tfvars.json", "B.auto.tfvars", "a.auto.tfvars.json", "a.auto.tfvars", ".hidden.auto.tfvars", "one.tfvars", "two.json"}
	m := mix{files: map[string]string{}, flags: []Flag{{File: true, Value: "two.json"}}}
	pairs, words := map[string][]string{}, map[string][]string{"TF_CLI_ARGS_plan": {"-var-file=one.tfvars"}}
	for i := range variables {
		name, kind := fmt.Sprint("v", i), types[i%len(types)]
		value := func() string { return fmt.Sprintf(kind.form, random.IntN(1e6)) }
		chosen := func() bool { return random.IntN(6) == 0 }
		m.files["main.tf"] += fmt.Sprintf("variable %q {\n%s\ndefault = %s\n}\noutput %q { value = var.%s }\n", name, kind.declaration, value(), name, name)
		for _, file := range fileNames {
			if form := map[bool]string{true: "%q: %s", false: "%s = %s"}[strings.HasSuffix(file, ".json")]; chosen() {
				pairs[file] = append(pairs[file], fmt.Sprintf(form, name, value()))
			}
		}
		for _, envName := range []string{"TF_CLI_ARGS", "TF_CLI_ARGS_plan"} {
			if chosen() {
				words[envName] = append(words[envName], "-var '"+name+"="+value()+"'")
			}
		}
		if chosen() {
			m.environ = append(m.environ, "TF_VAR_"+name+"="+value())
		}
		if chosen() {
			m.flags = append(m.flags, Flag{Value: name + "=" + value()})
		}
	}
	random.Shuffle(len(m.flags), func(i, j int) { m.flags[i], m.flags[j] = m.flags[j], m.flags[i] })
	for _, file := range fileNames {
		m.files[file] = strings.Join(pairs[file], "\n")
		if strings.HasSuffix(file, ".json") {
			m.files[file] = "{" + strings.Join(pairs[file], ",") + "}"
		}
	}
	for envName, list := range words {
		m.environ = append(m.environ, envName+"="+strings.Join(list, " "))
	}
	return m
}

func TestValuesAreTheEngines(t *testing.T) {
	const variables = 300
	m := randomMix(rand.New(rand.NewPCG(1, 2)), variables)
	flags, _, _ := SplitArgs(m.environ, "")
	inputs, diags := resolve(t, m.files, m.environ, append(flags, m.flags...), Sources{})
	if len(diags) > 0 {
		t.Fatal(diags)
	}
	declared, _ := module.Read(source.FromMap(".", m.files), ".")
	for _, engine := range testenv.Engines {
		t.Run(engine, func(t *testing.T) {
			dir := write(t, m.files)
			run := func(environ []string, args ...string) []byte {
				cmd := exec.Command(testenv.Tool(t, engine), args...)
				cmd.Dir, cmd.Env = dir, append(testenv.Env(t), environ...)
				out, err := cmd.CombinedOutput()
				if err != nil {
					t.Fatalf("%v\n%s", err, out)
				}
				return out
			}
			args := []string{"plan", "-out=plan"}
			for _, f := range m.flags {
				args = append(args, map[bool]string{true: "-var-file", false: "-var"}[f.File], f.Value)
			}
			run(m.environ, args...)
			var plan struct {
				Outputs map[string]struct{ After ctyjson.SimpleJSONValue } `json:"output_changes"`
			}
			if err := json.Unmarshal(run(nil, "show", "-json", "plan"), &plan); err != nil || len(plan.Outputs) != variables {
				t.Fatalf("%d outputs, %v", len(plan.Outputs), err)
			}
			for name, v := range declared.Variables {
				ours := v.Default
				if input, set := inputs[name]; set {
					ours, _ = module.Convert(v, input.Value)
				}
				if theirs, err := convert.Convert(plan.Outputs[name].After.Value, v.Type); err != nil || !theirs.RawEquals(ours) {
					t.Errorf("%s is %#v from %v, but the engine has %#v", name, ours, inputs[name].Origin, theirs)
				}
			}
		})
	}
}
