package helm

import (
	"encoding/base64"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/kube/object"
	"github.com/driftaudit/driftaudit/internal/model/finding"
	"github.com/driftaudit/driftaudit/internal/model/lookup"
	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/render/internal/gitops"
	"github.com/driftaudit/driftaudit/report"
)

// A report prints names, and whoever opens a pull request can write a chart that makes a name of a Secret's value. So the chart
// is rendered again with other values in its Secrets. A new name, or a refusal, is shown only if it stays the same.

// Propose renders the upgrade, and says how the controller would apply it.
func (u *ManagedUpgrade) Propose(look *lookup.Lookup, deploy gitops.Deploy) (source.Proposal, error) {
	blind := blinding(deploy.Secret)
	actual := u.attempt(look, deploy.Deployed, nil)

	if blinded, _ := u.values.merged(blind); !u.looksUpSecrets && reflect.DeepEqual(blinded, u.values.Tree()) {
		look.Add(actual.gaps)
		return actual.proposal, actual.err
	}

	other := u.attempt(look, deploy.Deployed, blind)
	if look.Pending() != nil {
		return source.Proposal{}, lookup.ErrPending
	}

	if !actual.failsLike(other) {
		return source.Proposal{}, source.Unrenderable("its chart cannot be rendered, for a reason that depends on the value of a Secret")
	}

	if look.Add(actual.gaps); actual.err != nil {
		return source.Proposal{}, actual.err
	}

	// If the chart does not render with the other values, only the names that are deployed may be shown.
	return u.withKnownNames(actual.proposal, slices.Concat(deploy.Deployed.Objects, other.proposal.Objects))
}

// blinding scrambles each text that comes from a Secret. secret are the texts that a Secret's variable went into.
func blinding(secret []finding.Concealment) filter {
	return func(from object.Ref, text string) string {
		isSubstituted := func(c finding.Concealment) bool {
			return c.In == from && strings.Contains(c.Text, text) && !strings.Contains(c.Written, text)
		}

		if from.GroupKind() == object.Secret || slices.ContainsFunc(secret, isSubstituted) {
			return scrambled(text)
		}

		return text
	}
}

// attempt is one rendering, with what that rendering could not read.
type attempt struct {
	proposal source.Proposal
	gaps     lookup.Gaps
	err      error
}

// attempt renders without leaving its gaps in the Lookup.
func (u *ManagedUpgrade) attempt(look *lookup.Lookup, deployed source.Desired, blind filter) (a attempt) {
	earlier := look.Gaps
	look.Gaps = lookup.Gaps{}
	a.proposal, a.err = u.propose(look, deployed, blind)
	a.gaps = look.Gaps
	look.Gaps = earlier

	return a
}

// failsLike reports whether the other attempt has each error and each refusal that this attempt has.
func (a attempt) failsLike(other attempt) bool {
	isOwn := func(r report.Refusal) bool { return !slices.Contains(other.gaps.Refusals, r) }

	return (a.err == nil || fmt.Sprint(a.err) == fmt.Sprint(other.err)) && !slices.ContainsFunc(a.gaps.Refusals, isOwn)
}

const errNameFromSecret = source.Unrenderable("its chart makes a new name or key that is random, or that comes from the value of a Secret")

// withKnownNames refuses a proposal that has a name which none of the safe objects has. It takes out the hooks with such a name.
func (u *ManagedUpgrade) withKnownNames(proposal source.Proposal, safe []source.Object) (source.Proposal, error) {
	known := map[string]bool{}
	for _, o := range safe {
		addNames(known, o)
	}

	hasOtherName := func(o source.Object) bool {
		names := map[string]bool{}
		addNames(names, o)
		maps.DeleteFunc(names, func(name string, _ bool) bool { return known[name] })

		return len(names) > 0
	}

	kept := slices.DeleteFunc(slices.Clone(proposal.Objects), func(o source.Object) bool { return o.Hook && hasOtherName(o) })
	if slices.ContainsFunc(kept, hasOtherName) {
		return source.Proposal{}, errNameFromSecret
	}

	if len(kept) < len(proposal.Objects) {
		note := finding.About(u.controller.Report(), report.NotCompared,
			"A hook has a name that is random, or that comes from the value of a Secret. That hook was not judged.")
		note.Name = "hook"
		proposal.Remarks = append(slices.Clone(proposal.Remarks), note)
	}

	proposal.Objects = kept

	return proposal, nil
}

// itemKeys are the fields by which a path names an item of a list.
var itemKeys = []string{"name", "key", "type", "mountPath", "devicePath", "ip", "topologyKey", "port", "containerPort", "protocol", "uid"}

// addNames adds each text of an object that a report can print.
func addNames(names map[string]bool, o source.Object) {
	for _, text := range []string{o.Group, o.Version, o.Kind, o.Namespace, o.Name} {
		names[text] = true
	}

	var walk func(node any, isItem bool)

	walk = func(node any, isItem bool) {
		for key, v := range object.Map(node) {
			if names[key] = true; isItem && slices.Contains(itemKeys, key) && object.Map(v) == nil {
				names[fmt.Sprint(v)] = true
			}

			walk(v, false)
		}

		for _, item := range object.List(node) {
			walk(item, true)
		}
	}

	walk(o.Tree, false)
}

// scrambled replaces each letter and each digit by another. The text keeps its form, so a chart is likely to accept it.
func scrambled(text string) string {
	return strings.Map(func(r rune) rune {
		for _, span := range [][2]rune{{'a', 'z'}, {'A', 'Z'}, {'0', '9'}} {
			if first, last := span[0], span[1]; r >= first && r <= last {
				return first + (r-first+1)%(last-first+1)
			}
		}

		return r
	}, text)
}

// blinded passes the values of a Secret that a chart has looked up through a filter. The Secret's annotations may repeat them.
func blinded(secret *object.Object, blind filter) object.Tree {
	data := object.MapLeaves(object.Map(secret.Tree, "data"), func(leaf any) any {
		decoded, _ := base64.StdEncoding.DecodeString(object.String(leaf)) // The server stores nothing else.
		return base64.StdEncoding.EncodeToString([]byte(blind(secret.Ref, string(decoded))))
	})

	return object.With(object.With(secret.Tree, data, "data"), "", "metadata", "annotations", object.LastApplied)
}
