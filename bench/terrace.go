package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// terrace is a workload as Stacks files, with its state in the default store.
type terrace struct{ *place }

// runDocument is the part of `--json` that shows what was done.
type runDocument struct {
	Deployments []struct {
		Findings   []struct{ Source string }
		Components []struct {
			Address, Status string
			Resources       []struct{ Address string }
		}
	}
}

func settings(scan bool) string { return fmt.Sprintf("checkov {\n  enable = %t\n}\n", scan) }

func (b *bench) newTerrace(ctx context.Context, w *workload) (*terrace, error) {
	p, err := b.newPlace(ctx, w)
	if err != nil {
		return nil, err
	}
	components := w.requirements() + w.eachProvider("provider \"%[1]s\" \"main\" {\n  config {%[2]s}\n}\n") +
		"variable \"name\" { type = string }\nvariable \"folder\" { type = string }\n"
	for _, c := range w.components {
		inputs := "name = var.name, folder = var.folder"
		for _, need := range c.needs {
			inputs += fmt.Sprintf(", %[1]s = component.%[1]s.id", need)
		}
		components += fmt.Sprintf("\ncomponent %[1]q {\n  source = \"./modules/%[1]s\"\n  inputs = { %[2]s }\n  providers = {\n%[3]s  }\n}\n",
			c.name, inputs, w.eachProvider("    %[1]s = provider.%[1]s.main\n"))
	}
	var deployments string
	for _, d := range w.deployments {
		deployments += fmt.Sprintf("deployment %q {\n  inputs = { %s }\n}\n", d, p.inputs(d))
	}
	files := w.modules()
	files["main.tfcomponent.hcl"], files["main.tfdeploy.hcl"] = components, deployments
	files["terrace.hcl"], files[lockFile] = settings(false), p.lock
	return &terrace{p}, writeFiles(p.dir, files)
}

func (t *terrace) command(ctx context.Context, args ...string) (sample, runDocument, error) {
	var doc runDocument
	s, out, err := t.run(ctx, "terrace", append(args, "--json", "--parallelism", strconv.Itoa(t.parallelism))...)
	if err == nil {
		err = json.Unmarshal(out, &doc)
	}
	return s, doc, err
}

func (t *terrace) apply(ctx context.Context) (sample, error) {
	s, doc, err := t.command(ctx, "apply", "--auto-approve=all")
	if err != nil {
		return s, err
	}
	return s, doc.check(t.work.units(), func(_, status string, changes int) bool { return status == "applied" && changes > 0 })
}

// plan wants one change in the edited component, if one is named, and none in the others.
func (t *terrace) plan(ctx context.Context, edited string, flags ...string) (sample, runDocument, error) {
	s, doc, err := t.command(ctx, append([]string{"plan"}, flags...)...)
	if err != nil {
		return s, doc, err
	}
	return s, doc, doc.check(t.work.units(), func(address, status string, changes int) bool {
		if address == edited {
			return status == "planned" && changes == 1
		}
		return changes == 0 && (status == "no_changes" || status == "skipped" && slices.Contains(flags, "--changed"))
	})
}

// planAndScan plans with Checkov on and nothing in its cache.
func (t *terrace) planAndScan(ctx context.Context) (sample, error) {
	err := errors.Join(os.RemoveAll(filepath.Join(t.cache(), "checkov")), writeFiles(t.dir, map[string]string{"terrace.hcl": settings(true)}))
	if err != nil {
		return sample{}, err
	}
	s, doc, err := t.plan(ctx, "")
	for _, d := range doc.Deployments {
		if err == nil && !slices.ContainsFunc(d.Findings, func(f struct{ Source string }) bool { return f.Source == "checkov" }) {
			err = errors.New("a deployment has no finding from Checkov, though its network has no flow logs")
		}
	}
	return s, errors.Join(err, writeFiles(t.dir, map[string]string{"terrace.hcl": settings(false)}))
}

func (t *terrace) state(ctx context.Context, deployment, component string) ([]byte, error) {
	_, out, err := t.run(ctx, "terrace", "state", "pull", "-d", deployment, "-c", component)
	return out, err
}

func (doc runDocument) check(units int, expected func(address, status string, changes int) bool) error {
	seen := 0
	for _, d := range doc.Deployments {
		for _, c := range d.Components {
			seen++
			if !expected(c.Address, c.Status, len(c.Resources)) {
				return fmt.Errorf("terrace left %s as %s, with the changes %v", c.Address, c.Status, c.Resources)
			}
		}
	}
	if seen != units {
		return fmt.Errorf("terrace reported %d units, not %d", seen, units)
	}
	return nil
}
