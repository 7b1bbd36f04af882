package flux

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strconv"

	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/render/internal/helm"
	"github.com/driftaudit/driftaudit/report"
)

const driftDetectionOption = "helm.toolkit.fluxcd.io/driftDetection"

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
	identity.Release = h.releaseID()

	return identity
}

// releaseID is the Helm release: the one last made, else the one that the spec would make.
func (h *helmRelease) releaseID() source.ReleaseID {
	const longestName = 53

	name := h.Name
	if h.targetNamespace() != "" {
		name = h.targetNamespace() + "-" + name
	}

	name = cmp.Or(object.String(h.Spec("releaseName")), name)
	if len(name) > longestName {
		sum := sha256.Sum256([]byte(name))
		name = name[:40] + "-" + hex.EncodeToString(sum[:])[:12]
	}

	var last any
	if history := object.List(h.Status("history")); len(history) > 0 {
		last = history[0]
	}

	return source.ReleaseID{
		Namespace: cmp.Or(object.String(last, "namespace"), h.targetNamespace(), h.Namespace),
		Name:      cmp.Or(object.String(last, "name"), name),
	}
}

func (h *helmRelease) storageNamespace() string {
	return cmp.Or(object.String(h.Status("storageNamespace")), object.String(h.Spec("storageNamespace")), h.Namespace)
}

func (h *helmRelease) release(q *evidence.Inquiry) (*helm.Release, error) {
	// Seven digits or more are the start of a commit's hash.
	revision := 0
	if len(h.expected) < 7 {
		revision, _ = strconv.Atoi(h.expected)
	}

	return h.releases.Managed(q, h.releaseID(), h.storageNamespace(), revision)
}

func (h *helmRelease) Version(q *evidence.Inquiry) (string, error) {
	release, err := h.release(q)
	if refusal.Is(err, report.ReasonNoRelease) {
		return "", nil
	}

	if err != nil {
		return "", err
	}

	return release.Version(q)
}

func (h *helmRelease) Declare(q *evidence.Inquiry, _ *source.Manifests) (source.Declaration, error) {
	release, err := h.release(q)
	if err != nil {
		return source.Declaration{}, err
	}

	return release.Declare(q, nil)
}

func (h *helmRelease) Revision(q *evidence.Inquiry, name string) ([]source.Object, error) {
	release, err := h.release(q)
	if err != nil {
		return nil, err
	}

	return release.Revision(q, name)
}

func (h *helmRelease) Refine(_ *evidence.Inquiry, declared source.Object, live *object.Object) (source.Object, error) {
	if live == nil {
		return declared, nil
	}

	declared.Ignores = ignoresOf(h.Spec("driftDetection", "ignore"), "spec.driftDetection.ignore of "+h.String(), live)

	optsOut := hasOption(live.Meta, driftDetectionOption, "disabled") || hasOption(object.Declared(declared.Tree), driftDetectionOption, "disabled")
	if optsOut {
		declared.Ignores = []source.Ignore{{Why: "the object's " + driftDetectionOption + " opt-out", All: true}}
	}

	return declared, nil
}

func (h *helmRelease) Delivery(q *evidence.Inquiry, objects []object.Ref) source.Delivery {
	return diagnose(q, h.resource, objects)
}
