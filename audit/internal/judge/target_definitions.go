package judge

import (
	"cmp"
	"slices"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/audit/internal/judge/hazard"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/kube/schema"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

// outdatedDefinitions finds the CRDs that a source ships, and that the cluster lacks or has in another form. unseen is true
// if the cluster's CRDs cannot be read. advice, if set, takes the place of the command that applies them.
func (t *targetAudit) outdatedDefinitions(shipped source.Definitions, advice string) (outdated []finding.Draft, unseen bool) {
	// A command applies a whole file, so it is safe only if it is safe for each CRD in that file.
	isUnsafe := map[string]bool{}

	for _, crd := range shipped.Objects {
		if crd.GroupKind() != object.CRD || t.Excludes(object.CRD) || crd.Version != "v1" {
			continue
		}

		crd.Namespace = ""

		found, err := t.Optional(crd.Ref)
		outdate := func(o report.Object, how string) {
			outdated = append(outdated, finding.About(o, report.CRDOutdated, "The chart ships this CRD, and "+how+"."))
		}

		switch {
		case t.DoWithout(err), t.Catalog.Dump && len(found) == 0:
			unseen = true
			isUnsafe[shipped.Commands[crd.Name]] = true
		case len(found) == 0:
			outdate(crd.Report(), "the cluster lacks it")
		case definesOtherwise(crd, found[0]):
			outdate(found[0].Report(), "the cluster's differs")

			if wouldLoseData(found[0], crd.Tree) {
				isUnsafe[shipped.Commands[crd.Name]] = true
			}
		}
	}

	for i, f := range outdated {
		command := shipped.Commands[f.Object.Name]
		remedy := "Apply it first: " + command + " | kubectl apply"

		if isUnsafe[command] {
			remedy = "The cluster may have fields or versions that the chart's file lacks, and applying the file could drop data. " +
				"Compare them first: " + command + " | kubectl diff"
		}

		outdated[i].Advice += " " + cmp.Or(advice, "An upgrade does not write the CRDs in crds/. "+remedy+" --server-side --force-conflicts -f -")
	}

	return outdated, unseen
}

// definesOtherwise compares what two CRDs define. A controller fills in how their versions are converted.
func definesOtherwise(shipped source.Object, live *object.Object) bool {
	differences := diff.Compare(diff.Input{Desired: shipped.Tree, Live: live, Schema: schema.Builtin(shipped.GVK())})

	return slices.ContainsFunc(differences, func(d diff.Difference) bool {
		return d.IsDrift() && d.Path.Root() == "spec" && d.Path.FieldAt(1) != "conversion"
	})
}

func wouldLoseData(live *object.Object, shipped object.Tree) bool {
	lacks := func(version any) bool {
		return !slices.ContainsFunc(object.List(shipped, "spec", "versions"), func(v any) bool { return object.Get(v, "name") == version })
	}

	return hazard.DropsFields(live.Tree, shipped) || slices.ContainsFunc(object.List(live.Status("storedVersions")), lacks)
}

// auditDefinitions reports a shipped CRD that someone has edited or deleted. One that is only outdated is no drift.
func (t *targetAudit) auditDefinitions() {
	drifting := map[string]bool{}

	for _, crd := range t.snapshot.Desired.Definitions.Objects {
		crd.Namespace = ""

		if _, isDeclared := t.declared(crd.Ref); !isDeclared && crd.GroupKind() == object.CRD && !t.Excludes(object.CRD) {
			drift := t.driftOfDefinition(crd)
			drifting[crd.Name] = len(drift) > 0

			t.add(drift...)
		}
	}

	outdated, _ := t.outdatedDefinitions(t.snapshot.Desired.Definitions, "")

	for _, f := range outdated {
		if f.AsNote = true; !drifting[f.Object.Name] {
			t.add(f)
		}
	}
}

func (t *targetAudit) driftOfDefinition(crd source.Object) []finding.Draft {
	found, err := t.Optional(crd.Ref)

	switch {
	case t.DoWithout(err), len(found) == 0 && (t.Catalog.Dump || !t.wasInstalled(crd.Ref)):
		return nil
	case len(found) == 0:
		f := finding.About(crd.Report(), report.ObjectMissing, "The install created this CRD from crds/, unless it had --skip-crds. "+
			"No upgrade creates it again. Apply it: "+t.snapshot.Desired.Definitions.Commands[crd.Name]+" | kubectl create -f -")
		f.OnUpgrade = report.Survives

		return []finding.Draft{f}
	case !t.applier.Managers.Any(found[0].Entries):
		// Something else has installed it.
		return nil
	}

	// An older chart may have installed it, so only what others have written counts.
	crd.Approximate = true
	crd.Method = source.Untouched

	c := t.newComparison(crd)
	c.Live = found[0]
	c.ownAdvice = "The CRD differs from the chart's crds/, and no upgrade will put it back. Make the same change in the chart, or undo it."

	if t.Refuse(t.describeLive(c)) {
		return nil
	}

	c.Input = c.against(crd)
	t.result.Accounted = append(t.result.Accounted, crd.Ref)

	drift, _, err := t.judgeFields(c)
	t.Refuse(err)

	return drift
}

// wasInstalled reports whether the target's first deploy shipped a CRD. A later deploy creates none.
func (t *targetAudit) wasInstalled(crd object.Ref) bool {
	first, known := t.snapshot.Revisions[source.InstalledDefinitions]
	if !known && len(t.snapshot.Desired.History) > 0 {
		t.lacking.Revisions = append(t.lacking.Revisions, source.InstalledDefinitions)
	}

	return slices.ContainsFunc(first.Objects, func(o source.Object) bool { return o.Name == crd.Name })
}

// lookUpDefinitions only asks for the live CRDs, so that they come in the same batch as the other objects.
func (t *targetAudit) lookUpDefinitions(shipped source.Definitions) {
	for _, crd := range shipped.Objects {
		if crd.GroupKind() == object.CRD && !t.Excludes(object.CRD) {
			_, _ = t.Optional(object.NewRef(object.CRD, "", crd.Name))
		}
	}
}
