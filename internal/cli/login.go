package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/cli/console"
	"github.com/terrace/terrace/internal/client"
	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/server/api"
)

func loginCommand() *cobra.Command {
	return &cobra.Command{
		Use: "login [URL]", Short: "Save a token for a server; it comes from standard input", Args: takes(0, 1),
		RunE: handler(func(c *cobra.Command, inv *invocation, args []string) error {
			address, err := serverAddress(inv, args)
			if err != nil {
				return err
			}
			if console.IsTerminal(inv.Stdin) {
				inv.Err.Linef("Make a token at %s/account/tokens, and paste it here.", address)
			}
			token, err := readSecret(c.Context(), inv.Console, "the token")
			if err != nil {
				return err
			}
			server, err := client.New(address, token)
			if err != nil {
				return err
			}
			me, err := client.Get[api.Me](c.Context(), server, "/me")
			if err != nil {
				return err
			}
			file, err := savedTokens(inv).Save(server)
			if err != nil {
				return err
			}
			if inv.Env.Get("TERRACE_TOKEN") != "" {
				inv.Warn(diag.Warnf("TERRACE_TOKEN is set", "It is used in place of the saved token until you unset it."))
			}
			return inv.Done(fmt.Sprintf("Signed in to %[1]s as %[2]s. The token is in %[3]s.\nTo work against it, add --server %[1]s, or set TERRACE_SERVER.", address, me.Name, file))
		}),
	}
}

func logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use: "logout [URL]", Short: "Forget the token saved for a server", Args: takes(0, 1),
		RunE: handler(func(_ *cobra.Command, inv *invocation, args []string) error {
			address, err := serverAddress(inv, args)
			if err != nil {
				return err
			}
			had, err := savedTokens(inv).Forget(address)
			if err != nil {
				return err
			}
			if !had {
				return inv.Done("No token is saved for " + address + ".")
			}
			return inv.Done("Forgot the token. It works until it expires, or you revoke it at " + address + "/account/tokens.")
		}),
	}
}

func savedTokens(inv *invocation) client.Tokens { return client.Tokens{ConfigDir: inv.UserConfigDir} }

// serverAddress returns the server that an argument names, or else --server, or else TERRACE_SERVER.
func serverAddress(inv *invocation, args []string) (string, error) {
	text := cmp.Or(strings.Join(args, ""), inv.options.server, inv.Env.Get("TERRACE_SERVER"))
	if text == "" {
		return "", diag.Errorf("Say which server", "Give its URL, or set TERRACE_SERVER.")
	}
	return client.Address(text, inv.Env.Get(client.PlainHTTP) == "1")
}
