package identity

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/testenv"
)

// engineIn writes code to a new folder, and returns a way to run the engine there.
func engineIn(t *testing.T, engine string, code []byte, env ...string) func(args ...string) []byte {
	tool, dir := testenv.Tool(t, engine), t.TempDir()
	env = append(testenv.Env(t), env...)
	must(t, os.WriteFile(filepath.Join(dir, "main.tf"), code, 0o644))
	return func(args ...string) []byte {
		t.Helper()
		cmd := exec.Command(tool, args...)
		cmd.Dir, cmd.Env = dir, env
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s %v: %v\n%s", engine, args, err, out)
		}
		return out
	}
}

func TestAzureAndGCPTrustAreValid(t *testing.T) {
	testenv.Long(t)
	testenv.Providers(t, "azuread", "azurerm", "google")
	deployments := []string{`odd "${name}" %{if}`}
	for i := range 25 {
		deployments = append(deployments, fmt.Sprint("d", i))
	}
	for _, cloud := range []string{"azure", "gcp"} {
		code, err := Trust(cloud, acme, "shop", deployments, nil)
		must(t, err)
		for _, engine := range testenv.SomeEngines() {
			run := engineIn(t, engine, code)
			run("init")
			run("validate")
			run("fmt", "-check")
		}
		if n := strings.Count(string(code), ":operation:"); n != 2*len(deployments) {
			t.Errorf("%s: %d subjects for %d deployments", cloud, n, len(deployments))
		}
	}
}

func TestAWSRolesTrustWhatIsMinted(t *testing.T) {
	testenv.Long(t)
	testenv.Providers(t, "aws")
	code, err := Trust("aws", acme, "shop", []string{"dev", "prd"}, []string{"api://AzureADTokenExchange", "cloud"})
	must(t, err)
	run := engineIn(t, "tofu", code, "AWS_ENDPOINT_URL="+testenv.Moto(t, "MOTO_IAM_LOAD_MANAGED_POLICIES=true"),
		"AWS_REGION=us-east-1", "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test")
	run("init")
	run("apply", "-auto-approve") // which validates first

	var state struct {
		Resources []struct {
			Instances []struct {
				Attributes struct {
					Name, Role string
					Trust      string `json:"assume_role_policy"`
					Policy     string `json:"policy_arn"`
				}
			}
		}
	}
	must(t, json.Unmarshal(run("state", "pull"), &state))
	trusts, policies := map[string]string{}, map[string]string{}
	for _, resource := range state.Resources {
		for _, instance := range resource.Instances {
			a := instance.Attributes
			trusts[a.Name] = a.Trust
			policies[a.Role] += a.Policy
		}
	}
	keys, r := newKeys(t), request(acme)
	planner, applier := clouds["aws"].name(acme, "plan", "shop", "prd"), clouds["aws"].name(acme, "shop", "prd")
	for phase, role := range map[stack.Phase]string{stack.Planning: planner, stack.Applying: applier} {
		r.Phase = phase
		trust, sub := trusts[role], claimsOf(t, mint(t, keys, r))["sub"]
		if !strings.Contains(trust, fmt.Sprintf("%q", sub)) || strings.Count(trust, ":operation:") != 1 ||
			!regexp.MustCompile(`"id.example.com:aud":(\["cloud"\]|"cloud")`).MatchString(trust) {
			t.Errorf("the role for %s trusts %s", sub, trust)
		}
	}
	if policies[planner] != "arn:aws:iam::aws:policy/ReadOnlyAccess" || policies[applier] != "" {
		t.Errorf("the roles have the policies %v", policies)
	}
}

func TestGCPTrustIsFormattedAndNamesEachSubject(t *testing.T) {
	code, err := Trust("gcp", acme, "shop", []string{"prd"}, nil)
	must(t, err)
	engineIn(t, "tofu", code)("fmt", "-check")
	for _, want := range []string{`:prd:operation:plan"`, `:prd:operation:apply"`, `"organization:acme:project:web:stack:shop:")`} {
		if !strings.Contains(string(code), want) {
			t.Errorf("no %s in\n%s", want, code)
		}
	}
}

func TestNamesFitAndStayApart(t *testing.T) {
	serviceAccount := regexp.MustCompile(`^[a-z][-a-z0-9]{4,28}[a-z0-9]$`)
	seen := map[string]bool{}
	for _, deployment := range []string{"eu_west", "eu-west", "EU-west", "é", "production-europe-1", "production-europe-2"} {
		name := clouds["gcp"].name(acme, "shop", deployment)
		if !serviceAccount.MatchString(name) || seen[name] {
			t.Errorf("%s is named %s", deployment, name)
		}
		seen[name] = true
	}
}

func TestAudiences(t *testing.T) {
	const azure, aws = "api://AzureADTokenExchange", "aws.workload.identity"
	for _, c := range []struct {
		cloud     string
		all, want []string
	}{
		{"azure", nil, []string{azure}},
		{"azure", []string{aws, azure, "vault", azure}, []string{azure}},
		{"azure", []string{"a", "b"}, nil},
		{"aws", []string{azure}, []string{aws}},
		{"aws", []string{"vault", "sts.amazonaws.com", aws}, []string{aws, "sts.amazonaws.com"}},
		{"gcp", []string{"mine", aws}, []string{"mine"}},
	} {
		if got, err := audiencesFor(c.cloud, c.all); !slices.Equal(got, c.want) || (err != nil) != (c.want == nil) {
			t.Errorf("%s %v: got %v, %v", c.cloud, c.all, got, err)
		}
	}
}

func TestTrustRefusesWhatNoCloudCouldUse(t *testing.T) {
	for _, c := range []struct {
		cloud       string
		id          stack.Identity
		deployments []string
		want        string
	}{
		{"azur", acme, []string{"prd"}, `Did you mean "azure"?`},
		{"aws", stack.Identity{}, []string{"prd"}, "set issuer"},
		{"aws", stack.Identity{Issuer: "http://127.0.0.1:8080"}, []string{"prd"}, "set issuer"},
		{"aws", acme, nil, "no deployment"},
		{"gcp", acme, []string{strings.Repeat("d", 80)}, "too long"},
	} {
		if _, err := Trust(c.cloud, c.id, "shop", c.deployments, nil); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
