package gitops

import (
	"regexp"
	"slices"
	"strings"
)

// Revisions are the source revisions that a target last applied, one for each of its sources.
type Revisions []string

// A revision is a name such as main@sha1:…, and never a URL.
var revisionName = regexp.MustCompile(`^[\w.+-]+(?:[/@:][\w.+-]+)*$`)

// String lists the revisions that are safe to show.
func (all Revisions) String() string {
	names := slices.DeleteFunc(slices.Clone(all), func(r string) bool { return !revisionName.MatchString(r) })
	return strings.Join(names, ",")
}

// Include reports whether one of the revisions is the given one. The given revision may be whole, a branch or a tag, or
// the start of a hash.
func (all Revisions) Include(revision string) bool {
	return slices.ContainsFunc(all, func(r string) bool {
		name, _, _ := strings.Cut(r, "@")
		hash := r[strings.LastIndex(r, ":")+1:]

		return r != "" && (r == revision || name == revision || strings.HasPrefix(hash, strings.ToLower(revision)))
	})
}
