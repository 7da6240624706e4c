package config

import "strings"

// description is the Markdown that `make docs` writes into docs/reference/configuration.md. A block has no default.
type description struct{ byDefault, meaning string }

func descriptions() map[string]description {
	quoted := func(words []string) string { return "`" + strings.Join(words, "`, `") + "`" }
	return map[string]description{
		"name":       {"none", "the stack's name; needed once several stacks share a store. In a file above stacks, it is [their prefix](../guides/monorepos.md#names)"},
		"depends_on": {"none", "the folders of the stacks that `--recursive` [runs first](../guides/rollouts.md#links), besides those that Terrace finds itself"},
		"after":      {"none", "the folders of the stacks that must [apply the same source first](../guides/rollouts.md#promotion-between-folders)"},
		"watch":      {"none", "patterns of the other files that the stack reads; if set, they [replace the assumption that it may read any file](../guides/monorepos.md#what-a-stack-reads)"},
		"atlantis":   {"`true`", "`false` stops Terrace from [reading atlantis.yaml](../start/from-atlantis.md#with-a-terracehcl), in this folder and those that inherit from it"},
		"root":       {"`false`", "[inherit](../guides/monorepos.md#where-the-search-stops) nothing from the folders above"},

		"minimal_refresh": {"`never`", "which plans [read only the resources that would change](../guides/refresh.md#minimal-refresh): " + quoted(minimalRefreshValues)},

		"engine":         {"", "Chooses the [engine](../guides/engines.md). `name` and `version` win over [version files](../guides/engines.md#version-files)."},
		"engine.name":    {"[what is installed](../guides/engines.md#which-engine)", "`tofu` or `terraform`"},
		"engine.default": {"none", "the engine to use if [no state, lock file or other file](../guides/engines.md#which-engine) points to one"},
		"engine.version": {"any", "a version, or a constraint such as `~> 1.11`"},

		"checkov":                 {"", "Sets how [Checkov](../guides/checks.md#checkov) scans the source and each plan."},
		"checkov.enable":          {"`true`", "`false` turns both scans off. Left unset, a missing Checkov means that no rule approves; set, or with `halt_on_failure`, it is an error"},
		"checkov.quiet":           {"`true`", "leave passed checks out of reports"},
		"checkov.halt_on_failure": {"`false`", "any finding blocks, and the source is scanned before any plan"},
		"checkov.hold_on_failure": {"`true`", "a finding on a resource that the plan creates, updates or replaces needs a person"},
		"checkov.skip_checks":     {"`[]`", "check IDs to leave out; `*` is a wildcard"},
		"checkov.baseline":        {"none", "a [file of findings](../guides/checks.md#baseline) that you already know about"},

		"policy":       {"", "Names the folders of [Rego policies](../guides/checks.md#policies). Folders named `policy`, in the stack's folder or above it, apply even without this block."},
		"policy.paths": {"`[\"policy\"]`", "the folders of Rego and data files, or of [policy sets](../guides/checks.md#policy-sets-of-hcp-terraform); `[]` for none"},

		"identity":              {"", "Says who the stack is in its [identity tokens](../guides/identity.md)."},
		"identity.organization": {"`default`", "the organization in a token's subject and claims"},
		"identity.project":      {"`default`", "the project in a token's subject and claims"},
		"identity.issuer":       {"the server's URL, the CI, or one that no cloud trusts", "the URL that tokens name as their issuer, or `\"ci\"` for [the CI's own tokens](../guides/ci.md#the-cis-identity-token)"},

		"approval":              {"", "Sets the [gate](../guides/approvals.md#the-gate) of every deployment."},
		"approval.auto":         {"`none`", "what applies without a person: `none`, `create-only`, `no-destroy` or `all`"},
		"approval.protect":      {"`[]`", "resource addresses whose destruction is blocked; `*` matches anything"},
		"approval.timeout":      {"`24h`", "how long a run waits before it expires, such as `30m`, `24h` or `7d`"},
		"approval.required":     {"`1`", "how many different people must approve, up to 100; above 1 [needs a server](../guides/approvals.md#several-approvers)"},
		"approval.allow_author": {"`true`", "whether whoever started a run, or wrote one of its commits, may approve it; `false` needs a server"},
		"approval.notify":       {"`[]`", "addresses that a server [mails](../server/notifications.md), and that `init --ci azure` copies into its pipeline"},
		"approval.instructions": {"none", "text shown to the approver"},

		"hook":            {"", "Runs [a program](../guides/hooks.md) before or after each unit's plan or apply."},
		"hook.when":       {"required", "`before_plan`, `after_plan`, `before_apply` or `after_apply`"},
		"hook.command":    {"required", "the program and its arguments; it runs in the unit's folder, with no shell"},
		"hook.on_failure": {"`fail`", "[what a failure does](../guides/hooks.md#failures) to the run: `fail`, `hold` or `block`"},
		"hook.script":     {"what `command` shows", "the file that counts as [the hook's script](../guides/hooks.md#hooks-are-gate-settings), for a command such as `sh -c`"},
		"hook.after_init": {"`false`", "whether a `before_plan` hook waits for the engine's init"},
		"hook.timeout":    {"`10m`", "how long it may run"},
		"hook.on_destroy": {"`true`, except for `after_apply`", "whether it also runs when the unit is destroyed"},
		"hook.enable":     {"`true`", "`false` turns off an inherited hook"},

		"identity_token":          {"", "Declares a token. A deployment's `env` reads it as `identity_token.NAME.jwt`, or the path of a file that holds it as `identity_token.NAME.jwt_filename`. Only tokens that are read are issued."},
		"identity_token.audience": {"required", "who accepts the token"},

		"deployment":                {"", "Declares a [deployment](../guides/deployments.md), or adds settings to one that other files declare."},
		"deployment.after":          {"`[]`", "deployments that must [apply the same source first](../guides/deployments.md#promotion)"},
		"deployment.var_files":      {"`[]`", "variable files; later ones win"},
		"deployment.backend_config": {"`[]`", "files that complete the module's backend block; later ones win"},
		"deployment.workspace":      {"the deployment's name; `default` with the module's own backend", "what `terraform.workspace` says"},
		"deployment.project":        {"none", "the name by which `-p` chooses it in a pull request's comment, as [in Atlantis](../start/from-atlantis.md)"},
		"deployment.env":            {"`{}`", "variables for [the engine's environment](../guides/deployments.md#environment)"},
		"deployment.plan_env":       {"`{}`", "variables that win over `env` and secrets while planning, to [give plans a read-only identity](../guides/identity.md#one-identity-to-plan-and-one-to-apply)"},

		"deployment.approval": {"", "Takes the settings of [`approval`](#approval), and overrides them key by key, except that `protect` patterns are added to those of the stack."},

		"generate":           {"", "Makes one file [from an inventory](../guides/generate.md). It needs `template` or `builtin`, and not both."},
		"generate.inventory": {"required", "a CUE, JSON or YAML file, or a folder with a CUE package"},
		"generate.firewall":  {"none", "the inventory key whose `ingress` and `egress` lists are UFW rules; required with `builtin`"},
		"generate.template":  {"none", "a Jinja2 file in the stack's folder"},
		"generate.builtin":   {"none", "one of " + quoted(Builtins)},
		"generate.output":    {"required", "the file to write, in the stack's folder"},

		"backend":        {"", "Keeps state and the record in [your own storage](../guides/backends.md). The label is one of " + quoted(backendTypes) + "."},
		"backend.config": {"required", "the engine backend's settings, which must use `${deployment}` and `${component}` and may use `${stack}`"},

		"backend.ensure":          {"", "[Creates missing storage](../guides/ensure.md) for `s3` and `azurerm`."},
		"backend.ensure.location": {"that of the resource group, if it exists", "the Azure region"},
		"backend.ensure.sku":      {"`Standard_LRS`", "the SKU of the Azure storage account"},
		"backend.ensure.tags":     {"`{}`", "tags for what is created"},

		"stacks":         {"", "Corrects [which folders are stacks](../guides/monorepos.md#which-folders-are-stacks). Patterns start at the file's folder, which is `\".\"`, and may use `*` and `**`."},
		"stacks.include": {"`[]`", "folders to run, whatever the usual rules say"},
		"stacks.exclude": {"`[]`", "folders to leave out, with all their subfolders"},
	}
}
