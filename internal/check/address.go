package check

import (
	"regexp"
	"slices"
)

// Step is one dotted part of a resource address, with its instance key if it has one.
type Step struct {
	Name string
	Key  string // with its brackets
}

var step = regexp.MustCompile(`([^.\[]+)(\[(?:"(?:[^"\\]|\\.)*"|[^\]]*)\])?`)

// Steps splits an address at the dots that lie outside instance keys.
func Steps(address string) []Step {
	var steps []Step
	for _, m := range step.FindAllStringSubmatch(address, -1) {
		steps = append(steps, Step{Name: m[1], Key: m[2]})
	}
	return steps
}

// Overlap reports whether two addresses can name the same instance.
// A missing key stands for every key, since a source scan cannot always expand count and for_each.
func Overlap(a, b string) bool {
	return a == b || slices.EqualFunc(Steps(a), Steps(b), func(x, y Step) bool {
		return x.Name == y.Name && (x.Key == y.Key || x.Key == "" || y.Key == "")
	})
}
