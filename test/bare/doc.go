// Package bare runs small modules with the bare engine and with Terrace, and compares plans, state, outputs and files.
//
// Each file in testdata is a git repository, with these steps above its files:
//
//	$ COMMAND      run this with sh, at the top of both copies
//	dir FOLDER     the module is here, and not at the top
//	env NAME=VALUE set a variable for all that follows
//	only ENGINE    skip the other engine
//	apply, destroy do that on both sides, and compare
//	fails          apply must fail on both sides, and leave the same
//	shows TEXT     the outputs, or the files, that were just compared hold this text
//
// $WORK is a folder outside the repository, one for each side.
package bare
