package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/driftaudit/driftaudit/report"
)

// editsAmong keeps the findings that are hand edits to a declared object.
func editsAmong(findings []report.Finding) []report.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f report.Finding) bool {
		return !f.Type.Info().OfField && f.Type != report.ObjectMissing && f.Type != report.OwnerConflict
	})
}

// sameEdit reports whether two findings are about the same hand edit, or one is about a part of the other's edit.
func sameEdit(a, b report.Finding) bool {
	isWithin := func(inner, outer string) bool { return strings.HasPrefix(inner, outer+".") }
	samePlace := a.Path == b.Path || isWithin(a.Path, b.Path) || isWithin(b.Path, a.Path)

	return a.Object.Kind == b.Object.Kind && a.Object.Name == b.Object.Name && a.Name == b.Name && samePlace
}

// checkForecast compares the audit's forecast with a preview of the deployed chart, and then with the real upgrade,
// which upgrade runs. It gives the audit's edits.
func (s *space) checkForecast(chart string, upgrade func() (failed bool)) []report.Finding {
	s.t.Helper()

	audit := s.audit("--kinds", "standard")
	preview := s.preview("shop", chart)
	equal(s.t, "refusals", nil, slices.Concat(audit.Refusals, preview.Refusals))

	failed := upgrade()
	edits := editsAmong(audit.Findings)
	left := editsAmong(s.audit("--kinds", "standard").Findings)
	conflicts := func(f report.Finding) bool { return f.OnUpgrade == report.Conflicts }

	equal(s.t, "the audit forecasts a failure", failed, slices.ContainsFunc(slices.Concat(edits, audit.Notes), conflicts))
	equal(s.t, "the preview forecasts a failure", failed, len(preview.objectsWith(report.UpgradeFails)) > 0)

	for _, edit := range edits {
		agrees := func(f report.Finding) bool { return sameEdit(edit, f) && f.OnUpgrade == edit.OnUpgrade }
		if previewed := slices.Concat(preview.Findings, preview.Notes); !slices.ContainsFunc(previewed, agrees) {
			s.t.Errorf("the audit says %s, and the preview %v", outline(edit), outlines(previewed))
		}

		// A member that was added to a set, and one that was removed from it, have the same path.
		stands := slices.ContainsFunc(left, func(f report.Finding) bool {
			return sameEdit(edit, f) && (f.Type == edit.Type || f.Path != edit.Path)
		})
		if edit.OnUpgrade == "" || stands == (edit.OnUpgrade == report.Reverted) {
			s.t.Errorf("the audit says %s, and the upgrade leaves %v", outline(edit), outlines(left))
		}
	}

	return edits
}

func (s *space) upgradeTo(helm, chart string, args ...string) func() bool {
	return func() bool {
		_, err := s.try(helm, append([]string{"upgrade", "shop", chart, "--disable-openapi-validation"}, args...)...)
		s.t.Logf("the upgrade ended with: %v", err)

		return err != nil
	}
}

var (
	requesting = withReplicas("0", deployment("", "resources: {requests: {memory: 512Mi}}"))
	lastHook   = configMap("after, annotations: {helm.sh/hook: 'post-install,post-upgrade'}", "data: {a: b}")
)

// These edits are each valid, and so is the chart. Merged, the two are not.
var clashingEdits = []struct{ name, manifest, object, patch string }{
	{"a limit below the declared request", requesting, "Deployment/web",
		inApp("resources: {requests: {memory: 128Mi}, limits: {memory: 256Mi}}")},
	{"another number for a named port", service("{ports: [{name: http, port: 80}]}"),
		"Service/web", "[{op: replace, path: /spec/ports/0/port, value: 8080}]"},
	{"another number for a container's port", withReplicas("0", deployment("", "ports: [{name: http, containerPort: 80}]")), "Deployment/web",
		"[{op: replace, path: /spec/template/spec/containers/0/ports/0/containerPort, value: 8080}]"},
}

func TestARevertThatTheServerRefusesIsForecastAsAConflict(t *testing.T) {
	t.Parallel()

	for _, edit := range clashingEdits {
		for _, helm := range helms {
			t.Run(edit.name+"/"+helm, func(t *testing.T) {
				s := newSpace(t)
				chart := s.chart(yamlList(edit.manifest, lastHook))
				s.do(helm, "install", "shop", chart)
				s.patch("kubectl-edit", edit.object, edit.patch)
				// The upgrade never gets as far as this hook.
				s.patch("kubectl-edit", "ConfigMap/after", "data: {a: c}")

				var outcomes []report.OnUpgrade
				for _, f := range s.checkForecast(chart, s.upgradeTo(helm, chart)) {
					outcomes = append(outcomes, f.OnUpgrade)
				}

				equal(t, "outcomes", slices.Repeat([]report.OnUpgrade{report.Conflicts}, 3), outcomes)
			})
		}
	}
}

func TestAnEditThatWasUndoneCanStillMakeAnApplyFail(t *testing.T) {
	s := newSpace(t)
	// The server fills in the defaults of this atomic list, so the manifest never equals it.
	chart := s.chart(widget("{colour: red, backends: [{name: a}]}"))
	s.do("helm4", "install", "shop", chart)
	s.patch("k9s", "Widget/w", "spec: {backends: [{name: b}]}")
	s.patch("k9s", "Widget/w", "spec: {backends: [{name: a}], colour: null}")

	equal(t, "edits", []string{"field-missing Widget/w spec.colour conflicts"}, outlines(s.checkForecast(chart, s.upgradeTo("helm4", chart))))
}

func TestTheApplyMethodIsThatOfTheLastRevision(t *testing.T) {
	s := newSpace(t)
	chart := s.chart(twoKeys)
	s.do("helm3", "install", "shop", chart)
	s.patch("k9s", "ConfigMap/c", "data: {a: other}")

	equal(t, "the move to server-side apply fails", true, s.upgradeTo("helm4", chart, "--server-side=true")())
	equal(t, "edits", []string{"field-changed ConfigMap/c data.a high conflicts"},
		outlines(s.checkForecast(chart, s.upgradeTo("helm4", chart))))
}

func TestAKindThatIsGoneKeepsEveryEditFromBeingReverted(t *testing.T) {
	t.Parallel()

	s := extendedPlane(t).freshSpace(t)
	s.create("bootstrap", definition("gone.example.org", "Gadget", "v1"))
	s.do("kubectl", "wait", "--for=condition=Established", "crd/gadgets.gone.example.org")

	chart := s.chart(yamlList(twoKeys, "{apiVersion: gone.example.org/v1, kind: Gadget, metadata: {name: g}}"))
	s.do("helm3", "install", "shop", chart)
	s.patch("k9s", "ConfigMap/c", "data: {a: other}")
	s.do("kubectl", "delete", "crd/gadgets.gone.example.org")

	equal(t, "edits", 2, len(s.checkForecast(chart, s.upgradeTo("helm3", chart))))
}

func TestLongAHookThatIsStillThereKeepsHelm3FromRevertingAnything(t *testing.T) {
	long(t)
	const annotations = "annotations: {helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-delete-policy: hook-failed}"

	for name, edited := range map[string][]string{"the manifest": {"c"}, "the hook too": {"c", "first"}} {
		for _, helm := range helms {
			t.Run(name+"/"+helm, func(t *testing.T) {
				s := newSpace(t)
				chart := s.chart(yamlList(twoKeys, configMap("first, "+annotations, "data: {a: b}")))
				s.do(helm, "install", "shop", chart)

				for _, object := range edited {
					s.patch("k9s", "ConfigMap/"+object, "data: {a: null}")
				}

				equal(t, "edits", len(edited), len(s.checkForecast(chart, s.upgradeTo(helm, chart))))
			})
		}
	}
}

// editAtRandom makes a few hand edits to each object of the release.
func (p *pair) editAtRandom() {
	for _, o := range p.before {
		name := nameOf(o)
		if p.chance(5) && o.GetKind() != "PersistentVolumeClaim" {
			p.delete(name)
			continue
		}

		for edits := 0; edits == 0 || p.chance(55); edits++ {
			p.edit(name, nil)
		}

		for _, edit := range clashingEdits {
			if edit.object == name && p.chance(10) {
				// The server refuses the patch where the object lacks the field.
				_, _ = p.Patch("kubectl-edit", p.ref(name), edit.patch)
			}
		}
	}
}

func TestLongTheForecastEqualsThePreviewAndTheUpgrade(t *testing.T) {
	t.Parallel()

	objects := append(slices.Clone(pairObjects), lastHook)
	for _, edit := range clashingEdits {
		objects = append(objects, edit.manifest)
	}

	var mu sync.Mutex

	seen := map[string]int{}
	t.Cleanup(func() { t.Logf("edits with each outcome: %v", seen) })

	for stream, helm := range helms {
		for seed := range exhaustively(sample(6, 30), 200) {
			t.Run(fmt.Sprint(helm, "-", seed), func(t *testing.T) {
				t.Parallel()

				p := newPair(pairPlane(t).freshSpace(t), seed, len(helms)+stream)
				p.install(helm, objects)
				p.editAtRandom()

				chart := p.chart(p.manifest(p.before))
				edits := p.checkForecast(chart, p.upgradeTo(helm, chart))

				mu.Lock()
				defer mu.Unlock()

				for _, f := range edits {
					seen[helm+" "+string(f.OnUpgrade)]++
				}
			})
		}
	}
}
