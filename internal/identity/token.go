package identity

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/google/uuid"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
)

// lifetime covers a whole phase, since providers present the token again when their cloud session ends.
var lifetime = map[stack.Phase]time.Duration{stack.Planning: 2 * time.Hour, stack.Applying: 6 * time.Hour}

// Request says whom a token is for.
type Request struct {
	Identity   stack.Identity
	Stack      string // "" is "default", as is an empty Deployment
	Deployment string
	Phase      stack.Phase
	RunID      string
	Audience   []string
	Now        time.Time // zero is the present
}

// claims are named as on HCP, so that existing trust conditions carry over.
type claims struct {
	jwt.Claims
	AuthorizedParty  string      `json:"azp,omitempty"`
	Operation        stack.Phase `json:"terraform_operation"`
	Deployment       string      `json:"terraform_stack_deployment_name"`
	StackID          string      `json:"terraform_stack_id"`
	StackName        string      `json:"terraform_stack_name"`
	ProjectID        string      `json:"terraform_project_id"`
	ProjectName      string      `json:"terraform_project_name"`
	OrganizationID   string      `json:"terraform_organization_id"`
	OrganizationName string      `json:"terraform_organization_name"`
	PlanID           string      `json:"terraform_plan_id"`
}

// Mint returns a new signed token. It is a secret, and must not be stored.
func (k *Keys) Mint(r Request) (string, error) {
	if err := k.check(); err != nil {
		return "", err
	}
	id, err := resolve(r.Identity)
	if err != nil {
		return "", err
	}
	r.Stack, r.Deployment = cmp.Or(r.Stack, "default"), cmp.Or(r.Deployment, "default")
	sub, err := subject(id, r.Stack, r.Deployment, r.Phase)
	if err != nil {
		return "", err
	}
	if len(r.Audience) == 0 || slices.Contains(r.Audience, "") {
		return "", diag.Errorf("Identity token has no audience",
			`Give the identity_token block an audience with no empty entry, such as ["aws.workload.identity"].`)
	}
	if r.Now.IsZero() {
		r.Now = time.Now()
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: k.Signing.JWK}, new(jose.SignerOptions).WithType("JWT"))
	if err != nil {
		return "", fmt.Errorf("signing an identity token: %w", err)
	}
	return jwt.Signed(signer).Claims(claims{
		Claims: jwt.Claims{
			Issuer:    id.Issuer,
			Subject:   sub,
			Audience:  r.Audience,
			ID:        uuid.NewString(),
			IssuedAt:  jwt.NewNumericDate(r.Now),
			NotBefore: jwt.NewNumericDate(r.Now),
			Expiry:    jwt.NewNumericDate(r.Now.Add(lifetime[r.Phase])),
		},
		AuthorizedParty:  authorizedParty(r.Audience),
		Operation:        r.Phase,
		Deployment:       r.Deployment,
		StackID:          "st-" + digest(id.Organization, id.Project, r.Stack),
		StackName:        r.Stack,
		ProjectID:        "prj-" + digest(id.Organization, id.Project),
		ProjectName:      id.Project,
		OrganizationID:   "org-" + digest(id.Organization),
		OrganizationName: id.Organization,
		PlanID:           r.RunID,
	}).Serialize()
}

// authorizedParty picks one of several audiences. AWS accepts a token with several only if it has an azp claim, and then
// uses that as the audience.
func authorizedParty(audience []string) string {
	if len(audience) == 1 {
		return ""
	}
	if forAWS, _ := audiencesFor("aws", audience); slices.Contains(audience, forAWS[0]) {
		return forAWS[0]
	}
	return audience[0]
}
