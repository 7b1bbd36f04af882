package argo

import (
	"strings"

	"github.com/driftaudit/driftaudit/internal/evidence"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/render/internal/gitops"
)

// trackingNames are what a mark may call the Application: outside Argo CD's own namespace it has a prefix.
func (a *application) trackingNames() []string { return []string{a.Name, a.Namespace + "_" + a.Name} }

// trackedBy is the Application that an object's marks name, or "".
func trackedBy(m *object.Meta) string {
	if m.Annotations[trackingAnnotation] == "" {
		return m.Labels[instanceLabel]
	}

	return annotatedBy(m)
}

// annotatedBy is the Application in an object's tracking id, or "" if the id was copied from another object.
func annotatedBy(m *object.Meta) string {
	parts := strings.SplitN(m.Annotations[trackingAnnotation], ":", 3)
	if len(parts) != 3 {
		return ""
	}

	app, kind := parts[0], parts[1]
	namespace, name, _ := strings.Cut(parts[2], "/")

	// At cluster scope the id carries the Application's destination namespace.
	namesItself := kind == m.Group+"/"+m.Kind && name == m.Name && (m.Namespace == "" || namespace == m.Namespace)
	if !namesItself {
		return ""
	}

	return app
}

// survey is what the Applications of the whole cluster say.
type survey struct {
	*gitops.Index
	// named says how each Application stands, by its tracking names.
	named map[string]gitops.Named
}

// Survey looks up every Application.
func (Deployer) Survey(q *evidence.Inquiry, reach source.Reach) source.Survey {
	index, objects := gitops.ReadIndex(q, reach, applicationKind, "application-controller")
	s := &survey{Index: index, named: map[string]gitops.Named{}}

	for _, o := range objects {
		app := newApplication(o)
		index.Add(&source.Deliverer{Ref: app.Ref}, app.inventory, app.remote())

		for _, name := range app.trackingNames() {
			if _, taken := s.named[name]; !taken {
				s.named[name] = app.asNamed()
			}
		}
	}

	return s
}

func (a *application) asNamed() gitops.Named {
	switch {
	case a.remote():
		return gitops.NotHere
	case a.inventory.Whole():
		return gitops.Current
	}

	return gitops.Behind
}

func (s *survey) Hold(m *object.Meta, _ object.Entry) source.Hold {
	return s.HoldOn(m.Ref, s.named[trackedBy(m)])
}

func (s *survey) Tie(_ *evidence.Inquiry, m *object.Meta) source.Tie {
	switch app := annotatedBy(m); {
	case app != "":
		return source.Tie{Bond: source.Marked, Who: "Argo CD, through Application/" + app}
	case m.Annotations[trackingAnnotation] == "":
		return source.Tie{Bond: source.Marked, Who: "Argo CD"}
	}

	return source.Tie{}
}

// Renderers finds none, since every Application has an inventory.
func (s *survey) Renderers(*evidence.Inquiry, *object.Meta) ([]source.Deliverer, error) {
	return nil, nil
}
