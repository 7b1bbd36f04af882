package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
)

// shellWay is what a script does for one release, given as $1 in the namespace $2.
const shellWay = `audit() {
  helm3 status "$1" -n "$2"
  helm3 get hooks "$1" -n "$2"
  helm3 get manifest "$1" -n "$2" | kubectl apply -n "$2" --dry-run=client -o json -f -
  for kind in deployments statefulsets daemonsets cronjobs jobs configmaps secrets secretproviderclasses ingresses services \
    serviceaccounts roles rolebindings poddisruptionbudgets scaledobjects \
		horizontalpodautoscalers persistentvolumeclaims networkpolicies; do
    kubectl get "$kind" -n "$2" -o json
  done
}
`

// estate times the audits of a cluster with many kinds and releases.
func estate(b *timer) error {
	if err := populate(b.cluster); err != nil || b.held() {
		return err
	}

	kinds, err := b.cluster.Run("kubectl", "api-resources", "--verbs=list", "-o", "name")
	if err != nil {
		return err
	}

	one := []string{ours, "-n", "team-0", "--release", "app"}
	upgrade := []string{"app", shopChart, "-n", "team-0", "--set", "image=web:2"}

	fmt.Printf("\n%d kinds\n", len(strings.Fields(kinds)))
	fmt.Println(comparisonHeader)
	b.compare("One release", "the shell way", 9, one, sh(shellWay+"audit app team-0"))
	b.compare("One release", "`helm get manifest \\| kubectl diff`", 9, one,
		sh("helm3 get manifest app -n team-0 | kubectl diff -n team-0 -f - || [ $? = 1 ]"))
	b.compare("`preview`", "`helm upgrade --dry-run=server`", 9, slices.Concat([]string{ours, "preview"}, upgrade),
		slices.Concat([]string{testcluster.Tool("helm3"), "upgrade", "--dry-run=server"}, upgrade))
	b.compare("`managers`", "`kubectl get` of every kind", 3, []string{ours, "managers", "--dead", "kustomize-controller"},
		[]string{testcluster.Tool("kubectl"), "get", strings.Join(strings.Fields(kinds), ","), "-A", "--show-managed-fields", "-o", "json"})
	b.compare("`-A`", "the shell way in a loop", 1, []string{ours, "-A"},
		sh(fmt.Sprintf("%sfor i in $(seq 0 %d); do audit app team-$i; done", shellWay, releases-1)))

	fmt.Println(floorHeader)
	b.overFloor("One release", 31, "team-0", one[1:]...)
	b.overFloor("`managers`", 9, "", "managers", "--dead", "kustomize-controller")
	b.overFloor(fmt.Sprintf("`-A`, %d releases", releases), 9, "", "-A")

	b.output("kubectl create configmap stray -n team-0")
	b.overFloor("The same, with a finding to confirm", 9, "", "-A")
	b.output("kubectl delete configmap stray -n team-0")

	const few = 10

	err = parallel(releases-few, func(i int) error {
		_, err := b.cluster.Run("helm3", "uninstall", "app", "-n", fmt.Sprint("team-", few+i), "--no-hooks")
		return err
	})

	b.overFloor(fmt.Sprintf("`-A`, %d releases", few), 9, "", "-A")

	return err
}
