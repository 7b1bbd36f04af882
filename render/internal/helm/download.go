package helm

import (
	"cmp"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/cli"
	"helm.sh/helm/v3/pkg/downloader"
	"helm.sh/helm/v3/pkg/getter"
	"helm.sh/helm/v3/pkg/registry"
	"helm.sh/helm/v3/pkg/repo"
	"k8s.io/client-go/transport"

	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// withoutURL is what an error may call a file or a chart. A URL can hold a password or a token.
func withoutURL(name string) string {
	if strings.Contains(name, "://") {
		return "at that URL"
	}

	// This is a value whose --set has been forgotten.
	if strings.Contains(name, "=") {
		return "of that name"
	}

	return name
}

func isOnDisk(name string) bool {
	_, err := os.Stat(name)
	return err == nil || filepath.IsAbs(name) || strings.HasPrefix(name, ".")
}

// settingsOf are the user's Helm settings, with those that the command line overrides.
func settingsOf(how source.Download) *cli.EnvSettings {
	settings := cli.New()
	settings.RepositoryConfig = cmp.Or(how.RepositoryConfig, settings.RepositoryConfig)
	settings.RepositoryCache = cmp.Or(how.RepositoryCache, settings.RepositoryCache)
	settings.RegistryConfig = cmp.Or(how.RegistryConfig, settings.RegistryConfig)

	return settings
}

// fetchChart loads a chart from disk or, through the user's Helm configuration, from a repository or a registry.
func fetchChart(name string, how source.Download) (*chart.Chart, error) {
	if isOnDisk(name) && how.Repository == "" {
		if how.Keyring != "" {
			if _, err := downloader.VerifyChart(name, how.Keyring); err != nil {
				return nil, refusal.New(report.ReasonUnreadable,
					"The chart %s cannot be verified with --keyring. Run helm verify to see the reason.", name)
			}
		}

		return loadWith(name, name, how)
	}

	dir, err := os.MkdirTemp("", "driftaudit-")
	if err != nil {
		return nil, refusal.File("write to", "the temporary folder", err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	archive, err := downloadChart(name, how, dir)
	if err != nil {
		const advice = "The chart %s could not be fetched. Check its name and --version, and run helm repo update. " +
			"Run helm pull to see the reason."
		if how.Keyring != "" {
			return nil, refusal.New(report.ReasonUnreadable,
				"The chart %s could not be fetched and verified. Run helm pull --verify to see the reason.", withoutURL(name))
		}

		return nil, refusal.New(report.ReasonUnreadable, advice, withoutURL(name))
	}

	return loadWith(archive, withoutURL(name), how)
}

func downloadChart(name string, how source.Download, dir string) (string, error) {
	settings := settingsOf(how)

	client, err := registryClient(settings, how)
	if err != nil {
		return "", err
	}

	if how.Repository != "" {
		name, err = repo.FindChartInAuthAndTLSAndPassRepoURL(how.Repository, how.Username, how.Password, name, how.Version,
			how.CertFile, how.KeyFile, how.CAFile, how.Insecure, how.PassCredentials, getter.All(settings))
		if err != nil {
			return "", err
		}

		// An index may point anywhere, and the password is for the repository.
		if !how.PassCredentials && originOf(name) != originOf(how.Repository) {
			how.Username = ""
			how.Password = ""
		}
	}

	d := downloader.ChartDownloader{
		Out: io.Discard, Getters: getter.All(settings), RegistryClient: client,
		RepositoryConfig: settings.RepositoryConfig, RepositoryCache: settings.RepositoryCache,
		Options: []getter.Option{
			getter.WithBasicAuth(how.Username, how.Password), getter.WithPassCredentialsAll(how.PassCredentials),
			getter.WithTLSClientConfig(how.CertFile, how.KeyFile, how.CAFile), getter.WithInsecureSkipVerifyTLS(how.Insecure),
			getter.WithPlainHTTP(how.PlainHTTP), getter.WithRegistryClient(client),
		},
	}

	if d.Keyring = how.Keyring; how.Keyring != "" {
		d.Verify = downloader.VerifyAlways
	}

	archive, _, err := d.DownloadTo(name, how.Version, dir)

	return archive, err
}

func originOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return address
	}

	return u.Scheme + "://" + u.Host
}

func registryClient(settings *cli.EnvSettings, how source.Download) (*registry.Client, error) {
	tlsConfig, err := transport.TLSConfigFor(&transport.Config{
		TLS: transport.TLSConfig{CAFile: how.CAFile, CertFile: how.CertFile, KeyFile: how.KeyFile, Insecure: how.Insecure},
	})
	if err != nil {
		return nil, err
	}

	options := []registry.ClientOption{
		registry.ClientOptCredentialsFile(settings.RegistryConfig), registry.ClientOptBasicAuth(how.Username, how.Password),
		registry.ClientOptHTTPClient(&http.Client{Transport: &http.Transport{TLSClientConfig: tlsConfig, Proxy: http.ProxyFromEnvironment}}),
	}

	if how.PlainHTTP {
		options = append(options, registry.ClientOptPlainHTTP())
	}

	return registry.NewClient(options...)
}

// useManifests is the way round anything that only Helm itself can render.
const useManifests = "You can also pipe the output of helm template to driftaudit preview --manifests -."

// downloadFile fetches a values file, also through a downloader plugin.
func downloadFile(address string) ([]byte, error) {
	scheme, _, _ := strings.Cut(address, "://")
	failed := refusal.New(report.ReasonUnreadable,
		"A values file at a URL could not be fetched. Run helm template to see the reason. "+useManifests)

	g, err := getter.All(cli.New()).ByScheme(scheme)
	if err != nil {
		return nil, refusal.New(report.ReasonUnreadable,
			"A values file has a URL that only a plugin can fetch, and driftaudit cannot run the getter plugins of Helm 4. "+useManifests)
	}

	data, err := g.Get(address, getter.WithURL(address))
	if err != nil {
		return nil, failed
	}

	return data.Bytes(), nil
}
