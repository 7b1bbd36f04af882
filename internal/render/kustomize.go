package render

import (
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// Kustomization builds a folder as kubectl -k does, with no plug-ins.
func Kustomization(dir string) ([]source.Object, error) {
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), dir)
	var manifest []byte
	if err == nil {
		manifest, err = built.AsYaml()
	}
	if err != nil {
		return nil, refusal.New(report.ReasonUnreadable, "The kustomization in %s does not build; kubectl kustomize gives the reason, which may quote values.", dir)
	}
	objects, err := parse("The output of "+dir, string(manifest))
	return withHooksMarked(objects), err
}
