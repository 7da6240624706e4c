package cli

import (
	"cmp"
	"context"
	"fmt"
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
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/store"
	"github.com/terrace/terrace/internal/store/defaultstore"
)

const defaultListen = "127.0.0.1:8080"

// serverFlags are those of terrace server. Secrets come from the environment, since anyone can list a process's arguments.
type serverFlags struct {
	server.Config
	oidc                          auth.OIDC
	proxies, sandboxRead, passEnv []string
	noSandbox                     bool
	mailFrom, logLevel, logFormat string
}

func (f *serverFlags) add(c *cobra.Command) {
	flags := c.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.Listen, "listen", defaultListen, "listen on `ADDRESS`")
	c.PersistentFlags().StringVar(&f.Service.URL, "url", "", "the `URL` that browsers and clouds use (TERRACE_URL; default from --listen)")
	flags.StringVar(&f.TLSCert, "tls-cert", "", "serve TLS with the certificate in `FILE`")
	flags.StringVar(&f.TLSKey, "tls-key", "", "the certificate's key `FILE`")
	flags.StringSliceVar(&f.proxies, "trusted-proxy", nil, "believe X-Forwarded-For from this address or `CIDR`; repeatable")
	flags.StringVar(&f.oidc.Issuer, "oidc-issuer", "", "sign people in with the identity provider at `URL`")
	flags.StringVar(&f.oidc.ClientID, "oidc-client-id", "", "the server's `ID` there; the secret is TERRACE_OIDC_CLIENT_SECRET")
	flags.StringVar(&f.oidc.GroupsClaim, "oidc-groups-claim", "groups", "the `CLAIM` that lists a person's groups")
	flags.StringSliceVar(&f.oidc.Scopes, "oidc-scope", nil, "ask for `SCOPE` in place of the usual ones; repeatable")
	flags.DurationVar(&f.Auth.SessionLifetime, "session-lifetime", 0, "end sessions after this long (default a day with single sign-on, else 30 days)")
	flags.StringVar(&f.mailFrom, "mail-from", "", "send mail from `ADDRESS`, through TERRACE_SMTP_URL")
	flags.DurationVar(&f.Service.Poll, "poll", 30*time.Second, "how often to ask repositories for new commits")
	flags.IntVar(&f.Service.Jobs.Workers, "workers", 4, "work on `N` deployments of each label at once; 0 leaves that to other processes")
	flags.StringSliceVar(&f.Service.Jobs.Labels, "label", []string{jobs.DefaultLabel}, "take the deployments with this `LABEL`; repeatable")
	flags.BoolVar(&f.WorkerOnly, "worker-only", false, "only plan and apply; with --listen, also serve health and metrics")
	flags.StringSliceVar(&f.passEnv, "pass-env", nil, "give every stack's engines the environment variable `NAME`, or NAME*; repeatable")
	flags.StringSliceVar(&f.sandboxRead, "sandbox-read", nil, "let engines read and run `PATH`; repeatable")
	flags.BoolVar(&f.noSandbox, "no-sandbox", false, "run engines with no sandbox, so that any plan can read all that the server can")
	flags.DurationVar(&f.ShutdownTimeout, "shutdown-timeout", 0, "when stopping, interrupt applies after this long (default never)")
	flags.StringVar(&f.logLevel, "log-level", "info", "log from this `LEVEL` up: debug, info, warn or error")
	flags.StringVar(&f.logFormat, "log-format", "json", "the log's `FORMAT`: json or text")
}

func (a *app) serverCommand() *cobra.Command {
	var f serverFlags
	c := &cobra.Command{
		Use: "server", Short: "Serve a team: runs from commits, approvals in the browser, an API", Args: takes(0, 0),
		RunE: func(c *cobra.Command, _ []string) error {
			if f.WorkerOnly && !c.Flags().Changed("listen") {
				f.Listen = ""
			}
			if err := a.configureServer(&f); err != nil {
				return err
			}
			s, err := a.serverStore(c.Context())
			if err != nil {
				return err
			}
			if err := f.confine(s); err != nil {
				return err
			}
			return server.Run(c.Context(), s, f.Config)
		},
	}
	f.add(c)
	c.AddCommand(&cobra.Command{
		Use: "invite NAME", Short: "Print a one-time link that signs in an administrator, for when nobody can", Args: takes(1, 1),
		RunE: func(c *cobra.Command, args []string) error {
			s, err := a.wholeStore(c.Context())
			if err != nil {
				return err
			}
			people, err := auth.New(s, auth.Config{URL: cmp.Or(f.Service.URL, os.Getenv("TERRACE_URL"), "http://"+defaultListen)})
			if err != nil {
				return err
			}
			link, err := people.Recover(args[0])
			if err != nil {
				return err
			}
			return a.done(link)
		},
	})
	return c
}

func (a *app) serverStore(ctx context.Context) (*store.Store, error) {
	dir, err := a.findStore(ctx, defaultstore.Create)
	if err != nil {
		return nil, err
	}
	return a.openStore(dir)
}

func (a *app) configureServer(f *serverFlags) (err error) {
	s := &f.Service
	s.Log, err = f.logger()
	if err != nil {
		return err
	}
	s.Cache, err = cacheDir()
	if err != nil {
		return err
	}
	if s.Poll < 100*time.Millisecond {
		return diag.Errorf("--poll is too short", "Give 100ms or more.")
	}
	if s.Jobs.Workers < 0 || f.WorkerOnly && s.Jobs.Workers == 0 {
		return diag.Errorf("--workers is too small", "Give 0 or more, and with --worker-only at least 1.")
	}
	s.URL, s.Key, s.Env = cmp.Or(s.URL, os.Getenv("TERRACE_URL")), os.Getenv("TERRACE_KEY"), sandbox.Environ(os.Environ(), f.passEnv)
	slog.SetDefault(s.Log) // for sign-in, and for libraries
	s.Engine, s.Parallelism, s.Jobs.Chores, s.Jobs.Log = stack.EngineName(a.engine), a.parallelism, !f.WorkerOnly, s.Log
	s.Types = a.typeFolders()
	for _, folder := range s.Types {
		if _, err := os.ReadDir(folder); err != nil {
			return diag.Errorf("Cannot read the types", "%v. --types takes a folder.", err)
		}
	}
	if smtp := os.Getenv("TERRACE_SMTP_URL"); smtp+f.mailFrom != "" {
		s.Mailer, err = notify.ParseSMTP(smtp, f.mailFrom)
		if err != nil {
			return err
		}
	}
	f.Auth.AdminToken = os.Getenv("TERRACE_ADMIN_TOKEN")
	if f.oidc.Issuer+f.oidc.ClientID != "" {
		f.oidc.ClientSecret, f.Auth.OIDC = os.Getenv("TERRACE_OIDC_CLIENT_SECRET"), &f.oidc
	}
	for _, text := range f.proxies {
		if address, err := netip.ParseAddr(text); err == nil {
			text = fmt.Sprint(address, "/", address.BitLen())
		}
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			return diag.Errorf("Invalid --trusted-proxy", "%q is no address or range. Write one such as 10.0.0.0/8.", text)
		}
		f.Auth.TrustedProxies = append(f.Auth.TrustedProxies, prefix)
	}
	f.Ready = func(url, link string) {
		if f.WorkerOnly {
			a.out.Linef("Terrace is working for %s, with the labels %s", url, strings.Join(s.Jobs.Labels, ", "))
		} else {
			a.out.Linef("Terrace is serving %s", url)
		}
		if link != "" {
			a.out.Linef("Sign in as its first administrator with this link, which works once:\n  %s", link)
		}
	}
	return nil
}

func (f *serverFlags) logger() (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(f.logLevel)) != nil || f.logFormat != "json" && f.logFormat != "text" {
		return nil, diag.Errorf("Unknown --log-level or --log-format", "The levels are debug, info, warn and error, and the formats json and text.")
	}
	options := &slog.HandlerOptions{Level: level}
	if f.logFormat == "text" {
		return slog.New(slog.NewTextHandler(os.Stderr, options)), nil
	}
	return slog.New(slog.NewJSONHandler(os.Stderr, options)), nil
}

// confine sets the sandbox. Where the kernel has none, the server still shows what it has, and each engine refuses to start.
func (f *serverFlags) confine(s *store.Store) error {
	if f.noSandbox {
		f.Service.Log.Warn("engines run with no sandbox, so whoever can start a plan can read the store and its key")
		return nil
	}
	if err := sandbox.Available(); err != nil {
		f.Service.Log.Warn("no engine will run, since there is no sandbox; to do without one, start with --no-sandbox", "cause", err)
	}
	f.Service.Sandbox = &sandbox.Policy{Read: f.sandboxRead, Hidden: []string{s.Dir(), f.Service.Cache, f.TLSKey}}
	return f.Service.Sandbox.Check()
}
