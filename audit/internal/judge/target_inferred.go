package judge

import (
	"cmp"
	"slices"
	"strings"

	kschema "k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/driftaudit/driftaudit/audit/internal/judge/diff"
	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/report"
)

// inferContent works out what was declared for an object that has no manifest.
func (t *targetAudit) inferContent(c *comparison) {
	if c.declared.Tree != nil {
		return
	}

	deploys := func(e object.Entry) bool { return c.Deployer.Has(e) && e.Subresource == "" }

	switch lastApplied := c.lastApplied(); {
	case lastApplied != nil:
		version := kschema.FromAPIVersionAndKind(object.String(lastApplied, "apiVersion"), "").Version
		c.declared.Tree = lastApplied
		c.declared.Version = cmp.Or(version, c.declared.Version)
		t.result.addEvidence(source.FromLastApplied)

	case slices.ContainsFunc(c.Live.Entries, deploys):
		c.declared.Tree = diff.Project(c.Live.Tree, c.Own, c.Schema, deploys)
		c.Guessed = true
		c.declared.Tree = c.withStringData(c.declared.Tree)
		t.result.addEvidence(source.FromManagedFields)

	case c.declared.MayBeUnwritten:
		t.add(finding.About(c.Live.Report(), report.NotCompared,
			"The deployer has never written this object, so nothing shows what the object should hold."))

	default:
		f := finding.About(c.Live.Report(), report.FieldChanged,
			"The deployer owns none of this object's fields. "+
				"Someone else has replaced or created the object, or has stripped its managedFields.")
		f.Managers = object.Reported(c.Live.Writers())
		t.add(f)
	}
}

// lastApplied reads the last-applied annotation, if the deployer wrote it and still uses client-side apply. Otherwise
// the annotation cannot be trusted, because anyone's kubectl apply overwrites it.
func (c *comparison) lastApplied() object.Tree {
	wroteIt := c.Deployer.Any(c.Own.Owners(object.Annotation(object.LastApplied)))
	appliesServerSide := slices.ContainsFunc(c.Live.Entries, func(e object.Entry) bool { return c.Deployer.Has(e) && e.IsApply() })

	var tree object.Tree
	if !wroteIt || appliesServerSide || kjson.Unmarshal([]byte(c.Live.Annotations[object.LastApplied]), &tree) != nil {
		return nil
	}

	return tree
}

// withStringData adds the keys that the deployer applied as stringData, with unknown values. The deployer still owns
// such a key after someone overwrites it, so the live value may not be the declared one.
func (c *comparison) withStringData(guess object.Tree) object.Tree {
	for _, e := range c.Live.Entries {
		var fields object.Tree
		if c.Live.GroupKind() != object.Secret || !c.Deployer.Has(e) || kjson.Unmarshal(e.Fields, &fields) != nil {
			continue
		}

		for field := range object.Map(fields, "f:stringData") {
			if key, isKey := strings.CutPrefix(field, "f:"); isKey {
				guess = object.With(guess, object.Opaque{}, "stringData", key)
			}
		}
	}

	return guess
}

// noteUnknownValues adds a note if part of a manifest can be judged only by ownership.
func (t *targetAudit) noteUnknownValues(c *comparison) {
	if object.HasOpaque(c.declared.Tree) {
		t.result.addEvidence(source.FromManagedFields)
		t.add(finding.About(c.Live.Report(), report.NotCompared,
			"Some of this object's declared values are encrypted or random, or need an unknown variable. "+
				"Such a field is reported only if someone other than the deployer has written it."))
	}
}
