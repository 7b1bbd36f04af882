package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/driftaudit/driftaudit/internal/model/source"
	"github.com/driftaudit/driftaudit/internal/request"
	"github.com/driftaudit/driftaudit/internal/urlpattern"
)

// The arguments of these flags may hold URLs. So an error gives only the position of the argument.

func (u *auditor) addCheckoutFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&u.checkouts, "checkout", nil,
		"Read the Flux or Argo CD sources from the Git clone `[URL=]DIR`. "+
			"Add URL= if the cluster's URL is none of the clone's remotes (repeatable)")
	cmd.Flags().StringArrayVar(&u.fetchCharts, "fetch-charts", nil,
		"Allow fetching charts from the URLs that match this `PATTERN` (repeatable)")
}

func (u *auditor) readCheckouts() error {
	for i, given := range u.fetchCharts {
		pattern, ok := urlpattern.Parse(given)
		if !ok {
			return fmt.Errorf("--fetch-charts number %d is not one URL without a password or a query, such as 'https://charts.example.com/*'", i+1)
		}

		u.request.FetchCharts = append(u.request.FetchCharts, pattern)
	}

	for i, given := range u.checkouts {
		checkout, ok := parseCheckout(given)
		if !ok {
			return fmt.Errorf("--checkout number %d is not DIR or URL=DIR with a folder that exists", i+1)
		}

		u.request.Checkouts = append(u.request.Checkouts, checkout)
	}

	return nil
}

// parseCheckout splits URL=DIR. Either part may hold an equals sign, so it takes the longest ending that is a folder.
func parseCheckout(given string) (source.Checkout, bool) {
	for dir, more := given, true; more; _, dir, more = strings.Cut(dir, "=") {
		if info, err := os.Stat(dir); err == nil && info.IsDir() {
			return source.Checkout{URL: strings.TrimSuffix(strings.TrimSuffix(given, dir), "="), Dir: dir}, true
		}
	}

	return source.Checkout{}, false
}

func (u *auditor) addDestinationFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&u.destinations, "destination", nil,
		"Read another cluster that targets deliver to. `DEST=CONTEXT` maps its name to your kubeconfig's context (repeatable)")
	flags.StringVar(&u.destinationKubeconfig, "destination-kubeconfig", "",
		"Take the contexts of --destination from this `FILE` (default: your usual kubeconfig)")
}

func (u *auditor) readDestinations() error {
	req := &u.request
	req.Cluster.ConnectTo = u.contextConfig

	for i, given := range u.destinations {
		at := strings.LastIndex(given, "=")
		if at < 1 || at == len(given)-1 {
			return fmt.Errorf("--destination number %d is not DEST=CONTEXT", i+1)
		}

		d := request.Destination{Name: strings.TrimSuffix(strings.TrimSuffix(given[:at], "/"), ":443"), Context: given[at+1:]}
		if slices.ContainsFunc(req.Destinations, func(other request.Destination) bool { return other.Name == d.Name && other != d }) {
			return fmt.Errorf("--destination number %d maps a cluster that already has another context", i+1)
		}

		req.Destinations = append(req.Destinations, d)
	}

	switch {
	case len(req.Destinations) > 0 && len(req.Cluster.Dumps) > 0:
		return errors.New("--destination needs a connection, so it does not go with --from")
	case len(req.Destinations) == 0 && u.destinationKubeconfig != "":
		return errors.New("--destination-kubeconfig needs --destination")
	}

	return nil
}
