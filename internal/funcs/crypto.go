package funcs

import (
	"crypto/md5"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"hash"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"golang.org/x/crypto/ssh"
)

// digests are the hash functions, by name. Each also has a file version, such as filemd5.
var digests = map[string]func([]byte) string{
	"md5":          digest(md5.New, hex.EncodeToString),
	"sha1":         digest(sha1.New, hex.EncodeToString),
	"sha256":       digest(sha256.New, hex.EncodeToString),
	"sha512":       digest(sha512.New, hex.EncodeToString),
	"base64sha256": digest(sha256.New, base64.StdEncoding.EncodeToString),
	"base64sha512": digest(sha512.New, base64.StdEncoding.EncodeToString),
}

func digest(newHash func() hash.Hash, encode func([]byte) string) func([]byte) string {
	return func(content []byte) string {
		h := newHash()
		h.Write(content)
		return encode(h.Sum(nil))
	}
}

var rsaDecrypt = define(cty.String, func(args []cty.Value) (cty.Value, error) {
	sealed, err := base64.StdEncoding.DecodeString(args[0].AsString())
	if err != nil {
		return cty.NilVal, function.NewArgErrorf(0, "must be in Base64")
	}
	parsed, err := ssh.ParseRawPrivateKey([]byte(args[1].AsString()))
	key, ok := parsed.(*rsa.PrivateKey)
	if err != nil || !ok {
		return cty.NilVal, function.NewArgErrorf(1, "must be an RSA private key in PEM form, without a passphrase")
	}
	text, err := rsa.DecryptPKCS1v15(nil, key, sealed) //nolint:staticcheck // the language fixes the padding
	return cty.StringVal(string(text)), err
}, param("ciphertext", cty.String), param("privatekey", cty.String))
