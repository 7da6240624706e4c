package change

import (
	"cmp"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/diag"
)

// CheckResult is the engine's verdict on the conditions of one block. Its JSON is that of a state's check_results.
type CheckResult struct {
	Kind    string          `json:"object_kind"`
	Address string          `json:"config_addr"`
	Status  string          `json:"status"`
	Objects []CheckedObject `json:"objects"`
}

// CheckedObject is one instance in a CheckResult.
type CheckedObject struct {
	Address  string   `json:"object_addr"`
	Status   string   `json:"status"`
	Messages []string `json:"failure_messages,omitempty"`
}

// checkBlock is the kind of a check block. A condition of any other kind is an error if it fails.
const checkBlock = "check"

// FailedCheck is one assertion of a check block that does not hold. Its JSON is also a promise to users.
type FailedCheck struct {
	Address string `json:"address"`
	Message string `json:"message"`
	diag.Pos
}

type checkAddressJSON struct {
	Kind    string
	Display string `json:"to_display"`
}

// planCheckJSON is a CheckResult as a plan's JSON has it.
type planCheckJSON struct {
	Address   checkAddressJSON
	Status    string
	Instances []struct {
		Address  checkAddressJSON
		Status   string
		Problems []struct{ Message string }
	}
}

func (c planCheckJSON) result() CheckResult {
	result := CheckResult{Kind: c.Address.Kind, Address: c.Address.Display, Status: c.Status}
	for _, i := range c.Instances {
		object := CheckedObject{Address: i.Address.Display, Status: i.Status}
		for _, problem := range i.Problems {
			object.Messages = append(object.Messages, problem.Message)
		}
		result.Objects = append(result.Objects, object)
	}
	return result
}

// FailedChecks returns the plan's failed checks, without source positions. Their messages may hold secrets.
func (p *Plan) FailedChecks() []FailedCheck { return failedChecks(p.checks) }

// FailedChecks returns the failed checks of the apply that wrote the state, without source positions. Their messages may
// hold secrets.
func (s *State) FailedChecks() []FailedCheck { return failedChecks(s.checks) }

func fails(status string) bool { return status == "fail" || status == "error" }

func failedChecks(results []CheckResult) (failed []FailedCheck) {
	for _, result := range results {
		for _, object := range result.Objects {
			if result.Kind != checkBlock || !fails(object.Status) {
				continue
			}
			if len(object.Messages) == 0 {
				failed = append(failed, FailedCheck{Address: object.Address})
			}
			for _, message := range object.Messages {
				failed = append(failed, FailedCheck{Address: object.Address, Message: strings.TrimSpace(message)})
			}
		}
	}
	slices.SortFunc(failed, func(a, b FailedCheck) int {
		return cmp.Or(compareAddresses(a.Address, b.Address), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(failed)
}
