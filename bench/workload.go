package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// workload is what both tools are given, each in its own files.
type workload struct {
	providers   map[string]string // the settings of each
	deployments []string
	components  []component
}

// component is a module with the variables name, folder and one for each that it needs, and the output id.
type component struct {
	name  string
	needs []string
	body  string
}

// The address comes from AWS_ENDPOINT_URL.
const awsSettings = `
    region                      = "us-east-1"
    s3_use_path_style           = true
    skip_credentials_validation = true
    skip_metadata_api_check     = true
    skip_requesting_account_id  = true
`

var awsWorkload = &workload{
	providers:   map[string]string{"aws": awsSettings},
	deployments: []string{"dev", "prd"},
	components: []component{
		{name: "network", body: subnet("a", 1) + subnet("b", 2) + subnet("c", 3) + `
resource "aws_vpc" "main" {
  cidr_block = "10.0.0.0/16"
  tags       = { Name = var.name }
}

output "id" { value = aws_vpc.main.id }
`},
		{name: "firewall", needs: []string{"network"}, body: `
resource "aws_security_group" "web" {
  name   = var.name
  vpc_id = var.network
  tags   = { Name = var.name }
  ingress {
    protocol    = "tcp"
    from_port   = 443
    to_port     = 443
    cidr_blocks = ["10.0.0.0/8"]
  }
}

output "id" { value = aws_security_group.web.id }
`},
		{name: "gateway", needs: []string{"network", "firewall"}, body: `
resource "aws_internet_gateway" "main" {
  vpc_id = var.network
  tags   = { Name = var.name, Firewall = var.firewall }
}

output "id" { value = aws_internet_gateway.main.id }
`},
	},
}

func subnet(zone string, n int) string {
	return fmt.Sprintf(`
resource "aws_subnet" %[1]q {
  vpc_id            = aws_vpc.main.id
  availability_zone = "us-east-1%[1]s"
  cidr_block        = "10.0.%[2]d.0/24"
  tags              = { Name = var.name }
}
`, zone, n)
}

var lightWorkload = &workload{
	providers:   map[string]string{"random": "", "local": ""},
	deployments: []string{"dev", "stg", "prd"},
	components:  []component{light("top"), light("left", "top"), light("right", "top"), light("bottom", "left", "right")},
}

func light(name string, needs ...string) component {
	content := "${random_pet.main.id}"
	for _, need := range needs {
		content += " ${var." + need + "}"
	}
	return component{name: name, needs: needs, body: pet(name) + fmt.Sprintf(`
resource "local_file" "main" {
  filename = "${var.folder}/${var.name}-%s.txt"
  content  = %q
}
`, name, content)}
}

func pet(name string) string {
	return fmt.Sprintf(`
resource "random_pet" "main" {
  prefix = "${var.name}-%s"
}

output "id" { value = random_pet.main.id }
`, name)
}

// wideWorkload has n independent components. No two modules have the same text.
func wideWorkload(n int) *workload {
	w := &workload{providers: map[string]string{"random": ""}, deployments: []string{"dev"}}
	for i := range n {
		name := fmt.Sprintf("part%03d", i)
		w.components = append(w.components, component{name: name, body: pet(name)})
	}
	return w
}

func (w *workload) units() int { return len(w.deployments) * len(w.components) }

// eachProvider joins a piece of text for each provider, whose name is %[1]s and whose settings are %[2]s.
func (w *workload) eachProvider(text string) string {
	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(w.providers)) {
		out.WriteString(strings.NewReplacer("%[1]s", name, "%[2]s", w.providers[name]).Replace(text))
	}
	return out.String()
}

func (w *workload) requirements() string {
	return "required_providers {\n" + w.eachProvider("  %[1]s = { source = \"hashicorp/%[1]s\", version = \">= 2.0\" }\n") + "}\n"
}

func (w *workload) providerBlocks() string { return w.eachProvider("provider \"%[1]s\" {%[2]s}\n") }

func (c component) file() string { return "modules/" + c.name + "/main.tf" }

func (w *workload) module(c component) string {
	text := "terraform {\n" + w.requirements() + "}\n\n"
	for _, name := range append([]string{"name", "folder"}, c.needs...) {
		text += fmt.Sprintf("variable %q { type = string }\n", name)
	}
	return text + c.body
}

func (w *workload) modules() map[string]string {
	files := map[string]string{}
	for _, c := range w.components {
		files[c.file()] = w.module(c)
	}
	return files
}

var resourceLine = regexp.MustCompile(`(?m)^resource "(\w+)" "(\w+)"`)

func (c component) resources() (addresses []string) {
	for _, m := range resourceLine.FindAllStringSubmatch(c.body, -1) {
		addresses = append(addresses, m[1]+"."+m[2])
	}
	slices.Sort(addresses)
	return addresses
}

// checkState wants exactly the module's resources, each with the name somewhere in its values.
func (c component) checkState(text []byte, name string) error {
	var state struct {
		Resources []struct {
			Type, Name string
			Instances  []json.RawMessage
		}
	}
	if err := json.Unmarshal(text, &state); err != nil {
		return fmt.Errorf("reading the state of %s: %w", c.name, err)
	}
	var got []string
	for _, r := range state.Resources {
		for _, instance := range r.Instances {
			if !strings.Contains(string(instance), name) {
				return fmt.Errorf("%s.%s in %s is not named %s", r.Type, r.Name, c.name, name)
			}
			got = append(got, r.Type+"."+r.Name)
		}
	}
	slices.Sort(got)
	if !slices.Equal(got, c.resources()) {
		return fmt.Errorf("the state of %s has %v, not %v", c.name, got, c.resources())
	}
	return nil
}

func (w *workload) checkStates(ctx context.Context, read func(ctx context.Context, deployment, component string) ([]byte, error)) error {
	for _, d := range w.deployments {
		for _, c := range w.components {
			state, err := read(ctx, d, c.name)
			if err == nil {
				err = c.checkState(state, "bench-"+d)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", d, err)
			}
		}
	}
	return nil
}
