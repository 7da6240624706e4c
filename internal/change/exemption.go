package change

import "github.com/terrace/terrace/internal/diag"

// Skip is a check that a comment in the code turns off for a block: the comment's own, or one in the module that it calls.
type Skip struct {
	ID       string `json:"id"`
	Resource string `json:"resource"` // without instance keys
	Reason   string `json:"reason,omitempty"`
	diag.Pos
}

// Exemption is one thing that Checkov's settings leave out.
type Exemption struct {
	Kind     ExemptionKind `json:"kind"`
	Value    string        `json:"value"`
	Resource string        `json:"resource,omitempty"` // in a baseline
	Dir      string        `json:"dir"`                // the module that it holds for; "." for all
}

// ExemptionKind says what an Exemption's value is.
type ExemptionKind string

// The kinds.
const (
	SkippedCheck ExemptionKind = "skip-check"
	SkippedPath  ExemptionKind = "skip-path"
	OnlyChecks   ExemptionKind = "check" // all that count, joined by commas
	Baselined    ExemptionKind = "baseline"
)
