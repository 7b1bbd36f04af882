package unmanaged

import (
	"maps"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/internal/object"
)

// issuer is a kind whose objects have a controller make a Secret with no owner reference.
type issuer struct {
	// at leads to the Secret's name.
	at []string
	// sameName means that the Secret is named after the object if nothing is there.
	sameName bool
}

var issuers = map[object.Kind]issuer{
	{Group: "cert-manager.io", Kind: "Certificate"}:                    {at: list{"spec", "secretName"}},
	{Group: "cert-manager.io", Kind: "Issuer"}:                         {at: list{"spec", "acme", "privateKeySecretRef", "name"}},
	{Group: "external-secrets.io", Kind: "ExternalSecret"}:             {at: list{"spec", "target", "name"}, sameName: true},
	{Group: "secrets-store.csi.x-k8s.io", Kind: "SecretProviderClass"}: {at: list{"spec", "secretObjects", "*", "secretName"}},
	{Group: "bitnami.com", Kind: "SealedSecret"}:                       {at: list{"spec", "template", "metadata", "name"}, sameName: true},
	{Group: "secrets.hashicorp.com", Kind: "VaultStaticSecret"}:        {at: list{"spec", "destination", "name"}},
	{Group: "secrets.hashicorp.com", Kind: "VaultDynamicSecret"}:       {at: list{"spec", "destination", "name"}},
	{Group: "secrets.hashicorp.com", Kind: "VaultPKISecret"}:           {at: list{"spec", "destination", "name"}},
	{Group: "onepassword.com", Kind: "OnePasswordItem"}:                {at: list{"metadata", "name"}},
}

// IssuersOf lists the kinds whose objects can account for one of that kind.
func IssuersOf(made object.Kind) []object.Kind {
	switch made {
	case object.Secret:
		return secretIssuers
	case object.Claim:
		return []object.Kind{object.StatefulSet}
	}

	return nil
}

var secretIssuers = slices.SortedFunc(maps.Keys(issuers), func(a, b object.Kind) int { return strings.Compare(a.String(), b.String()) })

// Issued holds the objects that other objects account for.
type Issued struct {
	secrets map[object.Ref]object.Ref
	// claims holds each StatefulSet's claim names without their ordinals.
	claims map[object.Ref]bool
	// mentions holds the words in the commands of workloads, and whether one of those is a hook.
	mentions map[object.Ref]mention
}

type mention struct {
	by   object.Ref
	hook bool
}

// NewIssued makes an empty set.
func NewIssued() *Issued {
	return &Issued{map[object.Ref]object.Ref{}, map[object.Ref]bool{}, map[object.Ref]mention{}}
}

// Add takes note of what a declared or live object makes.
func (x *Issued) Add(ref object.Ref, tree object.Tree) {
	if row, ok := issuers[ref.GroupKind()]; ok {
		names := object.Select(tree, row.at...)
		if len(names) == 0 && row.sameName {
			names = []any{ref.Name}
		}

		for _, name := range names {
			x.addSecret(object.NewRef(object.Secret, ref.Namespace, object.String(name)), ref)
		}
	}

	if ref.GroupKind() == object.StatefulSet {
		for _, template := range object.Select(tree, "spec", "volumeClaimTemplates", "*", "metadata", "name") {
			x.claims[object.NewRef(object.Claim, ref.Namespace, object.String(template)+"-"+ref.Name)] = true
		}
	}
}

// AddCommands takes note of the Secrets that a declared workload may generate: a Job or
// controller that makes one is told its name.
func (x *Issued) AddCommands(ref object.Ref, tree object.Tree, hook bool) {
	for _, c := range object.Containers(ref.GroupKind(), tree) {
		for _, text := range slices.Concat(object.List(c.Tree, "command"), object.List(c.Tree, "args"), object.Select(c.Tree, "env", "*", "value")) {
			for word := range strings.FieldsFuncSeq(object.String(text), func(r rune) bool { return strings.ContainsRune(" \t\n=,;/\"'", r) }) {
				x.addMention(object.NewRef(object.Secret, ref.Namespace, word), mention{ref, hook})
			}
		}
	}
}

// Merge takes in all that another set holds.
func (x *Issued) Merge(other *Issued) {
	maps.Copy(x.claims, other.claims)

	for secret, by := range other.secrets {
		x.addSecret(secret, by)
	}

	for secret, m := range other.mentions {
		x.addMention(secret, m)
	}
}

// addSecret keeps the first maker by name, so that the answer does not depend on the order of reads.
func (x *Issued) addSecret(secret, by object.Ref) {
	if known, ok := x.secrets[secret]; !ok || object.CompareRefs(by, known) < 0 {
		x.secrets[secret] = by
	}
}

func (x *Issued) addMention(secret object.Ref, m mention) {
	known, ok := x.mentions[secret]
	if !ok || m.hook && !known.hook || m.hook == known.hook && object.CompareRefs(m.by, known.by) < 0 {
		x.mentions[secret] = m
	}
}

// Claimed reports whether a StatefulSet's template accounts for the claim.
func (x *Issued) Claimed(claim object.Ref) bool {
	stem := strings.TrimRight(claim.Name, "0123456789")
	numbered := stem != claim.Name && strings.HasSuffix(stem, "-")
	claim.Name = strings.TrimSuffix(stem, "-")

	return numbered && x.claims[claim]
}

// By is the object that makes a Secret. live is nil if the Secret is absent.
func (x *Issued) By(secret object.Ref, live *object.Meta, r *rules.Set) (object.Ref, bool) {
	if by, ok := x.secrets[secret]; ok {
		return by, true
	}
	m, ok := x.mentions[secret]
	// A name in a command is as often a Secret that is read as one that is made. So it counts
	// only for a Secret that a program created, or that a hook has yet to create.
	if live == nil {
		return m.by, ok && m.hook
	}

	return m.by, ok && len(live.Entries) > 0 && !r.MadeByPerson(live)
}
