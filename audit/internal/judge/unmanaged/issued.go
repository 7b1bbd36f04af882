package unmanaged

import (
	"maps"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/internal/kube/object"
)

// issuer is a kind whose objects cause a controller to make a Secret with no owner reference.
type issuer struct {
	// at leads to the Secret's name.
	at []string
	// sameName means that the Secret is named after the object if that path is absent.
	sameName bool
}

var issuers = map[object.Kind]issuer{
	{Group: "cert-manager.io", Kind: "Certificate"}:                    {at: []string{"spec", "secretName"}},
	{Group: "cert-manager.io", Kind: "Issuer"}:                         {at: []string{"spec", "acme", "privateKeySecretRef", "name"}},
	{Group: "external-secrets.io", Kind: "ExternalSecret"}:             {at: []string{"spec", "target", "name"}, sameName: true},
	{Group: "secrets-store.csi.x-k8s.io", Kind: "SecretProviderClass"}: {at: []string{"spec", "secretObjects", "*", "secretName"}},
	{Group: "bitnami.com", Kind: "SealedSecret"}:                       {at: []string{"spec", "template", "metadata", "name"}, sameName: true},
	{Group: "secrets.hashicorp.com", Kind: "VaultStaticSecret"}:        {at: []string{"spec", "destination", "name"}},
	{Group: "secrets.hashicorp.com", Kind: "VaultDynamicSecret"}:       {at: []string{"spec", "destination", "name"}},
	{Group: "secrets.hashicorp.com", Kind: "VaultPKISecret"}:           {at: []string{"spec", "destination", "name"}},
	{Group: "onepassword.com", Kind: "OnePasswordItem"}:                {at: []string{"metadata", "name"}},
}

// IssuersOf lists the kinds whose objects can cause an object of the given kind to be made.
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

// Issued holds the objects that other objects cause to be made.
type Issued struct {
	secrets map[object.Ref]object.Ref
	// claims holds the spec of each StatefulSet's claim templates, by the claims' name without its ordinal.
	claims map[object.Ref]object.Tree
	// mentions holds the Secrets that the commands of workloads name.
	mentions map[object.Ref]mention
}

type mention struct {
	by   object.Ref
	hook bool
}

// NewIssued makes an empty set.
func NewIssued() *Issued {
	return &Issued{map[object.Ref]object.Ref{}, map[object.Ref]object.Tree{}, map[object.Ref]mention{}}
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
		for _, template := range object.List(tree, "spec", "volumeClaimTemplates") {
			stem := object.String(template, "metadata", "name") + "-" + ref.Name
			x.claims[object.NewRef(object.Claim, ref.Namespace, stem)] = object.Tree{"spec": object.Map(template, "spec")}
		}
	}
}

// AddCommands takes note of the Secrets that a declared workload may generate. A Job or a controller that makes a
// Secret is usually given its name, next to the word "secret".
func (x *Issued) AddCommands(ref object.Ref, tree object.Tree, hook bool) {
	for _, c := range object.Containers(ref.GroupKind(), tree) {
		lines := []string{strings.Join(slices.Concat(object.Strings(c.Tree, "command"), object.Strings(c.Tree, "args")), " ")}
		for _, env := range object.List(c.Tree, "env") {
			lines = append(lines, object.String(env, "name")+"="+object.String(env, "value"))
		}

		for _, line := range lines {
			for _, name := range secretNames(line) {
				x.addMention(object.NewRef(object.Secret, ref.Namespace, name), mention{ref, hook})
			}
		}
	}
}

// secretNames gives the two words after each word that contains "secret". That covers --secret-name=NAME, --secret
// NAMESPACE/NAME and "create secret tls NAME".
func secretNames(line string) []string {
	var names []string

	words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\n=,;/\"'", r) })
	for i, word := range words {
		if strings.Contains(strings.ToLower(word), "secret") {
			names = append(names, words[i+1:min(i+3, len(words))]...)
		}
	}

	return names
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

// Template is the claim as a StatefulSet's template would make it, or nil if no template has its name.
func (x *Issued) Template(claim object.Ref) object.Tree {
	stem := strings.TrimRight(claim.Name, "0123456789")
	if stem == claim.Name || !strings.HasSuffix(stem, "-") {
		return nil
	}

	claim.Name = strings.TrimSuffix(stem, "-")

	return x.claims[claim]
}

// By is the object that makes a Secret. live is nil if the Secret is absent.
func (x *Issued) By(secret object.Ref, live *object.Meta, r *rules.Set) (object.Ref, bool) {
	if by, issued := x.secrets[secret]; issued {
		// A Secret that only people have written was not made by its issuer, and blocks that issuer.
		onlyByHand := live != nil && r.MadeByPerson(live) && !slices.ContainsFunc(live.Entries, r.IsUnknown)
		return by, !onlyByHand
	}

	// A command names a Secret that it reads as often as a Secret that it makes. So a mention counts only if a program
	// created the Secret, or if a hook has yet to create it.
	m, mentioned := x.mentions[secret]
	if live == nil {
		return m.by, mentioned && m.hook
	}

	return m.by, mentioned && len(live.Entries) > 0 && !r.MadeByPerson(live) && !rules.IsToken(live)
}
