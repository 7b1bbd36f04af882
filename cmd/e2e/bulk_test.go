package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
)

// Many releases are read a kind at a time. That must find what reading each alone does.
func TestManyReleasesAreReadInBulk(t *testing.T) {
	s := newSpace(t)

	const releases = 6

	for i := range releases {
		name := fmt.Sprint("r", i)
		s.do(helms[i%2], "install", name, s.chart(generation(name, 1)))
	}

	s.patch("k9s", "ConfigMap/r1", "data: {a: must-not-print}")
	s.patch("k9s", "Secret/r2-1", "metadata: {labels: {owner: helm}}")
	s.delete("ConfigMap/r3-1")
	s.delete("Secret/r4-1")

	want := []string{
		"field-live-only ConfigMap/r1 data.a", "field-live-only Secret/r2-1 metadata.labels.owner",
		"object-missing ConfigMap/r3-1", "object-missing Secret/r4-1",
	}

	kubeconfig, take := s.watch()
	reportOf(t, "-n", s.ns, "--kubeconfig", kubeconfig).wantFindings(want...)

	// The first release is the only one that reads its objects by name.
	requests := take()
	byName := 0

	for i := range releases {
		if slices.ContainsFunc(requests, readOf(fmt.Sprint("r", i))) {
			byName++
		}
	}

	equal(t, "releases whose ConfigMap was read by name", 1, byName)

	// A list that fails only costs requests.
	noBulk := s.proxy(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if isOfAKind := !r.URL.Query().Has("fieldSelector"); isOfAKind && r.Header.Get("Accept") == "application/json" {
			status(http.StatusForbidden)(w, r, server)
		} else {
			server.ServeHTTP(w, r)
		}
	})

	reportOf(t, "-n", s.ns, "--kubeconfig", noBulk).wantFindings(want...)
}
