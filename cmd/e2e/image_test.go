//go:build linux

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/driftaudit/driftaudit/internal/testing/testcluster"
)

// goImageStandIn makes what the Dockerfile needs of the Go image from this machine:
// a shell, certificates, and the toolchain with its caches.
// It gives the flags with which to build on that, so that nothing is pulled.
func goImageStandIn(t *testing.T, run func(...string) string) string {
	container := run("buildah", "from", "scratch")
	libraries := regexp.MustCompile(`/\S+`).FindAllString(run("ldd", "/bin/sh"), -1)

	for _, file := range append(libraries, "/bin/sh", "/etc/ssl/certs/ca-certificates.crt") {
		run("buildah", "copy", container, got(filepath.EvalSymlinks(file))(t), file)
	}

	run("buildah", "config", "--env", "PATH=/usr/local/go/bin:/bin", "--env", "GOPROXY=off",
		"--env", "GOFLAGS=-buildvcs=false", "--env", "GOTOOLCHAIN=local",
		"--env", "GOMODCACHE=/go/mod", "--env", "GOCACHE=/go/cache", container)
	run("buildah", "commit", container, "localhost/go-stand-in")
	run("go", "mod", "download")

	folders := strings.Fields(run("go", "env", "GOROOT", "GOMODCACHE", "GOCACHE"))

	return fmt.Sprintf(
		"--pull-never --build-arg GO_IMAGE=localhost/go-stand-in -v %s:/usr/local/go:ro -v %s:/go/mod -v %s:/go/cache -v %s:/tmp",
		folders[0], folders[1], folders[2], t.TempDir())
}

func TestImageRunsTheCronJob(t *testing.T) {
	if os.Getenv("DRIFTAUDIT_TEST_IMAGE") == "" {
		t.Skip("make test-image builds the image")
	}

	systemProgram(t, "buildah")

	storage := t.TempDir()
	settings := writeTemp(t, "storage.conf",
		fmt.Sprintf("[storage]\ndriver = 'vfs'\ngraphroot = '%s/graph'\nrunroot = '%[1]s/run'\n", storage))

	command := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(context.WithoutCancel(t.Context()), args[0], args[1:]...)
		cmd.Dir = testcluster.Root()
		cmd.Env = append(os.Environ(), "CONTAINERS_STORAGE_CONF="+settings, "BUILDAH_ISOLATION=chroot")

		return cmd
	}
	run := func(args ...string) string { return strings.TrimSpace(got(testcluster.Output(command(args...)))(t)) }

	// Without root, only buildah can remove what it has stored.
	t.Cleanup(func() { run("buildah", "rmi", "--all", "--force") })

	run("make", "image", "BUILDER=buildah", "IMAGE=localhost/driftaudit:test", "VERSION=1.2.3", "IMAGE_FLAGS="+goImageStandIn(t, run))

	container := run("buildah", "from", "--pull-never", "localhost/driftaudit:test")
	equal(t, "user and entry point", "65532:65532 [/driftaudit]",
		run("buildah", "inspect", "--format", "{{.OCIv1.Config.User}} {{.OCIv1.Config.Entrypoint}}", container))
	equal(t, "version", "driftaudit 1.2.3", run("buildah", "run", container, "/driftaudit", "version"))

	p := ownPlane(t, testcluster.Options{})
	shop := p.space(t, "shop")
	s := p.space(t, "driftaudit")
	shop.deploy("helm4", deployment("", ""))
	shop.patch("k9s", "Deployment/web", inApp("env: [{name: ADDED, value: must-not-print}]"))
	s.do("helm4", "install", "driftaudit", ownChart, "--set", "record.enabled=true,failOn={new},config.deadManagers={gone}")

	pod := s.podOf("CronJob/driftaudit")
	run("buildah", "copy", "--chown", "65532", container, pod.root, "/")

	args := []string{"buildah", "run"}
	for _, variable := range pod.env {
		args = append(args, "--env", variable)
	}

	o := runProgram(t, command(slices.Concat(args, []string{container, "--"}, pod.Command, pod.Args)...))
	equal(t, "verdicts: "+o.stderr, []string{"clean", "clean", "drift"}, hostingValues(o.stdout, "audit_verdict"))
	equal(t, "whether --fail-on ended it with an error", true, o.code != exitMeasured)

	s.command("show", "-A", "--record-namespace", s.ns).report(t).wantFindings("field-live-only " + env + "[name=ADDED]")
}
