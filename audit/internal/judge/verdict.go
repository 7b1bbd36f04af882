package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/audit/internal/judge/dead"
	"github.com/driftaudit/driftaudit/audit/internal/judge/rules"
	"github.com/driftaudit/driftaudit/audit/internal/judge/unmanaged"
	"github.com/driftaudit/driftaudit/internal/finding"
	"github.com/driftaudit/driftaudit/internal/object"
	"github.com/driftaudit/driftaudit/internal/source"
	"github.com/driftaudit/driftaudit/report"
)

// verdict is the judgement on one undeclared object. The zero verdict drops it unseen.
type verdict struct {
	finding.Draft
	// crowdOf names the maker of a note that may be one of hundreds.
	crowdOf string
}

func (v verdict) unmanaged() bool { return v.Type == report.ObjectUnmanaged }

func verdictOf(m *object.Meta, t report.Type, advice string) verdict {
	f := finding.About(m.Report(), t, advice)
	f.Managers = object.Reported(m.Writers())

	return verdict{Draft: f}
}

func (c Claims) tie(bond source.Bond) (Tie, bool) {
	if i := slices.IndexFunc(c.Ties, func(t Tie) bool { return t.Bond == bond }); i >= 0 {
		return c.Ties[i], true
	}

	return Tie{}, false
}

// verdictOn judges a live object that is not furniture. What could not be read leaves it unjudged.
func (a *estateAudit) verdictOn(m *object.Meta) verdict {
	claims, asked := a.claims(m)

	// Most objects are another release's, which takes no more reading to tell.
	if _, isMember := claims.tie(source.Member); !asked || isMember || a.issued.Claimed(m.Ref) {
		return verdict{}
	}

	inventories, read := a.inventories()
	if a.Refuse(a.readIssuers(m.Ref)) || !read {
		return verdict{}
	}

	if kept, ok := claims.tie(source.Kept); ok {
		return verdictOf(m, report.Kept, "Kept on purpose by its resource-policy after "+kept.Who+" stopped rendering it.")
	}

	former, _ := claims.tie(source.Former)

	v, explained := a.explanation(m, claims, inventories)
	if !explained {
		v = unmanagedVerdict(m, former)
	}

	v.Revision = former.Revision

	return v
}

// explanation finds what delivers or makes an object.
func (a *estateAudit) explanation(m *object.Meta, claims Claims, inventories Inventories) (v verdict, found bool) {
	if who := a.deliverer(m, claims, inventories); who != "" {
		return verdictOf(m, report.Delivered, "Delivered by "+who+"."), true
	}

	if by, ok := a.issued.By(m.Ref, m, a.rules); ok {
		return verdictOf(m, report.ControllerWritten, "Made for or by "+by.String()+"."), true
	}

	if maker, ok := unmanaged.MakerOf(m, a.rules); ok {
		v = verdictOf(m, report.ControllerWritten, "Made by "+maker.Who+".")
		if maker.Many {
			v.crowdOf = maker.Who
		}

		return v, true
	}

	if a.issued.Claimed(m.Ref) {
		return verdict{}, true
	}

	for _, tie := range claims.Ties {
		if tie.Leftover != "" {
			return verdictOf(m, report.HookLeftover, tie.Leftover), true
		}
	}

	return verdict{}, false
}

// deliverer names who delivers an object, or gives "". An inventory is proof. Without one, it takes
// a deployer's marks along with an entry of its own that is not dead: marks alone get copied.
func (a *estateAudit) deliverer(m *object.Meta, claims Claims, inventories Inventories) string {
	if listing := inventories.Listing(m.Ref); len(listing) > 0 {
		return listing[0].Ref.String()
	}

	standings := dead.Case{Meta: m, Holds: claims.Holds, Rules: a.rules}.Standings()

	for _, tie := range claims.Ties {
		lives := slices.ContainsFunc(m.Entries, func(e object.Entry) bool { return tie.Managers.Has(e) && standings.IsLiving(e) })
		if tie.Bond == source.Marked && lives {
			return tie.Who
		}
	}

	return ""
}

func unmanagedVerdict(m *object.Meta, former Tie) verdict {
	advice := "Nothing delivers it; declare it in a release or repository, or delete it."

	switch {
	case m.GroupKind() == object.Claim:
		advice = "Nothing delivers this claim, and it may hold data; declare it, or find out whose it is."
	case former.Revision != "":
		advice = fmt.Sprintf("Left behind by revision %s of %s, which failed; declare it or delete it.", former.Revision, former.Who)
	case former.Who != "":
		advice = capitalised(former.Who) + " created it, and the source no longer renders it; declare it or delete it."
	}

	v := verdictOf(m, report.ObjectUnmanaged, advice)
	v.OnUpgrade = report.Survives
	v.Severity = rules.SeverityOf(m.GroupKind(), nil, nil)

	return v
}

func capitalised(s string) string { return strings.ToUpper(s[:1]) + s[1:] }

// readIssuers takes in the objects beside one that could account for it, such as Certificates for a Secret.
func (a *estateAudit) readIssuers(ref object.Ref) (failed error) {
	for _, kind := range unmanaged.IssuersOf(ref.GroupKind()) {
		here := object.NewRef(kind, ref.Namespace, "")

		if _, tried := a.issuersRead[here]; !tried && !a.estate.Listing.knownEmpty(kind, ref.Namespace) {
			issuers, _, err := a.Optional(here)
			a.issuersRead[here] = err

			for _, o := range issuers {
				a.issued.Add(o.Ref, o.Tree)
			}
		}

		failed = cmp.Or(failed, a.issuersRead[here])
	}

	return failed
}
