package runner

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/engine/install"
	"github.com/terrace/terrace/internal/engine/keeper"
	"github.com/terrace/terrace/internal/redact"
	"github.com/terrace/terrace/internal/sandbox"
)

func (rn *Runner) InEmptyModule(bin install.Binary, files map[string][]byte, use func(*engine.Session) error) error {
	key, err := rn.host.SpoolKey()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(rn.opts.Temp, 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(rn.opts.Temp, "module")
	if err != nil {
		return err
	}
	defer func() { _ = sandbox.Remove(dir) }()
	_, module := emptyModuleIn(dir)
	confine, err := rn.confinement(module)
	if err := errors.Join(err, os.MkdirAll(module, 0o700)); err != nil {
		return err
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(module, name), content, 0o600); err != nil {
			return err
		}
	}
	env, err := rn.EmptyModuleEnv(dir, nil)
	if err != nil {
		return err
	}
	k, err := keeper.Start(keeper.Config{Spool: dir, Recipient: key})
	if err != nil {
		return err
	}
	defer k.Close()
	return use(&engine.Session{Binary: bin, Keeper: k, Dir: module, Scratch: dir, Env: env, Hide: redact.New(), Confine: confine})
}
