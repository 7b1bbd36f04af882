package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
	"github.com/driftaudit/driftaudit/report"
)

// pairObjects are what a random release is made of.
var pairObjects = []string{
	upgradeObjects["Deployment/web"], upgradeObjects["Deployment/web"], webApp, upgradeObjects["ConfigMap/c"], upgradeObjects["Secret/s"],
	upgradeObjects["Service/web"], upgradeObjects["Role/r"], upgradeObjects["Widget/w"], readers, claim,
	`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {serviceName: db, replicas: 0, selector: {matchLabels: {app: db}},
	  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: app, image: i, env: [{name: A, value: must-not-print}]}]}}}}`,
	`{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {backoffLimit: 1,
		template: {spec: {restartPolicy: OnFailure, containers: [{name: app, image: i}]}}}}`,
}

// pair is one random change to a chart, and random hand edits to its release.
type pair struct {
	*space
	rng       *rand.Rand
	additions map[string]map[string]any

	// mistakes is the percentage of changes that may hold a field which the kind lacks.
	mistakes int

	before, after []*testcluster.Object
	// edits holds, for each edited object, what the edit left at each place that it changed.
	edits map[string]map[string]any
}

func nameOf(o *testcluster.Object) string { return o.GetKind() + "/" + o.GetName() }

func (p *pair) chance(percent int) bool { return p.rng.IntN(100) < percent }

// varied is an object with one random change, which would be valid as a new object.
func (p *pair) varied(o *testcluster.Object) *testcluster.Object {
	validation := map[bool]string{false: metav1.FieldValidationStrict, true: metav1.FieldValidationIgnore}[p.chance(p.mistakes)]

	for {
		tree := editable(o)
		mutate(p.rng, tree, p.additions)

		changed := (&testcluster.Object{Object: tree}).DeepCopy()
		changed.SetGroupVersionKind(o.GroupVersionKind())
		changed.SetName(o.GetName())
		changed.SetNamespace("default")

		_, err := got(p.Resource(changed))(p.t).Create(p.t.Context(), changed,
			metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: validation})
		if changed.SetNamespace(p.ns); err == nil {
			return changed
		}
	}
}

// places flattens an object, with the items of keyed lists by their keys.
func places(at string, v any, into map[string]any) map[string]any {
	tree, isTree := v.(map[string]any)
	for key, item := range tree {
		places(at+"."+key, item, into)
	}

	list, _ := v.([]any)
	keys := map[string][]string{
		"containers": {"name"}, "initContainers": {"name"}, "env": {"name"}, "volumes": {"name"}, "parts": {"name"}, "imagePullSecrets": {"name"},
		"volumeMounts": {"mountPath"}, "ports": {"port", "containerPort", "protocol"}, "hostAliases": {"ip"}, "tags": {}, "envFrom": {},
	}[at[strings.LastIndex(at, ".")+1:]]

	if !isTree && keys == nil {
		into[at] = v
		return into
	}

	for i, item := range list {
		id := fmt.Sprint(item)
		if len(keys) > 0 {
			id = ""
		} else if slices.ContainsFunc(list[:i], func(earlier any) bool { return reflect.DeepEqual(earlier, item) }) {
			id += fmt.Sprint(" again at ", i)
		}

		for _, key := range keys {
			id += fmt.Sprint(item.(map[string]any)[key])
		}

		places(at+"["+id+"]", item, into)
	}

	return into
}

// state is nil for an object that is gone, or going.
func (p *pair) state(name string) map[string]any {
	live, err := p.Get(p.ref(name))
	if err != nil || live.GetDeletionTimestamp() != nil {
		return nil
	}

	return places("", editable(live), map[string]any{"exists": true})
}

// edit makes a hand edit, after which the object is as in the manifest given or, with none, differs at random.
func (p *pair) edit(name string, to *testcluster.Object) {
	manager := []string{"kubectl-edit", "k9s", "node-fetch"}[p.rng.IntN(3)]
	original := p.get(name)
	before := p.state(name)
	tree := editable(original)

	if to == nil {
		mutate(p.rng, tree, p.additions)
	} else {
		metadata := tree["metadata"]
		tree = editable(to)
		tree["metadata"] = metadata
	}

	if _, err := p.rewrite(manager, name, tree, nil); err != nil {
		return
	}

	if p.chance(15) {
		// An edit that is undone leaves its manager owning the field.
		_, _ = p.rewrite(manager, name, editable(original), nil)
	}

	p.noteEdit(name, before)
}

func (p *pair) noteEdit(name string, before map[string]any) {
	after := p.state(name)
	p.edits[name] = map[string]any{}

	for _, place := range slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after))) {
		if !reflect.DeepEqual(before[place], after[place]) {
			p.edits[name][place] = after[place]
		}
	}
}

// vary decides what becomes of one object, on the cluster and in the chart.
func (p *pair) vary(o *testcluster.Object) {
	next := o

	switch name := nameOf(o); {
	case p.chance(5) && o.GetKind() != "PersistentVolumeClaim":
		before := p.state(name)
		p.delete(name)
		p.noteEdit(name, before)
	case p.chance(35):
		edited := p.varied(o)
		p.edit(name, edited)

		if p.chance(50) {
			next = edited
		}
	case p.chance(70):
		p.edit(name, nil)
	}

	for p.chance(45) {
		next = p.varied(next)
	}

	if !p.chance(12) {
		p.after = append(p.after, next)
	}
}

func (p *pair) manifest(objects []*testcluster.Object) string {
	documents := []string{configMap("anchor", "")}
	for _, o := range objects {
		documents = append(documents, string(got(yaml.Marshal(o.Object))(p.t)))
	}

	return yamlList(documents...)
}

// pairPlane has no controllers, which would write between a preview and its upgrade.
var pairPlane = shared(testcluster.Options{})

func newPair(s *space, seed, stream int) *pair {
	p := &pair{space: s, rng: rand.New(rand.NewPCG(uint64(seed), uint64(stream))), edits: map[string]map[string]any{}}
	must(s.t, kyaml.Unmarshal([]byte(additions), &p.additions))

	return p
}

// install makes a release of some of the objects.
func (p *pair) install(helm string, objects []string) {
	p.choose(objects, "helm.sh/resource-policy", "keep")
	p.deploy(helm, p.manifest(p.before))
}

// choose picks some of the objects. A few get the annotation that keeps an object from being deleted.
func (p *pair) choose(objects []string, key, value string) {
	for _, i := range p.rng.Perm(len(objects))[:3] {
		o := p.parse(objects[i])[0]
		if p.chance(10) {
			o.SetAnnotations(map[string]string{key: value})
		}

		if !slices.ContainsFunc(p.before, func(other *testcluster.Object) bool { return nameOf(other) == nameOf(o) }) {
			p.before = append(p.before, o)
		}
	}
}

// run compares the preview with the upgrade, and gives the preview's findings.
func (p *pair) run(helm string) []report.Finding {
	p.mistakes = 3
	p.install(helm, pairObjects)
	p.varyAll()

	flags := [][]string{nil, nil, nil, nil, nil, {"--take-ownership"}, {"--force"}}
	if helm == "helm4" {
		flags = append(flags[:6], []string{"--force-conflicts"}, []string{"--server-side=false"})
	}

	return p.hold(helm, append([]string{"shop", p.chart(p.manifest(p.after))}, flags[p.rng.IntN(len(flags))]...))
}

func (p *pair) varyAll() {
	for _, o := range p.before {
		p.vary(o)
	}

	if p.chance(15) {
		p.after = append(p.after, p.parse(configMap("added", "data: {a: must-not-print}"))...)

		if p.chance(30) {
			p.create("kubectl-create", configMap("added", "data: {a: other}"))
		}
	}
}

func (p *pair) hold(helm string, args []string) []report.Finding {
	o := p.preview(args...)

	p.compare(o, func() error {
		_, err := p.try(helm, append([]string{"upgrade", "--disable-openapi-validation"}, args...)...)
		return err
	})

	return o.Findings
}

// foretold is what a preview says will happen.
func foretold(o *outcome) happened {
	h := happened{Fails: len(o.objectsWith(report.UpgradeFails)) > 0, Deleted: o.objectsWith(report.UpgradeDeletes)}

	for _, f := range o.Findings {
		if f.Type == report.UpgradeReverts && f.Underlying == "" {
			h.Lost = append(h.Lost, f.Object.Kind+"/"+f.Object.Name)
		}
	}

	h.Lost = slices.Compact(sortedCopy(h.Lost))

	return h
}

// compare runs the deploy that has been previewed, and checks the preview against what happens.
func (p *pair) compare(o *outcome, deploy func() error) (h happened) {
	equal(p.t, "refusals", nil, o.Refusals)

	uids := map[string]types.UID{}

	for _, o := range p.before {
		if p.state(nameOf(o)) != nil {
			uids[nameOf(o)] = p.get(nameOf(o)).GetUID()
		}
	}

	before := map[string]map[string]any{}
	for _, name := range o.objectsWith(report.UpgradeReverts) {
		before[name] = p.state(name)
	}

	err := deploy()
	h.Fails = err != nil

	for name, left := range p.edits {
		now := p.state(name)
		if slices.ContainsFunc(slices.Collect(maps.Keys(left)), func(place string) bool { return !reflect.DeepEqual(left[place], now[place]) }) {
			h.Lost = append(h.Lost, name)
		}
	}

	for name, uid := range uids {
		if p.state(name) == nil || p.get(name).GetUID() != uid {
			h.Deleted = append(h.Deleted, name)
		}
	}

	slices.Sort(h.Lost)
	slices.Sort(h.Deleted)
	equal(p.t, "what happens", h, foretold(o))

	// What is lost here is no hand edit, but a key that the last deploy or someone outside the release filled in.
	for _, f := range o.Findings {
		if name := f.Object.Kind + "/" + f.Object.Name; f.Type == report.UpgradeReverts && f.Underlying != "" {
			place := "." + strings.NewReplacer(`["`, ".", `"]`, "").Replace(f.Path)
			equal(p.t, "it keeps the value of "+f.Path, false, reflect.DeepEqual(before[name][place], p.state(name)[place]))
		}
	}

	if p.t.Failed() {
		var changes []string

		for _, next := range p.after {
			if i := slices.IndexFunc(p.before, func(o *testcluster.Object) bool { return nameOf(o) == nameOf(next) }); i >= 0 {
				changes = append(changes,
					nameOf(next)+cmp.Diff(places("", p.before[i].Object, map[string]any{}), places("", next.Object, map[string]any{})))
			}
		}

		p.t.Logf("edits: %v\nchanges: %v\npreview: %v\ndeploy: %v", p.edits, changes, briefs(slices.Concat(o.Findings, o.Notes)), err)
	}

	return h
}

func TestLongPreviewEqualsTheUpgradeForRandomPairs(t *testing.T) {
	t.Parallel()

	count := exhaustively(sample(6, 40), 300)

	var mu sync.Mutex
	seen := map[string]int{}

	t.Cleanup(func() { t.Logf("pairs with each finding: %v", seen) })

	for stream, helm := range helms {
		for seed := range count {
			t.Run(fmt.Sprint(helm, "-", seed), func(t *testing.T) {
				t.Parallel()

				p := newPair(pairPlane(t).freshSpace(t), seed, stream)

				sorts := map[report.Type]bool{"any": true}
				for _, f := range p.run(helm) {
					sorts[f.Type] = true
				}

				mu.Lock()
				defer mu.Unlock()

				for sort := range sorts {
					seen[helm+" "+string(sort)]++
				}
			})
		}
	}
}
