package client

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/terrace/terrace/internal/diag"
)

// Tokens are the tokens that terrace login has saved, in one file for each server.
type Tokens struct {
	// ConfigDir returns the folder for the user's settings, like os.UserConfigDir.
	ConfigDir func() (string, error)
}

func (t Tokens) file(address string) (string, error) {
	dir, err := t.ConfigDir()
	if err != nil {
		return "", diag.Errorf("No folder for saved tokens", "%v. Set TERRACE_TOKEN instead.", err)
	}
	return filepath.Join(dir, "terrace", "tokens", url.QueryEscape(address)), nil
}

// Load returns the token that was saved for a server.
func (t Tokens) Load(address string) (string, error) {
	file, err := t.file(address)
	if err != nil {
		return "", err
	}
	token, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return "", diag.Errorf("You are not signed in to "+address, "Set TERRACE_TOKEN, or run: terrace login %s", address)
	}
	return string(token), err
}

// All returns the saved tokens that can be read, by their server's address.
func (t Tokens) All() map[string]string {
	tokens := map[string]string{}
	example, err := t.file("any")
	if err != nil {
		return tokens
	}
	entries, _ := os.ReadDir(filepath.Dir(example)) // most users have none
	for _, e := range entries {
		address, _ := url.QueryUnescape(e.Name())
		if token, err := t.Load(address); err == nil {
			tokens[address] = token
		}
	}
	return tokens
}

// Save writes a client's token where only this user can read it, and returns the file.
func (t Tokens) Save(c *Client) (string, error) {
	file, err := t.file(c.URL)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return "", err
	}
	// A new file has mode 0600, whatever an old one had.
	temp, err := os.CreateTemp(filepath.Dir(file), ".new")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.Remove(temp.Name()) }()
	_, err = temp.WriteString(c.token + "\n")
	if err := errors.Join(err, temp.Close()); err != nil {
		return "", err
	}
	return file, os.Rename(temp.Name(), file)
}

// Forget removes a server's saved token, and reports whether there was one.
func (t Tokens) Forget(address string) (bool, error) {
	file, err := t.file(address)
	if err != nil {
		return false, err
	}
	err = os.Remove(file)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return true, err
}
