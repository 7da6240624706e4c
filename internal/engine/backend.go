package engine

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/terrace/terrace/internal/engine/keeper"
	"github.com/terrace/terrace/internal/engine/planfile"
)

// The engine gets the keeper's address from files, not from the TF_HTTP_ variables. Those belong to the user: every
// terraform_remote_state reads them, and so does every program that the module starts.

// backendCache is where init records the backend.
const backendCache = ".terraform/terraform.tfstate"

const keeperUser = "terrace"

// keeperSettings has a value for each setting of the http backend that the environment could supply.
func keeperSettings(e keeper.Endpoint) map[string]any {
	return map[string]any{
		"address": e.URL, "username": keeperUser, "password": e.Password, "update_method": "POST",
		"lock_address": e.URL, "lock_method": "LOCK", "unlock_address": e.URL, "unlock_method": "UNLOCK",
		"retry_max": 5, "retry_wait_min": 1, "retry_wait_max": 2,
		"client_ca_certificate_pem": "", "client_certificate_pem": "", "client_private_key_pem": "",
	}
}

// addBackend points a command at the keeper's http backend, if the unit's state is in the store.
func (s *Session) addBackend(c *keeper.Command, in invocation) error {
	switch {
	case s.BackendOverride == "", in.is("validate", "test", "fmt", "get", "version", ""):
		return nil
	case in.plan != "":
		return s.redirectPlan(c, in.plan)
	}
	settings := keeperSettings(s.Keeper.Endpoint)
	override, err := json.Marshal(map[string]any{"terraform": map[string]any{"backend": map[string]any{"http": settings}}})
	if err != nil {
		return err
	}
	// If the cached settings equal the configured ones, the engine needs no new init, whatever hash it expected.
	cache, err := json.Marshal(map[string]any{"version": 3, "backend": map[string]any{"type": "http", "config": settings}})
	c.Backend = keeper.Backend{Files: map[string][]byte{s.BackendOverride: override, backendCache: cache}, UntilRead: in.evaluates()}
	return err
}

// redirectPlan points a saved plan at this step's keeper. The plan names the keeper of the step that made it.
func (s *Session) redirectPlan(c *keeper.Command, name string) error {
	file, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	if planfile.Encrypted(file) {
		file, err = s.redirectEncrypted(c, file)
	} else {
		file, err = planfile.WithBackend(file, "http", keeperSettings(s.Keeper.Endpoint))
	}
	if err != nil {
		return fmt.Errorf("reading the saved plan: %w", err)
	}
	c.Args[len(c.Args)-1] = s.planFile()
	return os.WriteFile(s.planFile(), file, 0o600)
}

// recordEndpoint records in an encrypted plan which keeper it names, since that cannot be changed later.
func (s *Session) recordEndpoint(file []byte) ([]byte, error) {
	if s.BackendOverride == "" || !planfile.Encrypted(file) {
		return file, nil
	}
	return planfile.WithNote(file, s.Keeper.Endpoint)
}

// redirectEncrypted makes the keeper also listen at the address that an encrypted plan names. It returns the plan as
// the engine wrote it, without the note that recordEndpoint added.
func (s *Session) redirectEncrypted(c *keeper.Command, file []byte) ([]byte, error) {
	file, err := planfile.CutNote(file, &c.Backend.Planned)
	if c.Backend.Planned != nil {
		s.Hide.Add(c.Backend.Planned.Password)
		return file, err
	}
	// A plan with no note has no settings either, and takes them from the environment.
	c.Env = slices.DeleteFunc(c.Env, func(pair string) bool { return strings.HasPrefix(pair, "TF_HTTP_") })
	for name, value := range keeperSettings(s.Keeper.Endpoint) {
		c.Env = append(c.Env, fmt.Sprint("TF_HTTP_", strings.ToUpper(name), "=", value))
	}
	return file, err
}
