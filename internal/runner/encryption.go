package runner

import (
	"context"

	"github.com/terrace/terrace/internal/engine"
	"github.com/terrace/terrace/internal/module"
	"github.com/terrace/terrace/internal/stack"
	"github.com/terrace/terrace/internal/statefile"
)

// OpenTofu may encrypt a state with keys that only it can get. The store then keeps what the engine wrote,
// and Terrace reads and writes that state through the engine.

// EncryptionVariable is the environment variable that configures OpenTofu's state encryption.
const EncryptionVariable = "TF_ENCRYPTION"

func (s *Session) encryption() module.Encryption {
	if s.Engine.Binary.Name != stack.Tofu {
		return module.Encryption{}
	}
	return module.ReadEncryption(s.Target.Tree, s.Target.Module.Dir, engine.Variables(s.Engine.Env)[EncryptionVariable])
}

// encrypts reports whether the state that the engine writes may be encrypted.
func (s *Session) encrypts() bool { return s.Base.Encrypted || s.encryption().Configured }

// decrypt returns the step's state as the engine reads it.
func (s *Session) decrypt(ctx context.Context, state statefile.File) (statefile.File, error) {
	if !state.Encrypted {
		return state, nil
	}
	plain, err := s.Pull(ctx)
	if err == nil {
		s.Target.Hide.Add(plain.Secrets()...)
	}
	return plain, err
}
