package vars

import (
	"strings"

	"github.com/mattn/go-shellwords"

	"github.com/terrace/terrace/internal/diag"
)

// SplitArgs reads TF_CLI_ARGS_plan, then TF_CLI_ARGS_<command>, then TF_CLI_ARGS, which the engine takes last. The command
// is apply, destroy or "". It returns the -var and -var-file options, which go before those on the command line, and the
// other words.
func SplitArgs(environ []string, command string) (flags []Flag, rest []string, diags diag.List) {
	if command == "" {
		return splitArgs(environ, "TF_CLI_ARGS_plan", "TF_CLI_ARGS")
	}
	return splitArgs(environ, "TF_CLI_ARGS_plan", "TF_CLI_ARGS_"+command, "TF_CLI_ARGS")
}

// CommandFlags returns the -var and -var-file options in TF_CLI_ARGS_<command>. SplitArgs reports any errors in it.
func CommandFlags(environ []string, command string) []Flag {
	flags, _, _ := splitArgs(environ, "TF_CLI_ARGS_"+command)
	return flags
}

func splitArgs(environ []string, names ...string) (flags []Flag, rest []string, diags diag.List) {
	for _, name := range names {
		parser := &shellwords.Parser{} // expands neither variables nor commands
		words, err := parser.Parse(lookup(environ, name))
		if err != nil {
			diags = append(diags, diag.Errorf("Invalid "+name, "It cannot be split into words. Close its quotes, and put quotes around any parentheses."))
			continue
		}
		if parser.Position >= 0 {
			diags = append(diags, diag.Warnf("Part of "+name+" is ignored", "Like the engine, Terrace stops reading it at the first ; & | < or > outside quotes. Put quotes around that value."))
		}
		for i := 0; i < len(words); i++ {
			option, value, joined := strings.Cut(words[i], "=")
			isFile := option == "-var-file" || option == "--var-file"
			switch {
			case !isFile && option != "-var" && option != "--var":
				rest = append(rest, words[i])
			case joined:
				flags = append(flags, Flag{File: isFile, Value: value})
			case i+1 < len(words):
				i++
				flags = append(flags, Flag{File: isFile, Value: words[i]})
			default:
				diags = append(diags, diag.Errorf("Invalid "+name, "It ends with %s, which needs a value.", option))
			}
		}
	}
	return flags, rest, diags
}

func lookup(environ []string, name string) (value string) {
	for _, entry := range environ {
		if v, ok := strings.CutPrefix(entry, name+"="); ok {
			value = v
		}
	}
	return value
}
