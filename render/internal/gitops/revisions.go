package gitops

import (
	"regexp"
	"slices"
	"strings"
)

// Revisions are the source revisions that a target last applied: several where it has several sources.
type Revisions []string

// A revision is a name such as main@sha1:…, and never a URL.
var revisionName = regexp.MustCompile(`^[\w.+-]+(?:[/@:][\w.+-]+)*$`)

// String lists those that are safe to show.
func (all Revisions) String() string {
	names := slices.DeleteFunc(slices.Clone(all), func(r string) bool { return !revisionName.MatchString(r) })
	return strings.Join(names, ",")
}

// Include reports whether one is the revision given: whole, by its branch or tag, or by the start of its hash.
func (all Revisions) Include(revision string) bool {
	return slices.ContainsFunc(all, func(r string) bool {
		name, _, _ := strings.Cut(r, "@")
		hash := r[strings.LastIndex(r, ":")+1:]

		return r != "" && (r == revision || name == revision || strings.HasPrefix(hash, strings.ToLower(revision)))
	})
}
