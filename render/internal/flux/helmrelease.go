package flux

import (
	"slices"
	"strconv"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/render/internal/gitops"
	"github.com/driftaudit/driftaudit/render/internal/helm"
	"github.com/driftaudit/driftaudit/report"
)

// helmRelease is a HelmRelease, as a target.
type helmRelease struct {
	source.Static
	resource
	releases helm.Deployer
	// expected is the Helm revision that should be deployed, or a commit, or "".
	expected string
}

func (h *helmRelease) Identity() source.Identity {
	identity := h.identity()
	identity.Release = h.controller().Release()
	identity.Stored = h.controller().Stored()

	return identity
}

func (h *helmRelease) release(look *lookup.Lookup) (*helm.Release, error) {
	return h.releases.Managed(look, h.controller(), h.expectedHelmRevision())
}

// expectedHelmRevision is 0 unless the expected revision is one of Helm's. Seven digits or more are the start of a commit's hash.
func (h *helmRelease) expectedHelmRevision() (revision int) {
	if len(h.expected) < 7 {
		revision, _ = strconv.Atoi(h.expected)
	}

	return revision
}

func (h *helmRelease) Version(look *lookup.Lookup) (string, error) {
	release, err := h.release(look)
	if refusal.Is(err, report.ReasonNoRelease) {
		return "", nil
	}

	if err != nil {
		return "", err
	}

	return release.Version(look)
}

func (h *helmRelease) Declare(look *lookup.Lookup, _ *source.Manifests) (source.Desired, error) {
	release, err := h.release(look)
	if err != nil {
		return source.Desired{Reconciler: h.Ref}, err
	}

	return release.Declare(look, nil)
}

func (h *helmRelease) Revision(look *lookup.Lookup, name string) ([]source.Object, error) {
	release, err := h.release(look)
	if err != nil {
		return nil, err
	}

	return release.Revision(look, name)
}

func (h *helmRelease) Refine(_ *lookup.Lookup, declared source.Object, live *object.Object) (source.Object, error) {
	return helm.WithLiveOptOut(declared, live), nil
}

func (h *helmRelease) Delivery(look *lookup.Lookup, objects []object.Ref) source.Delivery {
	d := diagnose(look, h.resource, objects)
	if h.expected == "" || h.expectedHelmRevision() != 0 || d.Blocked() {
		return d
	}

	built := h.chartRevisions(look)
	if len(built) == 0 {
		const advice = "Nothing shows which commit the chart of %s comes from. Give --expect-revision the number of a Helm revision instead."
		look.Refuse(refusal.New(report.ReasonWrongRevision, advice, h.Ref))

		return d
	}

	// Until the HelmRelease has settled, the chart that its source offers may not be the deployed chart.
	if d.Says != "" {
		built = nil
	}

	return gitops.Expecting(d, h.expected, built)
}

// chartRevisions lists the commits and digests from which its source says that the chart was built.
func (h *helmRelease) chartRevisions(look *lookup.Lookup) gitops.Revisions {
	var revisions gitops.Revisions

	for _, ref := range h.sources() {
		switch o, err := look.Home().Related(ref); {
		case look.DoWithout(err), o == nil:
		case o.Kind == "HelmChart" && o.Spec("sourceRef", "kind") == "GitRepository":
			revisions = append(revisions, object.String(o.Status("observedSourceArtifactRevision")))
		case o.Kind == "OCIRepository", o.Kind == "ExternalArtifact":
			artifact := o.Status("artifact")
			revisions = append(revisions, object.String(artifact, "revision"),
				object.String(artifact, "metadata", "org.opencontainers.image.revision"))
		}
	}

	return slices.DeleteFunc(revisions, func(r string) bool { return r == "" })
}
