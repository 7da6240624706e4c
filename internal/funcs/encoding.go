package funcs

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"io"
	"net/url"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
)

var urlDecode = textFunc(url.QueryUnescape, "str")

// base64Decode replaces the library's version, which logs the decoded bytes if they are not text. They could be a
// secret.
var base64Decode = textFunc(func(s string) (string, error) {
	text, err := base64.StdEncoding.DecodeString(s)
	if err == nil && !utf8.Valid(text) {
		err = errors.New("the decoded value is not UTF-8 text")
	}
	return string(text), err
}, "str")

var base64Gzip = textFunc(func(s string) (string, error) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err := io.WriteString(w, s)
	// The engines flush before they close, which adds an empty block. Do the same, or the string would differ and show
	// as a change.
	err = errors.Join(err, w.Flush(), w.Close())
	return base64.StdEncoding.EncodeToString(zipped.Bytes()), err
}, "str")

var base64Gunzip = textFunc(func(s string) (string, error) {
	zipped, err := base64.StdEncoding.DecodeString(s)
	if err != nil {
		return "", err
	}
	r, err := gzip.NewReader(bytes.NewReader(zipped))
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(r)
	return string(text), err
}, "str")

func charset(name cty.Value) (encoding.Encoding, error) {
	enc, err := ianaindex.IANA.Encoding(name.AsString())
	if err != nil || enc == nil {
		return nil, function.NewArgErrorf(1, "%q is not a supported IANA encoding name", name.AsString())
	}
	return enc, nil
}

var textEncodeBase64 = define(cty.String, func(args []cty.Value) (cty.Value, error) {
	enc, err := charset(args[1])
	if err != nil {
		return cty.NilVal, err
	}
	raw, err := enc.NewEncoder().Bytes([]byte(args[0].AsString()))
	if err != nil {
		return cty.NilVal, function.NewArgErrorf(0, "it has characters that cannot be encoded in %s", args[1].AsString())
	}
	return cty.StringVal(base64.StdEncoding.EncodeToString(raw)), nil
}, param("string", cty.String), param("encoding", cty.String))

var textDecodeBase64 = define(cty.String, func(args []cty.Value) (cty.Value, error) {
	enc, err := charset(args[1])
	if err != nil {
		return cty.NilVal, err
	}
	raw, err := base64.StdEncoding.DecodeString(args[0].AsString())
	if err != nil {
		return cty.NilVal, function.NewArgError(0, err)
	}
	text, err := enc.NewDecoder().Bytes(raw)
	if err != nil || bytes.ContainsRune(text, utf8.RuneError) {
		return cty.NilVal, function.NewArgErrorf(0, "it is not valid %s", args[1].AsString())
	}
	return cty.StringVal(string(text)), nil
}, param("source", cty.String), param("encoding", cty.String))

var encodeExpr = define(cty.String, func(args []cty.Value) (cty.Value, error) {
	return cty.StringVal(string(hclwrite.TokensForValue(args[0]).Bytes())), nil
}, function.Parameter{Name: "value", Type: cty.DynamicPseudoType, AllowNull: true, AllowDynamicType: true})

var encodeTfvars = define(cty.String, func(args []cty.Value) (cty.Value, error) {
	if ty := args[0].Type(); !ty.IsObjectType() && !ty.IsMapType() {
		return cty.NilVal, function.NewArgErrorf(0, "must be an object or a map")
	}
	file := hclwrite.NewEmptyFile()
	for key, v := range args[0].Elements() {
		if !hclsyntax.ValidIdentifier(key.AsString()) {
			return cty.NilVal, function.NewArgErrorf(0, "%q is not a valid variable name", key.AsString())
		}
		file.Body().SetAttributeValue(key.AsString(), v)
	}
	return cty.StringVal(string(file.Bytes())), nil
}, param("value", cty.DynamicPseudoType))

var decodeTfvars = define(cty.DynamicPseudoType, func(args []cty.Value) (cty.Value, error) {
	file, diags := hclsyntax.ParseConfig([]byte(args[0].AsString()), "tfvars", hcl.InitialPos)
	if diags.HasErrors() {
		return cty.NilVal, function.NewArgError(0, diags)
	}
	attrs, diags := file.Body.JustAttributes()
	values := map[string]cty.Value{}
	for name, attr := range attrs {
		v, more := attr.Expr.Value(nil)
		values[name], diags = v, append(diags, more...)
	}
	if diags.HasErrors() {
		return cty.NilVal, function.NewArgError(0, diags)
	}
	return cty.ObjectVal(values), nil
}, param("src", cty.String))
