package client

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/terrace/terrace/internal/diag"
)

func tokenFile(address string) (string, error) {
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", diag.Errorf("No folder for saved tokens", "%v. Set TERRACE_TOKEN instead.", err)
	}
	return filepath.Join(dir, "terrace", "tokens", url.QueryEscape(address)), nil
}

// SavedToken returns the token that was saved for a server.
func SavedToken(address string) (string, error) {
	file, err := tokenFile(address)
	if err != nil {
		return "", err
	}
	token, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return "", diag.Errorf("You are not signed in to "+address, "Set TERRACE_TOKEN, or run: terrace login %s", address)
	}
	return string(token), err
}

// SaveToken keeps the client's token where only this user can read it, and returns the file.
func (c *Client) SaveToken() (string, error) {
	file, err := tokenFile(c.URL)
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

// ForgetToken removes a server's saved token, and reports whether there was one.
func ForgetToken(address string) (bool, error) {
	file, err := tokenFile(address)
	if err != nil {
		return false, err
	}
	err = os.Remove(file)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return true, err
}
