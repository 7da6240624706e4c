package config

import (
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/addr"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
)

const (
	day            = 24 * time.Hour
	defaultTimeout = day
	// MaxRequired is the most approvers that can be asked for.
	MaxRequired = 100
)

var autoRules = []string{string(stack.AutoNone), string(stack.AutoCreateOnly), string(stack.AutoNoDestroy), string(stack.AutoAll)}

// decodeApproval overrides the settings in a one by one, except that protect patterns are added to those it has.
func decodeApproval(s *section, a *stack.Approval) {
	a.Pos = s.pos
	var auto, timeout string
	if s.text("auto", &auto) {
		if slices.Contains(autoRules, auto) {
			a.Auto = stack.Auto(auto)
		} else {
			s.invalid("auto", "%q is not one of %s.%s", auto, strings.Join(autoRules, ", "), diag.Suggest(auto, autoRules))
		}
	}
	for _, item := range s.list("protect") {
		p := addr.Pattern(strings.TrimSpace(item.Text))
		if slices.Contains(a.Protect, p) {
			continue
		}
		places := map[addr.Pattern]diag.Pos{p: item.Pos} // a new map, since deployments share the stack's
		maps.Copy(places, a.ProtectAt)
		a.Protect, a.ProtectAt = append(a.Protect, p), places
	}
	if s.text("timeout", &timeout) {
		if d, err := ParseDuration(timeout); err == nil && d > 0 {
			a.Timeout = d
		} else {
			s.invalid("timeout", `Give a time above zero with its unit, such as "30m", "24h" or "7d".`)
		}
	}
	if value, ok := s.value("required", cty.Number, "Give a number of approvals."); ok {
		if n, exact := value.AsBigFloat().Int64(); exact == big.Exact && n >= 1 && n <= MaxRequired {
			a.Required = int(n)
		} else {
			s.invalid("required", "Give a whole number from 1 to %d. To apply without a person, set auto.", MaxRequired)
		}
	}
	if allow := true; s.boolean("allow_author", &allow) {
		a.ExcludeAuthor = !allow
	}
	if notify := s.list("notify"); notify != nil {
		a.Notify = texts(notify)
	}
	s.text("instructions", &a.Instructions)
}

// ParseDuration adds whole days to Go's units.
func ParseDuration(text string) (time.Duration, error) {
	if number, ok := strings.CutSuffix(text, "d"); ok {
		days, err := strconv.ParseUint(number, 10, 16)
		return time.Duration(days) * day, err
	}
	return time.ParseDuration(text)
}
