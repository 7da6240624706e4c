package cloud

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/big"
	"net/http"
	"slices"
	"strconv"

	"github.com/hashicorp/go-tfe"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/server/catalog"
	"github.com/terrace/terrace/internal/server/service"
	"github.com/terrace/terrace/internal/statefile"
)

func describeOutput(w *service.Workspace, version int, name string, o statefile.Output) *tfe.StateVersionOutput {
	described := &tfe.StateVersionOutput{ID: outputID.within(w, strconv.Itoa(version), name), Name: name, Sensitive: o.Sensitive, Type: kindOf(o.Type), Value: o.Value}
	if survivesClient(o) {
		described.DetailedType = o.Type
	}
	return described
}

// kindOf returns the JSON type of a value that has a Terraform type.
func kindOf(terraformType json.RawMessage) string {
	var name string
	if json.Unmarshal(terraformType, &name) == nil {
		return map[string]string{"bool": "boolean", "number": "number", "string": "string"}[name]
	}
	var parts []any
	if json.Unmarshal(terraformType, &parts) == nil && len(parts) > 0 && (parts[0] == "map" || parts[0] == "object") {
		return "object"
	}
	return "array"
}

// survivesClient reports whether a client would show an output as the state has it. The clients read each number as a
// float, which rounds a long one. If an output has no detailed type, they read the whole state instead.
func survivesClient(o statefile.Output) bool {
	tokens := json.NewDecoder(bytes.NewReader(o.Value))
	tokens.UseNumber()
	for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
		number, isNumber := token.(json.Number)
		if !isNumber {
			continue
		}
		rounded, _ := number.Float64()
		shown, finite := new(big.Rat).SetString(strconv.FormatFloat(rounded, 'f', -1, 64))
		exact, valid := new(big.Rat).SetString(number.String())
		if !finite || !valid || shown.Cmp(exact) != 0 {
			return false
		}
	}
	return true
}

func describeOutputs(w *service.Workspace, outputs service.WorkspaceOutputs) (list []*tfe.StateVersionOutput) {
	for _, name := range slices.Sorted(maps.Keys(outputs.Values)) {
		list = append(list, describeOutput(w, outputs.Version, name, outputs.Values[name]))
	}
	return list
}

// currentOutputs serves the output command.
func currentOutputs(c *call, w *service.Workspace) error {
	outputs, err := c.s.WorkspaceOutputs(c.ctx(), w)
	if err != nil {
		return err
	}
	if outputs.Encrypted { // one with no detailed type makes the client read the state, which it can decrypt
		return answerAll(c, []*tfe.StateVersionOutput{{ID: outputID.within(w), Sensitive: true}})
	}
	list := describeOutputs(w, outputs)
	for _, o := range list {
		// Whether the number in a sensitive output would be rounded is not told. Whoever may see it may read the state too.
		if o.Sensitive {
			o.DetailedType = nil
		}
	}
	return answerAll(c, list)
}

// includedOutputs serves tfe_outputs.
func includedOutputs(c *call, w *service.Workspace) (list []*tfe.WorkspaceOutputs, _ error) {
	outputs, err := c.s.WorkspaceOutputs(c.ctx(), w)
	if err != nil {
		return nil, err
	}
	if outputs.Encrypted {
		return nil, diag.Errorf("The state of "+w.Name+" is encrypted by OpenTofu", "The server cannot read its outputs. Use terraform_remote_state, with the key.")
	}
	for _, o := range describeOutputs(w, outputs) {
		list = append(list, &tfe.WorkspaceOutputs{ID: o.ID, Name: o.Name, Sensitive: o.Sensitive, Type: o.Type, Value: o.Value})
	}
	return list, nil
}

func readOutput(c *call) error {
	id := c.r.PathValue("output")
	w, more, err := outputID.find(c, id, 2)
	if err != nil {
		return err
	}
	version, err := strconv.Atoi(more[0])
	if err != nil {
		return catalog.NotFound("output", id)
	}
	o, err := c.s.WorkspaceOutput(c.ctx(), w, version, more[1])
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, describeOutput(w, version, more[1], o))
}
