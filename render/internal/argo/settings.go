package argo

import (
	"cmp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/render/internal/gitops"
	"github.com/driftaudit/driftaudit/report"
)

const settingsName = "argocd-cm"

// settings are the settings of one installation of Argo CD.
type settings struct {
	namespace string
	data      object.Tree
	// labels are those of the ConfigMap.
	labels map[string]string
	// unread says why the settings could not be read. That is a refusal only where the settings matter.
	unread error
	// isVersion3 means that the installation is known to track by annotation, unless it is told otherwise.
	isVersion3 bool
}

// settings reads the settings of the installation that reconciles the Application.
func (a *application) settings(look *lookup.Lookup) settings {
	s := settings{namespace: a.controllerNamespace(), isVersion3: a.Status("resourceHealthSource") == "appTree"}

	found, err := look.Optional(object.NewRef(object.ConfigMap, s.namespace, settingsName))
	if look.DoWithout(err) {
		s.unread = err
	}

	switch {
	case len(found) > 0:
		s.data = object.Map(found[0].Tree, "data")
		s.labels = found[0].Labels
	case look.Catalog.Dump && (err == nil || lookup.IsHidden(err)):
		const advice = "The dump lacks ConfigMap %s/%s, which says how Argo CD tracks objects. Dump that ConfigMap too."

		s.unread = refusal.New(report.ReasonUnreadable, advice, s.namespace, settingsName)
	}

	return s
}

func (a *application) controllerNamespace() string {
	return cmp.Or(object.String(a.Status("controllerNamespace")), a.Namespace)
}

// firstWithHelm4 is the first version of Argo CD that renders charts with Helm 4.
var firstWithHelm4 = version.MajorMinor(3, 5)

// version is that of the image which renders the Applications, or else the one that Argo CD's chart has put into a label. It is
// nil if neither can be seen.
func (s settings) version(look *lookup.Lookup) *version.Version {
	deployments, err := look.Optional(object.NewRef(object.Deployment, s.namespace, ""))
	look.DoWithout(err)

	for _, deployment := range deployments {
		for _, c := range object.Containers(object.Deployment, deployment.Tree) {
			image, _, _ := strings.Cut(object.String(c.Tree, "image"), "@")

			if found, err := version.ParseGeneric(image[strings.LastIndex(image, ":")+1:]); err == nil && strings.HasSuffix(c.Name, "repo-server") {
				return found
			}
		}
	}

	labelled, _ := version.ParseGeneric(s.labels["app.kubernetes.io/version"])

	return labelled
}

func (s settings) labelKey() string {
	return cmp.Or(object.String(s.data, "application.instanceLabelKey"), instanceLabel)
}

// longestIdle is how long the controller may go without comparing an Application. It is 0 if there is no limit.
func (s settings) longestIdle() time.Duration {
	const intervals = 3

	text := object.String(s.data, "timeout.reconciliation")
	interval, err := time.ParseDuration(text)

	switch {
	case text == "" || err != nil:
		return gitops.Patience
	case interval == 0:
		return 0
	}

	return max(gitops.Patience, intervals*(interval+object.Duration(s.data, "timeout.reconciliation.jitter")))
}
