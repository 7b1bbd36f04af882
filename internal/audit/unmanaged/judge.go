package unmanaged

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/audit"
	"github.com/driftaudit/driftaudit/internal/audit/actor"
	"github.com/driftaudit/driftaudit/internal/audit/dead"
	"github.com/driftaudit/driftaudit/internal/gitops"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// Membership is what is known of an object that carries a Helm release's stamps.
type Membership int

// The memberships.
const (
	// Stray means that the release does not exist, or that the stamps were copied.
	Stray Membership = iota
	// Member means that the release renders it, as far as can be told.
	Member
	// Former means that the release wrote it and no longer renders it.
	Former
)

// Context is what can explain an object that no audited target declares.
type Context struct {
	Issued *Issued
	Judge  *dead.Judge
	// Release judges an object's Helm stamps, and gives the failed revision that left it, if any.
	Release func(*object.Meta, source.ReleaseID) (Membership, string)
	// Declaring lists the GitOps targets whose inventory holds the object.
	Declaring func(object.Ref) []*gitops.Target
}

// Verdict is the judgement on one object. The zero Verdict drops it unseen.
type Verdict struct {
	report.Finding
	Unmanaged bool
	// Many is set for a note that is one of a crowd.
	Many bool
}

// Of judges a live object that is not furniture.
func (c *Context) Of(m *object.Meta) Verdict {
	writers := actor.Writers(m.Entries)
	f := report.Finding{Object: m.Report(), Name: m.Name, Managers: object.Reported(writers)}
	note := func(t report.Type, advice string) Verdict {
		f.Type, f.Advice = t, advice
		return Verdict{Finding: f}
	}
	advice := "Nothing delivers it; declare it in a release or repository, or delete it."
	if release, stamped := source.StampedRelease(m); stamped {
		membership, revision := c.Release(m, release)
		switch {
		case membership == Member:
			return Verdict{}
		case m.Annotations[source.HelmResourcePolicy] == "keep" && actor.Helm.Any(writers) && revision == "":
			return note(report.Kept, "Kept on purpose by its resource-policy after release "+release.Name+" stopped rendering it.")
		case revision != "":
			f.Revision, advice = revision, fmt.Sprintf("Left behind by revision %s of release %s, which failed; declare it or delete it.", revision, release.Name)
		case membership == Former:
			advice = "Release " + release.Name + " created it, and the source no longer renders it; declare it or delete it."
		}
	}
	if who := c.deliverer(m); who != "" {
		return note(report.Delivered, "Delivered by "+who+".")
	}
	if by, ok := c.Issued.By(m.Ref, m); ok {
		return note(report.ControllerWritten, "Made for or by "+by.String()+".")
	}
	if maker, ok := MakerOf(m); ok {
		v := note(report.ControllerWritten, "Made by "+maker.Who+".")
		v.Many = maker.Many
		return v
	}
	switch {
	case c.Issued.Claimed(m.Ref):
		return Verdict{}
	case m.Annotations[source.HelmHook] != "" && actor.Helm.Any(writers):
		return note(report.HookLeftover, "A Helm hook of another release or of an earlier revision; Helm leaves these behind.")
	case m.GroupKind() == object.Claim:
		advice = "Nothing delivers this claim, and it may hold data; declare it, or find out whose it is."
	}
	f.Type, f.Advice, f.OnUpgrade = report.ObjectUnmanaged, advice, report.Survives
	f.Severity = audit.SeverityOf(m.GroupKind(), nil, nil)
	return Verdict{Finding: f, Unmanaged: true}
}

// deliverer names the GitOps engine that delivers an object, or gives "". An inventory is proof.
// Without one, it takes an entry of the engine's that is not dead along with its marks: marks alone get copied.
func (c *Context) deliverer(m *object.Meta) string {
	if targets := c.Declaring(m.Ref); len(targets) > 0 {
		return targets[0].String()
	}
	living := func(engine actor.Group) bool {
		return slices.ContainsFunc(m.Entries, func(e object.Entry) bool { return engine.Has(e) && c.Judge.Of(m, e, nil).Status != dead.Dead })
	}
	app, tracked := gitops.ArgoOwner(m)
	switch owner, labelled := gitops.FluxOwner(m); {
	case labelled && living(actor.Flux):
		return "Flux, through " + owner.String()
	case tracked && living(actor.Argo):
		return "Argo CD, through Application/" + app
	case m.Annotations[gitops.ArgoTrackingID] == "" && living(actor.Argo):
		return "Argo CD"
	}
	return ""
}

// Crowd folds notes into one for each maker and kind.
func Crowd(notes []report.Finding) []report.Finding {
	groups := map[string][]report.Finding{}
	for _, n := range notes {
		key := strings.Join([]string{n.Object.Namespace, n.Object.Group, n.Object.Kind, n.Advice}, "/")
		groups[key] = append(groups[key], n)
	}
	var folded []report.Finding
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		n := groups[key][0]
		if count := len(groups[key]); count > 1 {
			n.Object.Name, n.Object.UID, n.Name, n.Managers = "*", "", "", nil
			n.Advice = fmt.Sprintf("%s There are %d of them.", n.Advice, count)
		}
		folded = append(folded, n)
	}
	return folded
}

// Secret is the finding for a Secret that a workload reads and nothing delivers. live is nil if it is absent.
func Secret(ref, reader object.Ref, live *object.Meta) report.Finding {
	f := report.Finding{
		Type: report.SecretUnmanaged, Object: ref.Report(), Name: ref.Name, OnUpgrade: report.Survives,
		Advice: reader.String() + " reads this Secret, which does not exist and which nothing renders, syncs or issues.",
	}
	if live != nil {
		f.Object, f.Managers = live.Report(), object.Reported(live.Entries)
		f.Advice = reader.String() + " reads this Secret, which nothing renders, syncs or issues; a rebuilt cluster would lack it."
	}
	return f
}
