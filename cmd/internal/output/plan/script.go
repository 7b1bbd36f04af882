// Package plan writes the shell scripts that undo or keep what an audit found. They hold no value, and driftaudit never runs them.
package plan

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/printable"
	"github.com/driftaudit/driftaudit/report"
)

type script struct{ strings.Builder }

// releaseFunctions are those that the scripts about a release share.
//
//go:embed release.sh
var releaseFunctions string

const ending = `
[ "$apply" = yes ] || echo 'That was a rehearsal. Run it with --apply to make the changes.'
[ "$failures" = 0 ]
`

// newReleaseScript starts a script with its prelude, into which the shared functions go.
func newReleaseScript(prelude string) *script {
	s := &script{}
	s.WriteString(strings.Replace(prelude, "# Shared functions\n", releaseFunctions, 1))

	return s
}

func (s *script) comment(format string, names ...any) {
	s.WriteString("# " + printable.Line(fmt.Sprintf(format, names...)) + "\n")
}

// disabled writes a command commented out. A quoted name may span lines.
func (s *script) disabled(command string) {
	for line := range strings.Lines(command) {
		s.WriteString("#" + line)
	}
}

// release makes the steps that follow those of one release.
func (s *script) release(r finding.Remedies) {
	s.WriteString("\n" + command("release", strings.ToLower(r.Record.Kind), r.Record.Namespace, r.Release, r.Record.UID))
}

func title(ref object.Ref) string { return strings.TrimPrefix(ref.Namespace+" "+ref.String(), " ") }

// describe names a finding within its object.
func describe(f report.Finding) string {
	words := []string{string(f.Type), f.Path}
	if f.Path != "" && !strings.Contains(f.Path, f.Name) {
		words = append(words, f.Name)
	}

	return strings.TrimSpace(strings.Join(words, " "))
}

var notInFileName = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// fileName makes one of an object's name, and of parts that tell it from others.
func fileName(ref object.Ref, parts ...string) string {
	name := strings.Join(append([]string{ref.Kind, printable.Clip(ref.Name, 100)}, parts...), "-")
	return notInFileName.ReplaceAllString(name, "_")
}

func toJSON[T any](v T) []byte {
	data, _ := json.Marshal(v) // Strings and numbers always encode.
	return data
}

func command(function string, args ...string) string {
	words := []string{function}
	for _, arg := range args {
		words = append(words, "'"+strings.ReplaceAll(arg, "'", `'\''`)+"'")
	}

	return strings.Join(words, " ") + "\n"
}

// commandOn calls a function about one object. Its first arguments are a title that is safe to
// print, and the resource, namespace and name. An empty version is the preferred one.
func commandOn(function string, ref object.Ref, version string, args ...string) string {
	resource := ref.GroupKind().String()
	if version != "" {
		resource = ref.Kind + "." + version + "." + ref.Group
	}

	return command(function, append([]string{printable.Line(title(ref)), resource, ref.Namespace, ref.Name}, args...)...)
}
