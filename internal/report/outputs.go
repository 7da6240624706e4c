package report

import (
	"encoding/json"
	"fmt"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/terrace/terrace/internal/value"
)

// Output is the JSON form of an output or an artifact.
type Output struct {
	Value     json.RawMessage `json:"value"` // null if all of it is hidden
	Sensitive bool            `json:"sensitive"`
}

// OutputsOf converts outputs by deployment and name. Sensitive parts are masked unless they are to be revealed.
func OutputsOf(all map[string]map[string]cty.Value, reveal bool) (map[string]map[string]Output, error) {
	deployments := map[string]map[string]Output{}
	for deployment, values := range all {
		deployments[deployment] = map[string]Output{}
		for name, output := range values {
			plain, marks := output.UnmarkDeep()
			out := Output{Sensitive: len(marks) > 0}
			if !reveal {
				plain = value.Masked(output)
			}
			if reveal || !output.IsMarked() {
				var err error
				out.Value, err = (ctyjson.SimpleJSONValue{Value: plain}).MarshalJSON()
				if err != nil {
					return nil, fmt.Errorf("output %s: %w", name, err)
				}
			}
			deployments[deployment][name] = out
		}
	}
	return deployments, nil
}
