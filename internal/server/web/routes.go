package web

import "github.com/terrace/terrace/internal/server/auth"

// access says who may reach a route's handler. The service makes all further permission checks.
type access int

const (
	anyone access = iota
	member
	administrator
)

type route struct {
	pattern string
	access  access
	handle  handler
}

func routes() []route {
	return []route{
		{"/", anyone, noSuchPage},
		{"GET /static/{file}", anyone, staticFile},
		{"GET /login", anyone, loginPage},
		{"POST /login", anyone, signIn},
		{"GET /login/sso", anyone, beginSSO},
		{"GET " + auth.CallbackPath, anyone, finishSSO},
		{"GET " + auth.InvitePath + "{secret}", anyone, invitationPage},
		{"POST " + auth.InvitePath + "{secret}", anyone, redeem},
		{"POST /logout", member, signOut},
		{"GET " + auth.LoginPath, member, consentPage},
		{"POST " + auth.LoginPath, member, allowLogin},
		{"GET /events", member, events},

		{"GET /{$}", member, stacksPage},
		{"GET /connect", administrator, connectPage},
		{"POST /connect", administrator, showAgainOnError(connectPage, connect)},
		{"GET /stacks/{name}", member, stackPage},
		{"GET /stacks/{name}/runs", member, stackRunsPage},
		{"GET /stacks/{name}/start", member, startPage},
		{"POST /stacks/{name}/start", member, showAgainOnError(startPage, start)},
		{"GET /stacks/{name}/rollout", member, startRolloutPage},
		{"POST /stacks/{name}/rollout", member, showAgainOnError(startRolloutPage, startRollout)},
		{"GET /stacks/{name}/graph", member, graphPage},
		{"GET /stacks/{name}/outputs", member, outputsPage},
		{"POST /stacks/{name}/outputs", member, outputsPage},
		{"GET /stacks/{name}/variables", member, variablesPage},
		{"GET /stacks/{name}/state", member, statesPage},
		{"GET /stacks/{name}/state/history", member, historyPage},
		{"GET /stacks/{name}/state/version", member, versionPage},
		{"GET /stacks/{name}/resource", member, resourcePage},
		{"GET " + resourcesPath, member, resourcesPage},
		{"GET /runs/{id}/why", member, whyPage},
		{"GET /stacks/{name}/state/download", member, downloadState},
		{"GET /stacks/{name}/secrets", member, secretsPage},
		{"POST /stacks/{name}/secrets", member, showAgainOnError(secretsPage, setSecret)},
		{"POST /stacks/{name}/secrets/delete", member, showAgainOnError(secretsPage, deleteSecret)},
		{"GET /stacks/{name}/settings", member, settingsPage},
		{"POST /stacks/{name}/settings", member, showAgainOnError(settingsPage, reconnect)},
		{"POST /stacks/{name}/unlock", member, showAgainOnError(stackPage, unlock)},
		{"POST /stacks/{name}/delete", member, showAgainOnError(settingsPage, deleteStack)},
		{"GET /repositories/{repository}", member, repositoryPage},
		{"POST /repositories/{repository}/settings", administrator, showAgainOnError(repositoryPage, changeRepository)},
		{"POST /repositories/{repository}/disconnect", administrator, showAgainOnError(repositoryPage, disconnectRepository)},

		{"GET " + modulesPath, member, modulesPage},
		{"POST " + modulesPath, administrator, showAgainOnError(modulesPage, publishModule)},
		{"GET /modules/{namespace}/{module}/{system}", member, modulePage},
		{"POST /modules/{namespace}/{module}/{system}/withdraw", administrator, showAgainOnError(modulePage, withdrawModuleVersion)},
		{"POST /modules/{namespace}/{module}/{system}/remove", administrator, removeModule},

		{"GET /awaiting", member, awaitingPage},
		{"GET /runs", member, runsPage},
		{"GET /runs/{id}", member, runPage},
		{"GET /runs/{id}/change", member, changePage},
		{"GET /runs/{id}/log", member, logPage},
		{"POST /runs/{id}/approve", member, showAgainOnError(runPage, approve)},
		{"POST /runs/{id}/reject", member, showAgainOnError(runPage, reject)},
		{"POST /runs/{id}/cancel", member, showAgainOnError(runPage, cancel)},
		{"POST /runs/{id}/rollback", member, showAgainOnError(runPage, rollBack)},
		{"POST /runs/{id}/again", member, showAgainOnError(runPage, runAgain)},
		{"POST /runs/{id}/apply", member, showAgainOnError(runPage, applyPlans)},
		{"GET /rollouts/{id}", member, rolloutPage},
		{"POST /rollouts/{id}/approve", member, showAgainOnError(rolloutPage, approveRollout)},
		{"POST /rollouts/{id}/reject", member, showAgainOnError(rolloutPage, rejectRollout)},

		{"GET /audit", member, auditPage},
		{"GET /app/settings/tokens", member, toTokensPage},
		{"GET /account/tokens", member, tokensPage},
		{"POST /account/tokens", member, showAgainOnError(tokensPage, createToken)},
		{"POST /account/tokens/revoke", member, showAgainOnError(tokensPage, revokeToken)},

		{"GET /admin/users", administrator, usersPage},
		{"POST /admin/invitations", administrator, showAgainOnError(usersPage, invite)},
		{"POST /admin/service-accounts", administrator, showAgainOnError(usersPage, addServiceAccount)},
		{"GET /admin/users/{user}", administrator, userPage},
		{"POST /admin/users/{user}/roles", administrator, showAgainOnError(userPage, changeUserRoles)},
		{"POST /admin/users/{user}/accounts", administrator, showAgainOnError(userPage, changeUserAccounts)},
		{"POST /admin/users/{user}/access", administrator, showAgainOnError(userPage, changeAccess)},
		{"POST /admin/users/{user}/tokens", administrator, showAgainOnError(userPage, createToken)},
		{"POST /admin/users/{user}/tokens/revoke", administrator, showAgainOnError(userPage, revokeToken)},
		{"GET /admin/groups", administrator, groupsPage},
		{"POST /admin/groups", administrator, showAgainOnError(groupsPage, changeGroupRoles)},
		{"GET /admin/varsets", administrator, varsetsPage},
		{"POST /admin/varsets", administrator, showAgainOnError(varsetsPage, setSecret)},
		{"POST /admin/varsets/delete", administrator, showAgainOnError(varsetsPage, deleteSecret)},
		{"GET /admin/credentials", administrator, credentialsPage},
		{"POST /admin/credentials", administrator, showAgainOnError(credentialsPage, putCredential)},
		{"POST /admin/credentials/delete", administrator, showAgainOnError(credentialsPage, deleteCredential)},
		{"GET /admin/webhooks", administrator, webhooksPage},
		{"POST /admin/webhooks", administrator, showAgainOnError(webhooksPage, putWebhook)},
		{"POST /admin/webhooks/test", administrator, showAgainOnError(webhooksPage, testWebhook)},
		{"POST /admin/webhooks/retry", administrator, showAgainOnError(webhooksPage, retryDelivery)},
		{"POST /admin/webhooks/delete", administrator, showAgainOnError(webhooksPage, deleteWebhook)},
		{"GET /admin/policies", administrator, policiesPage},
		{"POST /admin/policies", administrator, showAgainOnError(policiesPage, putPolicy)},
		{"POST /admin/policies/delete", administrator, showAgainOnError(policiesPage, deletePolicy)},
		{"GET /admin/policy-sets", administrator, policySetsPage},
		{"POST /admin/policy-sets", administrator, showAgainOnError(policySetsPage, putPolicySet)},
		{"POST /admin/policy-sets/delete", administrator, showAgainOnError(policySetsPage, deletePolicySet)},
		{"GET /admin/hooks", administrator, hooksPage},
		{"POST /admin/hooks", administrator, showAgainOnError(hooksPage, putHooks)},
		{"GET /admin/limits", administrator, limitsPage},
		{"POST /admin/limits", administrator, showAgainOnError(limitsPage, putLimits)},
	}
}

// Routes returns the pattern of every route, as http.ServeMux reads it.
func Routes() []string {
	var patterns []string
	for _, r := range routes() {
		patterns = append(patterns, r.pattern)
	}
	return patterns
}
