package helm

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/repo"

	"github.com/driftaudit/driftaudit/internal/model/source"
)

// serveRepository serves a chart repository that asks for a password, and a values file beside it.
func serveRepository(t *testing.T) *httptest.Server {
	t.Helper()

	dir := t.TempDir()
	files := http.FileServer(http.Dir(dir))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "must-not-print" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}

		files.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)

	c, errLoad := loadChart(newChart(t, "", nil), "c")
	_, errSave := chartutil.Save(c, dir)
	index, errIndex := repo.IndexDirectory(dir, server.URL)

	if err := errors.Join(errLoad, errSave, errIndex, index.WriteFile(filepath.Join(dir, "index.yaml"), 0o600)); err != nil {
		t.Fatal(err)
	}

	return server
}

func TestFetchingFromARepository(t *testing.T) {
	for _, variable := range []string{"HELM_CONFIG_HOME", "HELM_CACHE_HOME", "HELM_DATA_HOME"} {
		t.Setenv(variable, t.TempDir())
	}

	server := serveRepository(t)
	withPassword := strings.Replace(server.URL, "://", "://user:must-not-print@", 1)

	for _, c := range []struct {
		name, chart string
		how         source.Download
		fetched     bool
	}{
		{"by name", "c", source.Download{Repository: server.URL, Username: "user", Password: "must-not-print"}, true},
		{"by its URL", withPassword + "/c-1.0.0.tgz", source.Download{}, true},
		{"with no password", "c", source.Download{Repository: server.URL}, false},
		{"in a version that is absent", "c", source.Download{Repository: withPassword, Version: "2.0.0"}, false},
		{"by a URL that is absent", withPassword + "/absent.tgz", source.Download{}, false},
	} {
		got, err := fetchChart(c.chart, c.how)
		if (got != nil) != c.fetched || strings.Contains(fmt.Sprint(err), "must-not-print") {
			t.Errorf("%s: got the chart %v, and %v", c.name, got != nil, err)
		}
	}

	if text, err := downloadFile(withPassword + "/index.yaml"); err != nil || !bytes.Contains(text, []byte("c-1.0.0.tgz")) {
		t.Errorf("a file was not fetched: %v", err)
	}

	if _, err := downloadFile(withPassword + "/absent.yaml"); err == nil || strings.Contains(err.Error(), "must-not-print") {
		t.Errorf("an absent file gave %v", err)
	}
}
