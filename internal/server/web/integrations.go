package web

import (
	"slices"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/forge"
	"github.com/terrace/terrace/internal/notify"
	"github.com/terrace/terrace/internal/server/service"
)

const (
	credentialsPath = "/admin/credentials"
	webhooksPath    = "/admin/webhooks"
)

// doneOrError returns err if there is one, and otherwise redirects to a list with a notice.
func (v *visit) doneOrError(err error, list, what string) error {
	if err != nil {
		return err
	}
	return v.done(list, what)
}

type credentialsView struct {
	Credentials []service.CredentialInfo
	Editing     service.CredentialInfo // zero for a new one
	Warnings    map[string]diag.List   // by name
}

func credentialsPage(v *visit) error {
	credentials, err := v.s.Credentials(v.ctx())
	if err != nil {
		return err
	}
	view := credentialsView{Credentials: credentials, Warnings: map[string]diag.List{}}
	for _, c := range credentials {
		view.Warnings[c.Name], err = v.s.UnknownStacks(v.ctx(), c.Stacks)
		if err != nil {
			return err
		}
	}
	if i := slices.IndexFunc(credentials, func(c service.CredentialInfo) bool { return c.Name == v.editing() }); i >= 0 {
		view.Editing = credentials[i]
	}
	return show(v, adminPage("credentials", "Credentials"), view)
}

func putCredential(v *visit) error {
	_, _, err := v.s.PutCredential(v.ctx(), service.CredentialChange{
		Name: v.trimmed("name"), Host: v.trimmed("host"), Username: given[string](v, "username"), Kind: given[forge.Kind](v, "kind"),
		URL: given[string](v, "url"), AppID: given[string](v, "app_id"), Stacks: givenList[string](v, v.list("stacks")),
		Token: v.givenSecret("token"), SSHKey: v.givenSecret("ssh_key"), KnownHosts: v.givenSecret("known_hosts"),
		AppKey: v.givenSecret("app_key"), WebhookSecret: v.givenSecret("webhook_secret"), Seen: v.trimmed("version"),
	})
	return v.doneOrError(err, credentialsPath, "saved")
}

func deleteCredential(v *visit) error {
	return v.doneOrError(v.s.DeleteCredential(v.ctx(), v.text("name")), credentialsPath, "removed")
}

type webhooksView struct {
	Webhooks []service.WebhookInfo
	Editing  service.WebhookInfo // zero for a new one
	Events   []notify.Event
	Mails    bool
	Warnings map[string]diag.List // by name
}

// Lists reports whether the webhook that is being edited names an event.
func (w webhooksView) Lists(e notify.Event) bool { return slices.Contains(w.Editing.Events, e) }

func webhooksPage(v *visit) error {
	webhooks, err := v.s.Webhooks(v.ctx())
	if err != nil {
		return err
	}
	view := webhooksView{Webhooks: webhooks, Events: notify.Events, Mails: v.s.Mails(), Warnings: map[string]diag.List{}}
	for _, w := range webhooks {
		view.Warnings[w.Name], err = v.s.UnknownStacks(v.ctx(), w.Stacks)
		if err != nil {
			return err
		}
	}
	if i := slices.IndexFunc(webhooks, func(w service.WebhookInfo) bool { return w.Name == v.editing() }); i >= 0 {
		view.Editing = webhooks[i]
	}
	return show(v, adminPage("webhooks", "Webhooks"), view)
}

func putWebhook(v *visit) error {
	return v.doneOrError(v.s.PutWebhook(v.ctx(), service.WebhookChange{
		Name: v.trimmed("name"), URL: v.givenSecret("url"), Secret: v.givenSecret("secret"), Shape: given[notify.Shape](v, "shape"),
		Events: givenList[notify.Event](v, v.r.PostForm["event"]), Stacks: givenList[string](v, v.list("stacks")), Seen: v.trimmed("version"),
	}), webhooksPath, "saved")
}

func testWebhook(v *visit) error {
	return v.doneOrError(v.s.TestWebhook(v.ctx(), v.text("name")), webhooksPath, "sent")
}

func deleteWebhook(v *visit) error {
	return v.doneOrError(v.s.DeleteWebhook(v.ctx(), v.text("name")), webhooksPath, "removed")
}
