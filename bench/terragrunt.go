package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// terragrunt is a workload as one Terragrunt unit for each deployment and component.
type terragrunt struct{ *place }

const s3State = `remote_state {
  backend  = "s3"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config = {
    bucket                      = %q
    key                         = "%s/${path_relative_to_include()}.tfstate"
    region                      = "us-east-1"
    endpoints                   = { s3 = %q }
    use_path_style              = true
    use_lockfile                = true
    skip_credentials_validation = true
    skip_metadata_api_check     = true
    skip_requesting_account_id  = true
  }
}
`

const localState = `remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "%s/state/${path_relative_to_include()}.tfstate" }
}
`

const generateProviders = `
generate "providers" {
  path      = "providers.tf"
  if_exists = "overwrite"
  contents  = <<END
%sEND
}
`

const unitFile = `include "root" {
  path = find_in_parent_folders("root.hcl")
}

terraform {
  source = "../../../modules/%s"
}
%s
inputs = { %s }
`

func (b *bench) newTerragrunt(ctx context.Context, w *workload) (*terragrunt, error) {
	p, err := b.newPlace(ctx, w)
	if err != nil {
		return nil, err
	}
	t := &terragrunt{p}
	root := fmt.Sprintf(localState, filepath.ToSlash(p.root))
	if t.usesS3() {
		root = fmt.Sprintf(s3State, stateBucket, filepath.Base(p.root), b.moto.url)
	}
	files := w.modules()
	files["live/root.hcl"] = root + fmt.Sprintf(generateProviders, w.providerBlocks())
	for _, d := range w.deployments {
		for _, c := range w.components {
			dependencies, inputs := "", p.inputs(d)
			for _, need := range c.needs {
				dependencies += fmt.Sprintf("\ndependency %[1]q {\n  config_path = \"../%[1]s\"\n}\n", need)
				inputs += fmt.Sprintf(", %[1]s = dependency.%[1]s.outputs.id", need)
			}
			unit := "live/" + d + "/" + c.name + "/"
			files[unit+"terragrunt.hcl"], files[unit+lockFile] = fmt.Sprintf(unitFile, c.name, dependencies, inputs), p.lock
		}
	}
	return t, writeFiles(p.dir, files)
}

func (t *terragrunt) usesS3() bool { return t.work == awsWorkload }

// runAll wants the engine to print proof once for each unit.
// With OpenTofu, Terragrunt shares a provider cache folder between units by default.
func (t *terragrunt) runAll(ctx context.Context, proof string, args ...string) (sample, error) {
	flags := []string{
		"run", "--all", "--working-dir", filepath.Join(t.dir, "live"), "--tf-path", "tofu",
		"--non-interactive", "--no-color", "--use-partial-parse-config-cache", "--parallelism", strconv.Itoa(t.parallelism),
	}
	if t.usesS3() {
		flags = append(flags, "--dependency-fetch-output-from-state")
	}
	s, out, err := t.run(ctx, "terragrunt", slices.Concat(flags, args)...)
	if n := bytes.Count(out, []byte(proof)); err == nil && n != t.work.units() {
		err = fmt.Errorf("terragrunt printed %q for %d units, not %d:\n%s", proof, n, t.work.units(), tail(out))
	}
	return s, err
}

func (t *terragrunt) apply(ctx context.Context) (sample, error) {
	return t.runAll(ctx, "Apply complete!", "--", "apply", "-input=false")
}

func (t *terragrunt) plan(ctx context.Context) (sample, error) {
	return t.runAll(ctx, "No changes.", "--no-auto-init", "--", "plan", "-input=false", "-detailed-exitcode")
}

func (t *terragrunt) state(ctx context.Context, deployment, component string) ([]byte, error) {
	name := deployment + "/" + component + ".tfstate"
	if t.usesS3() {
		return t.moto.read(ctx, filepath.Base(t.root)+"/"+name)
	}
	return os.ReadFile(filepath.Join(t.root, "state", filepath.FromSlash(name)))
}
