package publish

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/driftaudit/driftaudit/internal/refusal"
	"github.com/driftaudit/driftaudit/report"
)

// Notify posts a message to a chat's webhook, unless the message is empty. The URL file is always read, so that a wrong
// file is noticed even on a quiet night.
func Notify(ctx context.Context, urlFile string, timeout time.Duration, message string) error {
	address, err := readWord("--notify-url-file", urlFile, "URL")
	if err != nil {
		return err
	}

	body, _ := json.Marshal(map[string]string{"text": message}) // A string always encodes.

	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil || CheckURL("", address) != nil {
		return refusal.New(report.ReasonUnreadable,
			"The file of --notify-url-file does not hold an http or https URL. Put the webhook's URL in that file.")
	}

	if message == "" {
		return nil
	}

	return send("--notify-url-file", req, timeout)
}
