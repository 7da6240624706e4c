package launch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/terrace/terrace/internal/config"
	"github.com/terrace/terrace/internal/load"
	"github.com/terrace/terrace/internal/pipeline"
	"github.com/terrace/terrace/internal/server/catalog"
)

// WithBlankModule calls use with a root module that has a CLI-driven stack's deployments and nothing else.
// It lets state commands work before the stack has applied any code.
func (l *Launcher) WithBlankModule(ctx context.Context, k *catalog.Stack, o pipeline.Options, use func(*pipeline.Pipeline, *load.Source) error) error {
	uploads := filepath.Join(l.config.Cache, "uploads")
	if err := os.MkdirAll(uploads, 0o700); err != nil {
		return err
	}
	top, err := os.MkdirTemp(uploads, "")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(top) }()
	var settings []byte
	for _, name := range k.Only {
		settings = fmt.Appendf(settings, "deployment %q {}\n", name)
	}
	for name, content := range map[string][]byte{"main.tf": []byte("terraform {}\n"), config.FileName: settings} {
		if err := os.WriteFile(filepath.Join(top, name), content, 0o600); err != nil {
			return err
		}
	}
	return withCheckout(k, o, workTree{top: top, path: "."}, func(c *Checkout) error {
		src, err := c.Snapshot(ctx)
		if err != nil {
			return err
		}
		return use(c.Pipeline, src)
	})
}
