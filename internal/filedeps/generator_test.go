package filedeps_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
)

// sample is one generated module, with files of its own to read. The root module in app calls them all.
type sample struct {
	*rand.Rand
	name  string
	files map[string]string // by path; "-> target" is a link
	// ordinary is false if it does something that may make it unbounded.
	ordinary bool
	// blind means that it does not look at any file's content.
	blind bool
	// tofu means that it may use what only OpenTofu has.
	tofu  bool
	names int
}

// layer is a module of a sample: its part of the root module, or a local module below that.
type layer struct {
	*sample
	dir             string
	caller          *layer
	code, arguments []string
}

// poolFiles are in each sample's pool, and poolExtras may be added.
var (
	poolFiles  = []string{"a.txt", "b.txt", "c.json", "sub/a.txt", "sub/d.txt", "sub/deep/e.json", "other/a.txt", "two words/f.txt"}
	poolExtras = []string{"new.txt", "new.json", "sub/new.txt", "sub/deep/new.json", "other/new.txt", "node_modules/new.json"}
)

func (s *sample) pool() string { return "pool/" + s.name }

func (s *sample) fresh() string {
	s.names++
	return fmt.Sprintf("%s_%d", s.name, s.names)
}

func pick[T any](s *sample, choices ...T) T { return choices[s.IntN(len(choices))] }

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func newSample(seed uint64, i int, tofu bool) *sample {
	s := &sample{Rand: rand.New(rand.NewPCG(seed, uint64(i))), name: fmt.Sprint("s", i), files: map[string]string{}, ordinary: true, tofu: tofu}
	for _, name := range poolFiles {
		s.files[path.Join(s.pool(), name)] = "first " + name
	}
	l := &layer{sample: s, dir: "app"}
	for depth := range s.IntN(3) {
		l = &layer{sample: s, caller: l, dir: fmt.Sprintf(pick(s, "lib/%s/m%d", "lib/%s/deep/er/m%d"), s.name, depth)}
	}
	result := l.read()
	for ; l.caller != nil; l = l.caller {
		name, file := s.fresh(), "/main.tf"
		if s.IntN(3) == 0 && tofu {
			file = "/main.tofu"
		}
		s.files[l.dir+file] = strings.Join(append(l.code, `output "o" { value = `+result+" }"), "\n") + "\n"
		l.caller.add("module %q {\nsource = %q\n%s\n}", name, "./"+way(l.caller.dir, l.dir), strings.Join(l.arguments, "\n"))
		result = "module." + name + ".o"
	}
	l.add("output %q { value = %s }", s.name, result)
	s.files["app/"+s.name+".tf"] = strings.Join(l.code, "\n") + "\n"
	return s
}

// way leads from a folder to a path, both from the top.
func way(from, to string) string { return strings.Repeat("../", strings.Count(from, "/")+1) + to }

func (l *layer) add(format string, args ...any) {
	l.code = append(l.code, fmt.Sprintf(format, args...))
}

// read returns an expression that depends on some files of the pool.
func (l *layer) read() string {
	file, folder, name := pick(l.sample, poolFiles...), pick(l.sample, ".", "sub", "other"), l.fresh()
	switch l.IntN(12) {
	case 0:
		l.blind = true
		return "fileexists(" + l.path(file) + ")"
	case 1:
		dir := l.path(folder)
		glob := l.spell(pick(l.sample, "*.txt", "**", "**/*.{txt,json}", "[ab].t?t"), 2)
		return fmt.Sprintf(`[for f in fileset(%s, %s) : filesha1("${%s}/${f}")]`, dir, glob, dir)
	case 2:
		l.add("data \"local_file\" %q { filename = %s }", name, l.path(file))
		return "data.local_file." + name + ".content"
	case 3:
		l.add("data \"archive_file\" %q {\ntype = \"zip\"\nsource_dir = %s\noutput_path = \"../../%s.zip\"\n}", name, l.path(folder), name)
		return "data.archive_file." + name + ".output_sha"
	case 4:
		l.files[path.Join(l.pool(), "inner.tpl")] = `%{ for one in [p] }${file(one)}%{ endfor }`
		if l.IntN(2) == 0 || !l.tofu {
			return fmt.Sprintf("templatefile(%s, { p = %s })", l.path("inner.tpl"), l.path(file))
		}
		l.add("locals { %s = file(%s) }", name, l.path("inner.tpl"))
		return fmt.Sprintf("templatestring(local.%s, { p = %s })", name, l.path(file))
	case 5:
		l.add("data \"local_file\" %q {\nfor_each = { x = %s, y = %s }\nfilename = each.value\n}", name, l.path(file), l.path("b.txt"))
		return "values(data.local_file." + name + ")[*].content"
	case 6:
		l.add("data \"archive_file\" %q {\ntype = \"zip\"\noutput_path = \"../../%s.zip\"\ndynamic \"source\" {\nfor_each = [%s]\niterator = it\n"+
			"content {\nfilename = \"x\"\ncontent = file(it.value)\n}\n}\n}", name, name, l.path(file))
		return "data.archive_file." + name + ".output_sha"
	case 7:
		l.ordinary = false
		l.add(`data "external" %q { program = ["sh", "-c", "printf '{\"x\":\"%%s\"}' \"$(cd ..; cat %s/a.txt)\""] }`, name, l.pool())
		return "data.external." + name + ".result.x"
	case 8:
		locals, _ := json.Marshal(map[string]any{"locals": map[string]string{name: "${file(" + l.path(file) + ")}"}})
		l.files[l.dir+"/"+name+".tf.json"] = string(locals)
		return "local." + name
	}
	return pick(l.sample, "file", "filemd5", "filebase64", "filesha256") + "(" + l.path(file) + ")"
}

// path returns an expression for a file or a folder of the pool.
func (l *layer) path(name string) string {
	target := path.Join(l.pool(), name)
	if l.IntN(5) == 0 {
		link := path.Join("links", l.name, l.fresh())
		l.files[link] = "-> " + way(path.Dir(link), path.Dir(target))
		target = link + "/" + path.Base(target)
	}
	from := func(anchor, rest string) string { return `"${` + anchor + `}/${` + l.spell(rest, 3) + `}"` }
	switch l.IntN(7) {
	case 0:
		return l.spell("../"+target, 3)
	case 1:
		return from(pick(l.sample, "path.root", "path.cwd", "abspath(path.root)"), "../"+target)
	case 2:
		return from(pick(l.sample, "dirname(path.cwd)", `abspath("${path.root}/..")`), target)
	case 3:
		return from(pick(l.sample, "abspath(path.module)", `"${path.cwd}/${path.module}"`), way(l.dir, target))
	case 4:
		return fmt.Sprintf(`format("%%s/%%v", path.module, %s)`, l.spell(way(l.dir, target), 3))
	}
	return from("path.module", way(l.dir, target))
}

// spell returns an expression whose value is a text.
func (l *layer) spell(text string, depth int) string {
	if depth == 0 || len(text) < 2 {
		return quote(text)
	}
	if l.IntN(14) == 0 {
		l.ordinary = false
		return l.hide(text)
	}
	inner := func(part string) string { return l.spell(part, depth-1) }
	cut, name := 1+l.IntN(len(text)-1), l.fresh()
	return pick(l.sample,
		func() string { return `"${` + inner(text[:cut]) + `}${` + inner(text[cut:]) + `}"` },
		func() string { return `format("%s%s", ` + inner(text[:cut]) + ", " + inner(text[cut:]) + ")" },
		func() string { return `join("/", ["` + strings.ReplaceAll(text, "/", `", "`) + `"])` },
		func() string { return `(length("a") == 1 ? ` + inner(text) + ` : "x")` },
		func() string { return `lookup({ a = ` + inner(text) + `, b = "x" }, "a", null)` },
		func() string { return `merge({ k = "x" }, { k = ` + inner(text) + ` }).k` },
		func() string { return `one(flatten([[{ p = ` + inner(text) + ` }], []])[*].p)` },
		func() string { return `[for k, v in { (` + inner(text) + `) = 1 } : k][0]` },
		func() string { return `{ for v in toset([` + inner(text) + `]) : "k" => v }["k"]` },
		func() string { return `try({}.missing, coalesce(null, ` + inner(text) + `))` },
		func() string { return `trimsuffix(` + inner(text+".bak") + `, ".bak")` },
		func() string { return `replace(` + quote(strings.ReplaceAll(text, ".", "!")) + `, "!", ".")` },
		func() string { return `trimspace(` + inner(" "+text) + `)` },
		func() string {
			l.add("locals { %s = %s }", name, inner(text))
			return "local." + name
		},
		func() string {
			l.add("variable %q { default = %s }", name, quote(text))
			return "var." + name
		},
		func() string {
			l.add("variable %q {\ntype = list(object({ p = optional(string, %s) }))\ndefault = [{}]\n}", name, quote(text))
			return "var." + name + "[0].p"
		},
		func() string {
			l.add("variable %q { default = \"unused\" }", name)
			if l.caller == nil {
				l.files["app/"+name+".auto.tfvars"] = name + " = " + quote(text) + "\n"
			} else {
				l.arguments = append(l.arguments, name+" = "+l.caller.spell(text, depth-1))
			}
			return "var." + name
		},
		func() string {
			dir := path.Join("lib", l.name, name)
			l.files[dir+"/main.tf"] = "variable \"in\" {}\noutput \"out\" { value = var.in }\n"
			l.add("module %q {\nsource = %q\ncount = 1\nin = %s\n}", name, way(l.dir, dir), inner(text))
			return "module." + name + "[0].out"
		},
	)()
}

// hide is spell in ways that need not be followed.
func (l *layer) hide(text string) string {
	file := path.Join("data", l.name, l.fresh())
	at := quote("../" + file)
	reversed := []byte(text)
	slices.Reverse(reversed)
	return pick(l.sample,
		func() string { return "base64decode(" + quote(base64.StdEncoding.EncodeToString([]byte(text))) + ")" },
		func() string { return "strrev(" + quote(string(reversed)) + ")" },
		func() string { return "substr(" + quote("x"+text+"x") + fmt.Sprintf(", 1, %d)", len(text)) },
		func() string { return `regex("x(.*)x", ` + quote("x"+text+"x") + ")[0]" },
		func() string { return `join("", [for c in split("", ` + quote(text) + `) : c])` },
		func() string { return `"%{for c in [` + quote(text) + `]}${c}%{endfor}"` },
		func() string {
			l.files[file] = "key: [" + quote(text) + "]\n"
			return "yamldecode(file(" + at + ")).key[0]"
		},
		func() string {
			l.files[file] = text + "\n"
			return "chomp(file(" + at + "))"
		},
		func() string {
			l.files[file] = text
			l.add("data \"local_file\" %q { filename = %s }", path.Base(file), at)
			return "data.local_file." + path.Base(file) + ".content"
		},
	)()
}
