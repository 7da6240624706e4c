package cli

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/terrace/terrace/internal/diag"
	"github.com/terrace/terrace/internal/notify"
	"github.com/terrace/terrace/internal/sandbox"
	"github.com/terrace/terrace/internal/server"
	"github.com/terrace/terrace/internal/server/auth"
	"github.com/terrace/terrace/internal/server/jobs"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/store/defaultstore"
)

const defaultListen = "127.0.0.1:8080"

// serverOptions are the flags of terrace server. Secrets come from the environment, since anyone can list a process's arguments.
type serverOptions struct {
	server.Config
	oidc                          auth.OIDC
	proxies, sandboxRead, passEnv []string
	noSandbox                     bool
	mailFrom, logLevel, logFormat string
}

func (o *serverOptions) add(c *cobra.Command) {
	flags := c.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.Listen, "listen", defaultListen, "listen on `ADDRESS`")
	c.PersistentFlags().StringVar(&o.Service.URL, "url", "", "the `URL` that browsers and clouds use (TERRACE_URL; default from --listen)")
	flags.StringVar(&o.TLSCert, "tls-cert", "", "serve TLS with the certificate in `FILE`")
	flags.StringVar(&o.TLSKey, "tls-key", "", "the certificate's key `FILE`")
	flags.StringSliceVar(&o.proxies, "trusted-proxy", nil, "trust X-Forwarded-For from this address or `CIDR`; repeatable")
	flags.StringVar(&o.oidc.Issuer, "oidc-issuer", "", "sign people in with the identity provider at `URL`")
	flags.StringVar(&o.oidc.ClientID, "oidc-client-id", "", "the server's client `ID` at that provider; the secret is TERRACE_OIDC_CLIENT_SECRET")
	flags.StringVar(&o.oidc.GroupsClaim, "oidc-groups-claim", "groups", "the `CLAIM` that lists a person's groups")
	flags.StringSliceVar(&o.oidc.Scopes, "oidc-scope", nil, "ask for `SCOPE` instead of the default scopes; repeatable")
	flags.DurationVar(&o.Auth.SessionLifetime, "session-lifetime", 0, "end sessions after this long (default a day with single sign-on, else 30 days)")
	flags.StringVar(&o.mailFrom, "mail-from", "", "send mail from `ADDRESS`, through TERRACE_SMTP_URL")
	flags.DurationVar(&o.Service.Poll, "poll", 30*time.Second, "how often to ask repositories for new commits")
	flags.IntVar(&o.Service.Jobs.Workers, "workers", 4, "work on `N` deployments of each label at once; 0 leaves that to other processes")
	flags.StringSliceVar(&o.Service.Jobs.Labels, "label", []string{jobs.DefaultLabel}, "work on the deployments with this `LABEL`; repeatable")
	flags.BoolVar(&o.WorkerOnly, "worker-only", false, "only plan and apply; with --listen, also serve health and metrics")
	flags.StringSliceVar(&o.passEnv, "pass-env", nil, "give every stack's engines the environment variable `NAME`, or NAME*; repeatable")
	flags.StringSliceVar(&o.sandboxRead, "sandbox-read", nil, "let engines read and run `PATH`; repeatable")
	flags.BoolVar(&o.noSandbox, "no-sandbox", false, "run engines with no sandbox, so that any plan can read all that the server can")
	flags.DurationVar(&o.ShutdownTimeout, "shutdown-timeout", 0, "when stopping, interrupt applies after this long (default never)")
	flags.StringVar(&o.logLevel, "log-level", "info", "log from this `LEVEL` up: debug, info, warn or error")
	flags.StringVar(&o.logFormat, "log-format", "json", "the log's `FORMAT`: json or text")
}

func serverCommand() *cobra.Command {
	o := &serverOptions{}
	c := &cobra.Command{
		Use: "server", Short: "Run the server: it plans and applies commits, and has web pages and an API", Args: takes(0, 0),
		RunE: handler(o.run),
	}
	o.add(c)
	c.AddCommand(&cobra.Command{
		Use: "invite NAME", Short: "Print a one-time link that signs in an administrator, for when nobody can sign in", Args: takes(1, 1),
		RunE: handler(func(c *cobra.Command, inv *invocation, args []string) error {
			s, err := inv.folder.OpenExistingStore(c.Context())
			if err != nil {
				return err
			}
			people, err := auth.New(s, auth.Config{URL: cmp.Or(o.Service.URL, inv.Env.Get("TERRACE_URL"), "http://"+defaultListen)})
			if err != nil {
				return err
			}
			link, err := people.InviteAdmin(args[0])
			if err != nil {
				return err
			}
			return inv.Done(link)
		}),
	})
	return c
}

func (o *serverOptions) run(c *cobra.Command, inv *invocation, _ []string) error {
	if o.WorkerOnly && !c.Flags().Changed("listen") {
		o.Listen = ""
	}
	if err := o.configure(inv); err != nil {
		return err
	}
	location, err := inv.folder.FindStore(c.Context(), defaultstore.Create)
	if err != nil {
		return err
	}
	s, err := inv.folder.OpenStore(location)
	if err != nil {
		return err
	}
	if err := o.confine(s); err != nil {
		return err
	}
	return server.Run(c.Context(), s, o.Config)
}

// configure checks the flags, and completes the server's settings from them and from the environment.
func (o *serverOptions) configure(inv *invocation) (err error) {
	s := &o.Service
	s.Log, err = o.logger(inv.Stderr)
	if err != nil {
		return err
	}
	s.Cache, err = inv.folder.CacheDir()
	if err != nil {
		return err
	}
	if s.Poll < 100*time.Millisecond {
		return diag.Errorf("--poll is too short", "Give 100ms or more.")
	}
	if s.Jobs.Workers < 0 || o.WorkerOnly && s.Jobs.Workers == 0 {
		return diag.Errorf("--workers is too small", "Give 0 or more, and with --worker-only at least 1.")
	}
	s.URL = cmp.Or(s.URL, inv.Env.Get("TERRACE_URL"))
	s.Key = inv.folder.Key()
	s.Env = sandbox.Environ(inv.Env, o.passEnv)
	slog.SetDefault(s.Log) // for sign-in, and for libraries
	s.Engine, s.Parallelism, s.Jobs.Chores, s.Jobs.Log = inv.folder.Engine, inv.folder.Parallelism, !o.WorkerOnly, s.Log
	s.Types = inv.folder.TypeFolders()
	for _, folder := range s.Types {
		if _, err := os.ReadDir(folder); err != nil {
			return diag.Errorf("Cannot read the types", "%v. --types takes a folder.", err)
		}
	}
	smtp := inv.Env.Get("TERRACE_SMTP_URL")
	if smtp+o.mailFrom != "" {
		s.Mailer, err = notify.ParseSMTP(smtp, o.mailFrom)
		if err != nil {
			return err
		}
	}
	o.Auth.AdminToken = inv.Env.Get("TERRACE_ADMIN_TOKEN")
	if o.oidc.Issuer+o.oidc.ClientID != "" {
		o.oidc.ClientSecret, o.Auth.OIDC = inv.Env.Get("TERRACE_OIDC_CLIENT_SECRET"), &o.oidc
	}
	for _, text := range o.proxies {
		if address, err := netip.ParseAddr(text); err == nil {
			text = fmt.Sprint(address, "/", address.BitLen())
		}
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			return diag.Errorf("Invalid --trusted-proxy", "%q is not an address or a range. Write one such as 10.0.0.0/8.", text)
		}
		o.Auth.TrustedProxies = append(o.Auth.TrustedProxies, prefix)
	}
	o.Ready = func(url, link string) {
		if o.WorkerOnly {
			inv.Out.Linef("Terrace is working for %s, with the labels %s", url, strings.Join(s.Jobs.Labels, ", "))
		} else {
			inv.Out.Linef("Terrace is serving %s", url)
		}
		if link != "" {
			inv.Out.Linef("Sign in as its first administrator with this link, which works once:\n  %s", link)
		}
	}
	return nil
}

func (o *serverOptions) logger(w io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(o.logLevel)) != nil || o.logFormat != "json" && o.logFormat != "text" {
		return nil, diag.Errorf("Unknown --log-level or --log-format", "The levels are debug, info, warn and error, and the formats json and text.")
	}
	options := &slog.HandlerOptions{Level: level}
	if o.logFormat == "text" {
		return slog.New(slog.NewTextHandler(w, options)), nil
	}
	return slog.New(slog.NewJSONHandler(w, options)), nil
}

// confine sets up the sandbox. If the kernel cannot provide one, the server still serves its pages and API, but no engine starts.
func (o *serverOptions) confine(s *store.Store) error {
	if o.noSandbox {
		o.Service.Log.Warn("engines run with no sandbox, so whoever can start a plan can read the store and its key")
		return nil
	}
	if err := sandbox.Available(); err != nil {
		o.Service.Log.Warn("no engine will run, since there is no sandbox; to do without one, start with --no-sandbox", "cause", err)
	}
	o.Service.Sandbox = &sandbox.Policy{Read: o.sandboxRead, Hidden: []string{s.Dir(), o.Service.Cache, o.TLSKey}}
	return o.Service.Sandbox.Check()
}
