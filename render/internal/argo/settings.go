package argo

import (
	"cmp"
	"time"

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
	case look.Catalog.Dump && (err == nil || lookup.IsHidden(err)):
		const advice = "The dump lacks ConfigMap %s/%s, which says how Argo CD tracks objects; dump that too."

		s.unread = refusal.New(report.ReasonUnreadable, advice, s.namespace, settingsName)
	}

	return s
}

func (a *application) controllerNamespace() string {
	return cmp.Or(object.String(a.Status("controllerNamespace")), a.Namespace)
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
