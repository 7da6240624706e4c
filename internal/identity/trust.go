package identity

import (
	"bytes"
	"cmp"
	"embed"
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/stack"
)

//go:embed templates/*.tmpl
var templates embed.FS

type cloudRules struct {
	audiences []string // how the audiences meant for this cloud begin; the first is the default
	maxName   int      // the longest name of a role, application or service account
}

var clouds = map[string]cloudRules{
	"aws":   {[]string{"aws.workload.identity", "sts.amazonaws.com"}, 64},
	"azure": {[]string{azureExchange}, 120},
	"gcp":   {[]string{"gcp.workload.identity", "//iam.googleapis.com/", "https://iam.googleapis.com/"}, 30},
}

// trustData is what the templates see. Every string in it reaches the code through quote.
type trustData struct {
	Issuer, Name, SubjectPrefix string
	Audiences                   []string
	Deployments                 []trustedDeployment
}

type trustedDeployment struct{ Key, Name, PlanName, Plan, Apply string }

// Trust returns a root module that gives each deployment two cloud identities: a read-only one for its plans, and one
// that only its applies can assume. Pass the audiences of all the stack's tokens: those of other clouds are left out.
func Trust(cloud string, id stack.Identity, stackName string, deployments []string, audiences []string) ([]byte, error) {
	rules, ok := clouds[cloud]
	if !ok {
		return nil, diag.Errorf("Unknown cloud", "Terrace writes trust for aws, azure and gcp, not for %q.%s",
			cloud, diag.Suggest(cloud, slices.Collect(maps.Keys(clouds))))
	}
	id, err := resolve(id)
	if err != nil {
		return nil, err
	}
	if id.Issuer == DefaultIssuer || !strings.HasPrefix(id.Issuer, "https://") {
		return nil, diag.Errorf("No public issuer",
			"A cloud fetches the issuer's keys over https. In terrace.hcl, set issuer in the identity block to the URL "+
				"where you host the files of `terrace identity export`.").At(id.Pos)
	}
	if len(deployments) == 0 {
		return nil, diag.Errorf("No deployments", "The stack has no deployment to trust. Add one first.")
	}
	stackName = cmp.Or(stackName, "default")
	data := trustData{
		Issuer:        id.Issuer,
		Name:          rules.name(id, stackName),
		SubjectPrefix: subjectPrefix(id, stackName),
	}
	data.Audiences, err = audiencesFor(cloud, audiences)
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Compact(slices.Sorted(slices.Values(deployments))) {
		d := trustedDeployment{Key: key, Name: rules.name(id, stackName, key), PlanName: rules.name(id, "plan", stackName, key)}
		d.Plan, err = subject(id, stackName, key, stack.Planning)
		if err != nil {
			return nil, err
		}
		d.Apply, err = subject(id, stackName, key, stack.Applying)
		if err != nil {
			return nil, err
		}
		data.Deployments = append(data.Deployments, d)
	}

	t, err := template.New("").Funcs(template.FuncMap{"quote": quote}).ParseFS(templates, "templates/*.tmpl")
	if err != nil {
		return nil, err
	}
	var code bytes.Buffer
	if err := t.ExecuteTemplate(&code, cloud+".tmpl", data); err != nil {
		return nil, err
	}
	return hclwrite.Format(code.Bytes()), nil
}

func quote(s string) string { return string(hclwrite.TokensForValue(cty.StringVal(s)).Bytes()) }

func (c cloudRules) owns(audience string) bool {
	return slices.ContainsFunc(c.audiences, func(prefix string) bool { return strings.HasPrefix(audience, prefix) })
}

// audiencesFor drops the audiences of other clouds, so that a token given to one cloud does not work in another.
func audiencesFor(cloud string, all []string) ([]string, error) {
	kept := slices.Compact(slices.Sorted(slices.Values(all)))
	for other, rules := range clouds {
		kept = slices.DeleteFunc(kept, func(a string) bool { return a == "" || other != cloud && rules.owns(a) })
	}
	// Beside the cloud's usual audience, an unknown one is for some other service, such as Vault.
	if rules := clouds[cloud]; slices.ContainsFunc(kept, rules.owns) {
		kept = slices.DeleteFunc(kept, func(a string) bool { return !rules.owns(a) })
	}
	switch {
	case len(kept) == 0:
		return clouds[cloud].audiences[:1], nil
	case len(kept) > 1 && cloud == "azure":
		return nil, diag.Errorf("Too many audiences for Azure",
			"An Azure credential takes one audience, and the stack's tokens have %q. Give the one for Azure the audience %q.",
			kept, clouds[cloud].audiences[0])
	}
	return kept, nil
}

var notNameSafe = regexp.MustCompile(`[^a-z0-9]+`)

// name returns a name that is valid in every cloud. The digest keeps names distinct after they are shortened and lowercased.
func (c cloudRules) name(id stack.Identity, parts ...string) string {
	suffix := "-" + digest(append([]string{id.Organization, id.Project}, parts...)...)[:6]
	name := notNameSafe.ReplaceAllString(strings.ToLower("terrace-"+strings.Join(parts, "-")), "-")
	return strings.TrimRight(name[:min(len(name), c.maxName-len(suffix))], "-") + suffix
}
