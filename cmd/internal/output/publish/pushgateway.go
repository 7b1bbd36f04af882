package publish

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/push"

	"github.com/driftaudit/driftaudit/cmd/internal/output/metrics"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// statusKeeper remembers the last status, since the push client's error quotes the reply.
type statusKeeper struct {
	*http.Client
	status int
}

func (k *statusKeeper) Do(req *http.Request) (*http.Response, error) {
	resp, err := k.Client.Do(req)
	if err == nil {
		k.status = resp.StatusCode
	}

	return resp, err
}

// Push sends the metrics to a Pushgateway, in a group for the command and what it was asked to audit.
func Push(ctx context.Context, address, scope string, timeout time.Duration, r *result.Result) error {
	client := &statusKeeper{Client: newClient(timeout)}

	pusher := push.New(address, "driftaudit").Client(client).Gatherer(metrics.Gather(r)).Grouping("command", r.Command).
		Grouping("scope", scope)
	if cluster := r.Labels["cluster"]; cluster != "" {
		pusher.Grouping("cluster", cluster)
	}

	send := pusher.PushContext
	if r.Verdict == report.Refused {
		send = pusher.AddContext // Adding keeps the last success as it was.
	}

	if err := send(ctx); err != nil {
		return undelivered("--pushgateway", client.status, err)
	}

	return nil
}
