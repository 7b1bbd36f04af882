package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
	"github.com/driftaudit/driftaudit/report"
)

// operator is someone else's program. It leaves the standard logger on, and turns klog up as far as it goes.
const operator = `package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"os"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/driftaudit/driftaudit/audit"
)

func main() {
	klog.InitFlags(nil)
	flag.Parse()
	defer klog.Flush()

	config, err := clientcmd.BuildConfigFromFlags("", flag.Arg(0))
	if err != nil {
		log.Fatal(err)
	}

	r, err := audit.Run(context.Background(), audit.Options{Config: config, Namespace: flag.Arg(1), Release: flag.Arg(2)})
	if err != nil {
		log.Fatal(err)
	}

	json.NewEncoder(os.Stdout).Encode(r)
}
`

func TestLongAnotherModuleCallsRun(t *testing.T) {
	long(t)
	s := newSpace(t)

	// Helm's own way of merging these two values writes one of them to the standard logger.
	chart := s.chart(deployment("", "env: [{name: A, value: must-not-print}]"))
	must(t, os.WriteFile(filepath.Join(chart, "values.yaml"), []byte("persistence: {data: must-not-print}"), 0o600))
	s.do("helm4", "install", "shop", chart, "--set", "persistence.data.size=1Gi")
	s.do("kubectl", "set", "env", "deployment/web", "ADDED=must-not-print")

	// It needs the same versions as we do, so that nothing has to be downloaded.
	const us = "github.com/driftaudit/driftaudit"
	root := testcluster.Root()
	module := writeTree(t, map[string]string{
		"main.go": operator,
		"go.sum":  readFile(t, filepath.Join(root, "go.sum")),
		"go.mod": strings.Replace(readFile(t, filepath.Join(root, "go.mod")), us, "example.com/operator", 1) +
			"\nrequire " + us + " v0.0.0\nreplace " + us + " => " + root + "\n",
	})

	build := exec.CommandContext(t.Context(), "go", "build", "-o", "operator", ".")
	build.Dir = module
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	got(testcluster.Output(build))(t)

	run := func(release string) (r report.Report) {
		o := runProgram(t, exec.CommandContext(t.Context(), filepath.Join(module, "operator"), "-v=10", s.listerKubeconfig, s.ns, release))
		equal(t, "exit code", 0, o.code)
		must(t, json.Unmarshal([]byte(o.stdout), &r))

		return r
	}

	fromLibrary := run("shop")
	fromCommand := s.audit().wantFindings("field-live-only Deployment/web containers[name=app].env[name=ADDED]")
	fromLibrary.AuditedAt = fromCommand.AuditedAt
	equal(t, "the command's report and the library's", fromCommand.Report, fromLibrary)
	equal(t, "a release that is not there", report.ReasonNoRelease, run("absent").Refusals[0].Reason)
}
