// Command bench builds a large cluster on the real control plane, and times driftaudit beside the
// usual ways of doing its jobs. It prints the tables of docs/performance.md.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/driftaudit/driftaudit/internal/testcluster"
)

func main() {
	hold := flag.Bool("hold", false, "time nothing, and keep the cluster running until standard input closes, for profiling")
	flag.Parse()
	c, err := testcluster.Start(testcluster.Options{})
	if err == nil {
		err = errors.Join(bench(c, *hold), c.Stop())
	}
	if err != nil {
		log.Fatal(err)
	}
}

// shellWay is what a script does for one release, given as $1 in the namespace $2.
const shellWay = `audit() {
  helm3 status "$1" -n "$2"
  helm3 get hooks "$1" -n "$2"
  helm3 get manifest "$1" -n "$2" | kubectl apply -n "$2" --dry-run=client -o json -f -
  for kind in deployments statefulsets daemonsets cronjobs jobs configmaps secrets secretproviderclasses ingresses services \
    serviceaccounts roles rolebindings poddisruptionbudgets scaledobjects horizontalpodautoscalers persistentvolumeclaims networkpolicies; do
    kubectl get "$kind" -n "$2" -o json
  done
}
`

func bench(c *testcluster.Cluster, hold bool) error {
	log.Print("building the cluster")
	if err := populate(c); err != nil {
		return err
	}
	if hold {
		log.Print("KUBECONFIG=", c.Kubeconfig)
		_, _ = os.Stdin.Read(make([]byte, 1))

		return nil
	}

	kinds, err := c.Run("kubectl", "api-resources", "--verbs=list", "-o", "name")
	if err != nil {
		return err
	}
	b := &timer{cluster: c}
	ours := filepath.Join(testcluster.Root(), "bin", "driftaudit")
	sh := func(script string) []string { return []string{"sh", "-ec", script} }
	one := []string{ours, "-n", "team-0", "--release", "app"}

	fmt.Printf("%d cores, %s/%s, %d kinds\n\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, len(strings.Fields(kinds)))
	fmt.Println("| Job | Baseline | Baseline's time | Our time | Faster | Our memory | Requests | Bytes read |\n|---|---|---|---|---|---|---|---|")
	b.compare("One release", "the shell way", 9, one, sh(shellWay+"audit app team-0"))
	b.compare("One release", "`helm get manifest \\| kubectl diff`", 9, one, sh("helm3 get manifest app -n team-0 | kubectl diff -n team-0 -f - || [ $? = 1 ]"))
	b.compare("`managers`", "`kubectl get` of every kind", 3, []string{ours, "managers", "--dead", "kustomize-controller"},
		[]string{testcluster.Tool("kubectl"), "get", strings.Join(strings.Fields(kinds), ","), "-A", "--show-managed-fields", "-o", "json"})
	b.compare("`-A`", "the shell way in a loop", 1, []string{ours, "-A"}, sh(fmt.Sprintf("%sfor i in $(seq 0 %d); do audit app team-$i; done", shellWay, releases-1)))

	fmt.Println("\n| Objects in the dump | Its size | Findings | Time | Memory |\n|---|---|---|---|---|")
	for _, objects := range []int{12500, 125000} {
		b.sweepDump(ours, objects)
	}
	return b.err
}
