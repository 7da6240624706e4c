package bundle

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/google/uuid"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace/terrace/internal/diag"
)

const metadataName = "md_metadata"

const metadataType = `object({
default_tags = map(string)
deployment = object({
id = string
})
name_prefix = string
observability = object({
alarm_webhook_url = string
})
package = object({
created_at = string
deployment_enqueued_at = string
previous_status = string
updated_at = string
})
target = object({
contact_email = string
})
})`

// Place identifies one copy of a bundle. All of md_metadata is derived from it, so that is the same in every run and folder.
type Place struct {
	Stack      string // "" if it has no name
	Deployment string
	Component  string
}

var notInSlug = regexp.MustCompile(`[^a-z0-9]+`)

func slug(name, otherwise string) string {
	return cmp.Or(strings.Trim(notInSlug.ReplaceAllString(strings.ToLower(name), "-"), "-"), otherwise)
}

func (p Place) id() string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte("terrace:"+p.Stack+"\x00"+p.Deployment+"\x00"+p.Component)).String()
}

func (p Place) slugs() (project, environment, component string) {
	return slug(p.Stack, "terrace"), slug(p.Deployment, "default"), slug(p.Component, "bundle")
}

func (p Place) instance() string {
	project, environment, component := p.slugs()
	return project + "-" + environment + "-" + component
}

func (p Place) namePrefix() string { return p.instance() + "-" + p.id()[:4] }

func texts(fields map[string]string) cty.Value {
	values := map[string]cty.Value{}
	for key, text := range fields {
		values[key] = cty.StringVal(text)
	}
	return cty.ObjectVal(values)
}

func (p Place) metadata() cty.Value {
	const never = "1970-01-01T00:00:00Z"
	project, environment, component := p.slugs()
	return cty.ObjectVal(map[string]cty.Value{
		"name_prefix": cty.StringVal(p.namePrefix()),
		// Older variable files require the first five tags, and newer bundles read the others.
		"default_tags": texts(map[string]string{
			"managed-by": "terrace", "md-project": project, "md-target": environment, "md-manifest": component, "md-package": p.namePrefix(),
			"md-environment": environment, "md-component": component, "md-instance": p.instance(),
		}),
		"deployment":    texts(map[string]string{"id": p.id()}),
		"observability": texts(map[string]string{"alarm_webhook_url": "https://alarms.invalid/" + p.namePrefix()}),
		"package":       texts(map[string]string{"created_at": never, "updated_at": never, "deployment_enqueued_at": never, "previous_status": "provisioned"}),
		"target":        texts(map[string]string{"contact_email": "nobody@terrace.invalid"}),
	})
}

// overridden replaces the default fields of md_metadata with those that the user has set.
func overridden(fallback, own cty.Value, at []string, pos func([]string) diag.Pos) (cty.Value, diag.List) {
	invalid := func(want string) (cty.Value, diag.List) {
		return fallback, diag.List{diag.Errorf("Invalid "+metadataName, "%s must be %s.", formatPath(append([]string{metadataName}, at...)), want).At(pos(at))}
	}
	_, isText := scalarText(own)
	switch {
	case !own.IsKnown():
		return own, nil
	case !isKeyed(fallback) && !isText:
		return invalid("a string")
	case !isKeyed(fallback):
		return own, nil
	case !isKeyed(own):
		return invalid("an object")
	}
	var diags diag.List
	fields, given := fallback.AsValueMap(), fieldsOf(own)
	for _, key := range keys(given) {
		field, known := fields[key]
		if !known && (len(at) != 1 || at[0] != "default_tags") {
			diags = append(diags, diag.Errorf("Invalid "+metadataName, "It has no field %s.%s", formatPath(append(at, key)), diag.Suggest(key, keys(fields))).At(pos(append(at, key))))
			continue
		}
		if !known {
			field = cty.StringVal("")
		}
		var more diag.List
		fields[key], more = overridden(field, given[key], append(at, key), pos)
		diags = append(diags, more...)
	}
	return cty.ObjectVal(fields), diags
}
