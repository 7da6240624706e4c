package filedeps

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace/terrace/internal/diag"
)

// role is how likely an argument is to be a file's path. Provider schemas do not say, so it is guessed from the
// argument's name.
type role int

const (
	notPath  role = iota // never a path
	plain                // a path only if the value looks like one, or is the name of an existing file
	pathLike             // also a path if it is the name of a folder, as in path = "src"; but not path = "/"
	likely               // a path, unless the value is absolute
	certain              // always a path
	pattern              // any value is a pattern of file names
	output               // the file is written
	command              // it is given to a program
)

// roles has the roles of specific arguments. A key is the block's type followed by the names that lead to the argument.
var roles = map[string]role{
	"data.local_file.filename": certain, "data.local_sensitive_file.filename": certain,
	"local_file.filename": output, "local_sensitive_file.filename": output,
	"archive_file.output_path": output, "template_dir.destination_dir": output,
	"archive_file.source.filename": notPath, "archive_file.excludes": notPath,
	"cloudinit_config.part.filename": notPath, "template_cloudinit_config.part.filename": notPath,
	"aws_lambda_function.filename": certain, "aws_lambda_layer_version.filename": certain,
	"aws_synthetics_canary.zip_file": certain, "databricks_notebook.source": certain,
	"kubectl_path_documents.pattern": pattern, "kubectl_filename_list.pattern": pattern,
	"google_cloudbuild_trigger.filename": plain, "github_repository_file.file": notPath,
	"gitlab_repository_file.file_path": notPath,
	"file.source":                      certain, "file.destination": notPath, "remote-exec.script": certain, "remote-exec.scripts": certain, "remote-exec.inline": notPath,
}

const remoteState = "terraform_remote_state"

// programs lists the resource types, nested blocks and arguments that run a local program, which may read any file.
var programs = []string{
	"external", "local_command", "toolbox_external", "shell_script", "shell_sensitive_script", "exec_persisted", "oneshot",
	"ansible_playbook", "ansible_playbook_run", "packer_image", "ko_build", "ko_image", "ko_resolve", "apko_build",
	"kustomization", "kustomization_build", "kustomization_overlay", "helmfile_release_set", "helmfile_release", "docker_compose",
	"docker_image.build", "docker_registry_image.build", "helm_release.postrender", "helm_template.postrender",
	"helm_release.dependency_update", "provider.exec", "provider.kubernetes.exec",
}

// owner is the block that an argument belongs to.
type owner struct {
	mode string // resource, data, provider and so on
	kind string // a resource's type, a provisioner's, or else the mode
}

func (o owner) isProgram(keys []string) bool {
	if len(keys) == 0 && o.mode == "data" && strings.HasPrefix(o.kind, "git_") { // the git providers read the repository
		return true
	}
	return slices.Contains(programs, strings.Join(append([]string{o.kind}, keys...), "."))
}

func (o owner) roleOf(keys []string) role {
	name, key := strings.Join(append([]string{o.kind}, keys...), "."), keys[len(keys)-1]
	if known, ok := roles[o.mode+"."+name]; ok {
		return known
	}
	if known, ok := roles[name]; ok {
		return known
	}
	switch {
	case o.kind == "terraform_data" || o.kind == "null_resource" || o.kind == "null_data_source" || strings.HasPrefix(o.kind, "random_"):
		return notPath
	case key == "source" && len(keys) == 1 && hasSuffix(o.kind, "_object", "_blob", "_file"):
		return certain
	case len(keys) == 1 && slices.Contains([]string{"source_dir", "source_file", "source_path", "config_path", "config_paths", "local_path"}, key):
		return certain
	case key == "filename" || hasSuffix(key, "_filename", "_file", "_files", "_dir", "_file_path") && key != "working_dir":
		return likely
	}
	return roleOfKey(key)
}

// roleOfKey guesses a role from a name alone. The name may be an argument's or a map key.
func roleOfKey(key string) role {
	switch {
	case slices.Contains([]string{"description", "error_message", "tags", "tags_all", "default_tags", "labels", "annotations", "triggers", "keepers"}, key),
		strings.HasPrefix(key, "exclude"):
		return notPath
	case slices.ContainsFunc([]string{"dir", "path", "file", "source", "context", "folder", "template", "chart", "package"}, func(word string) bool {
		return strings.Contains(strings.ReplaceAll(key, "resource", ""), word)
	}):
		return pathLike
	}
	return plain
}

func hasSuffix(name string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

// argument adds the files that an argument's value may refer to, at any depth, to the answer. inner, if set, gives the
// roles of the value's own keys.
func (a *analysis) argument(v *value, at use, inner func(key string) role, r role) {
	if v == nil || r == notPath || !a.spend(1+len(v.texts), at.Pos) {
		return
	}
	for _, text := range v.texts {
		a.argumentText(&value{texts: []string{text}, origin: v.origin}, at, r)
	}
	a.argument(v.rest, at, inner, r)
	for _, key := range v.keys.strings() {
		if isPath(key) && isKnown(key) {
			a.read(str(key), at, mention)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(v.fields)) {
		if isPath(key) {
			a.read(str(key), at, mention)
		}
		own := roleOfKey(key)
		if inner != nil {
			own = inner(key)
		}
		// The values in a map of paths, and a path-like attribute of an object, inherit the argument's role.
		if r == command || r > pathLike && own == pathLike {
			own = r
		} else if own == plain {
			own = min(r, pathLike)
		}
		a.argument(v.fields[key], at, nil, own)
	}
}

func (a *analysis) argumentText(v *value, at use, r role) {
	text := v.texts[0]
	bare := without(text, emptyMarks)
	switch {
	case r == command:
		for _, word := range words(text) {
			if isPath(word) || a.isFileName(word, at) {
				a.read(str(word), at, mention)
			}
		}
	case r == output:
		a.read(v, at, written)
	case r == pattern:
		a.read(&value{texts: globTexts(text), origin: v.origin}, at, listing)
	case r == certain:
		a.read(v, at, whole)
	case isAbsolute(bare):
		if isKnown(bare) && (r >= pathLike || bare[0] != '~') {
			a.answer.Absolute = append(a.answer.Absolute, bare)
		}
	case strings.Contains(bare, "://"):
		if scheme, rest, _ := strings.Cut(text, "://"); scheme == "file" || scheme == "fileb" {
			a.read(&value{texts: []string{rest}, origin: v.origin}, at, whole)
		}
	case r == likely || isPath(text):
		a.read(v, at, whole)
	case strings.ContainsAny(bare, "\n"+holes[2:]) || without(bare, holes) == "":
	case r == pathLike:
		a.read(v, at, whole)
	case a.isFileName(bare, at):
		a.read(v, at, oneFile)
	}
}

// isFileName reports whether a string that does not look like a path is nevertheless the name of an existing file.
func (a *analysis) isFileName(text string, at use) bool {
	return isKnown(text) && !isAbsolute(text) && !hasDotDot(text) && a.FS.Kind(path.Join(at.base, text)) == Regular
}

// metaArguments are evaluated, but no provider sees them.
var metaArguments = []string{"count", "for_each", "provider", "providers", "depends_on"}

// body adds the files that a block's arguments may read to the answer, and returns the arguments' values by name.
func (s scope) body(body *hclsyntax.Body, o owner, keys []string) map[string]*value {
	fields := map[string]*value{}
	attrs := attributesOf(body)
	for _, attr := range attrs {
		fields[attr.Name] = s.eval(attr.Expr)
	}
	for _, attr := range attrs {
		if len(keys) > 0 || !slices.Contains(metaArguments, attr.Name) {
			s.setting(fields, o, extend(keys, attr.Name), use{Pos: diag.PosOf(attr.SrcRange), base: cmp.Or(s.base, s.root)})
		}
	}
	for _, b := range body.Blocks {
		at := diag.PosOf(b.TypeRange)
		switch {
		case b.Type == "provisioner" && len(b.Labels) == 1:
			s.provisioner(b, fields)
		case b.Type == "lifecycle" || b.Type == "connection":
			s.evalBody(b.Body)
		case b.Type == "config" && len(keys) == 0 && (o.mode == "action" || o.mode == "provider"):
			s.body(b.Body, o, nil)
		case b.Type == "dynamic" && len(b.Labels) == 1:
			name := b.Labels[0]
			if attr := b.Body.Attributes["iterator"]; attr != nil {
				name = cmp.Or(hcl.ExprAsKeyword(attr.Expr), textOf(s.eval(attr.Expr)))
			}
			collection := s.eval(expressionOf(b.Body, "for_each"))
			inner := s.with(name, iterator(collection.keysOrIndexes(), collection))
			for _, content := range b.Body.Blocks {
				inner.nested(content.Body, o, extend(keys, b.Labels[0]), at, fields)
			}
		default:
			s.nested(b.Body, o, extend(keys, b.Type), at, fields)
		}
	}
	return fields
}

func (s scope) nested(body *hclsyntax.Body, o owner, keys []string, at diag.Pos, fields map[string]*value) {
	name := keys[len(keys)-1]
	if o.isProgram(keys) {
		s.runsProgram(at, "it runs a program in "+o.kind+"'s "+name)
	}
	if roleOfKey(name) == notPath {
		s.evalBody(body)
		return
	}
	fields[name] = union(fields[name], listOf(withUnknownRest(s.body(body, o, keys), o.kind)))
}

// setting records what one argument of a block may read or run. keys lead to the argument, and end with its name.
func (a *analysis) setting(fields map[string]*value, o owner, keys []string, at use) {
	name := keys[len(keys)-1]
	v, r := fields[name], o.roleOf(keys)
	at.what = name
	if v == nil || !a.spend(1, at.Pos) {
		return
	}
	isSet := len(v.texts) > 0 || v.rest != nil || len(v.fields) > 0
	switch {
	case o.isProgram(nil) || o.kind == "local-exec":
		r = max(r, command)
	case isSet && o.isProgram(keys):
		a.runsProgram(at.Pos, "it runs a program in "+o.kind+"'s "+name)
	case o.kind == "helm_release" && name == "chart" && fields["repository"] == nil:
		r = likely
	case o.kind == remoteState && name == "config" && slices.Contains(fields["backend"].strings(), "local"):
		a.read(v.field("path"), at, oneFile)
		a.read(v.field("workspace_dir"), at, whole)
		return
	case o.kind == "archive_file" && name == "source_dir" && fields["excludes"] != nil:
		for _, item := range fields["excludes"].items {
			at.except = append(at.except, textOf(item))
		}
	}
	// A nested block is an object in JSON, and in some providers.
	for _, block := range []*value{v, v.rest} {
		if block == nil {
			continue
		}
		for key, field := range block.fields {
			if field != nil && o.isProgram(extend(keys, key)) && (len(field.fields) > 0 || field.rest != nil) {
				a.runsProgram(at.Pos, "it runs a program in "+o.kind+"'s "+key)
			}
		}
	}
	a.argument(v, at, func(key string) role {
		if known, ok := roles[strings.Join(slices.Concat([]string{o.kind}, keys, []string{key}), ".")]; ok {
			return known
		}
		return roleOfKey(key)
	}, r)
	if r == output {
		fields[name] = concat(str(writtenMark), v)
	}
}

func (s scope) provisioner(b *hclsyntax.Block, resource map[string]*value) {
	kind := b.Labels[0]
	if kind != "file" && kind != "remote-exec" {
		s.runsProgram(diag.PosOf(b.TypeRange), "it runs a "+kind+" provisioner")
	}
	s.with("self", withUnknownRest(resource, "self")).body(b.Body, owner{"provisioner", kind}, nil)
}

// withUnknownRest covers a resource or a block of one. A provider may compute whatever is not set.
func withUnknownRest(fields map[string]*value, origin string) *value {
	set := maps.Clone(fields)
	maps.DeleteFunc(set, func(_ string, v *value) bool { return v == nil || v.null && v.size == 0 })
	return (&value{fields: set, open: wildHole, origin: origin}).measured()
}

// evalBody evaluates a block whose arguments go to no provider.
func (s scope) evalBody(body *hclsyntax.Body) {
	for _, attr := range attributesOf(body) {
		s.eval(attr.Expr)
	}
	for _, b := range body.Blocks {
		s.evalBody(b.Body)
	}
}

// attributesOf returns a body's attributes in source order, so that the answer's Reason is always the same.
func attributesOf(body *hclsyntax.Body) []*hclsyntax.Attribute {
	return slices.SortedFunc(maps.Values(body.Attributes), func(a, b *hclsyntax.Attribute) int {
		return a.SrcRange.Start.Byte - b.SrcRange.Start.Byte
	})
}

func expressionOf(body *hclsyntax.Body, name string) hclsyntax.Expression {
	if attr := body.Attributes[name]; attr != nil {
		return attr.Expr
	}
	return nil
}

func textOf(v *value) string {
	text, _ := v.only()
	return text
}
