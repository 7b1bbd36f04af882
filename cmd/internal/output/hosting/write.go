package hosting

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/driftaudit/driftaudit/internal/printable"
	"github.com/driftaudit/driftaudit/internal/result"
	"github.com/driftaudit/driftaudit/report"
)

// Marker starts every hosting line, and appears in no other line.
const Marker = "::hosting::"

// MaxLine bounds the audit= line.
const MaxLine = 1 << 20

// Write writes the blocks. multiTarget is for a run that may have several targets.
func Write(w io.Writer, blocks []result.Block, multiTarget bool) error {
	var out strings.Builder
	line := func(key string, value any) {
		fmt.Fprintf(&out, "%s %s=%s\n", Marker, key, printable.Line(fmt.Sprint(value)))
	}

	targets := 0
	for _, b := range blocks {
		if multiTarget && len(b.Targets) > 0 {
			line("audit_target", b.Targets[0].ID())
			targets++
		}

		if len(b.Refusals) > 0 {
			line("audit_refused", b.Refusals[0].Reason)
			continue
		}
		payload := Payload(b)

		encoded, err := encode(payload)
		if err != nil {
			return err
		}
		line("audit_revision", payload.HelmRevision)
		line("audit_findings", payload.FindingCount)
		line("audit_verdict", payload.Verdict)
		line("audit", encoded)
	}

	if multiTarget {
		line("audit_targets", targets)
	}
	_, err := io.WriteString(w, out.String())

	return err
}

// encode cuts the payload's lists by half until its line fits.
func encode(h report.Hosting) (string, error) {
	for most := -1; ; most /= 2 {
		data, err := json.Marshal(h)
		if err != nil {
			return "", err
		}

		if len(Marker+" audit=\n")+base64.StdEncoding.EncodedLen(len(data)) <= MaxLine {
			return base64.StdEncoding.EncodeToString(data), nil
		}

		if most < 0 {
			most = 8192
		} else if most == 0 {
			return "", fmt.Errorf("the %s line cannot be cut to %d bytes", Marker[2:9], MaxLine)
		}
		cutPayload(&h, max(most, 1))
	}
}

// maxName bounds a name in a payload that had to be cut: a map key can be as large as its object.
const maxName = 512

func cutPayload(h *report.Hosting, most int) {
	h.Report = Cut(h.Report, most)
	// The consumer must still reach the same verdict, so the ConfigMaps that drift go first.
	slices.SortStableFunc(h.ConfigMaps, func(a, b report.ConfigMapDiff) int { return drifts(b) - drifts(a) })
	h.ConfigMaps = first(h.ConfigMaps, most)
	h.UnmanagedObjects = first(h.UnmanagedObjects, most)

	h.PodSpecDiffs = first(h.PodSpecDiffs, most)
	h.VolumeCapacityBelowRecord = first(h.VolumeCapacityBelowRecord, most)
	for i, d := range h.PodSpecDiffs {
		h.PodSpecDiffs[i].Field = printable.Clip(d.Field, maxName)
	}

	for _, list := range nameLists(h) {
		*list = first(*list, most)
		for i, name := range *list {
			(*list)[i] = printable.Clip(name, maxName)
		}
	}
	tidy(h)
}

func drifts(c report.ConfigMapDiff) int {
	if c.MissingLive || len(c.LiveOnlyKeys)+len(c.ManifestOnlyKeys)+len(c.DifferingKeys) > 0 {
		return 1
	}

	return 0
}

// Cut is a copy of a report with no list longer than most. Its counts and verdict stay whole.
func Cut(r report.Report, most int) report.Report {
	r.Truncated = true
	r.Findings = first(r.Findings, most)
	r.Notes = first(r.Notes, most)
	r.Managers = first(r.Managers, most)

	r.Targets = slices.Clone(r.Targets)
	r.Coverage.Skipped = first(r.Coverage.Skipped, most)
	r.Coverage.Audited = first(r.Coverage.Audited, most)
	r.Coverage.Creators = r.Coverage.Creators[:min(len(r.Coverage.Creators), most)]

	for i, t := range r.Targets {
		r.Targets[i].Objects = first(t.Objects, most)
	}

	for _, list := range [][]report.Finding{r.Findings, r.Notes} {
		for i, f := range list {
			list[i].Path = printable.Clip(f.Path, maxName)
			list[i].Name = printable.Clip(f.Name, maxName)
		}
	}

	return r
}

func first[T any](list []T, most int) []T { return append([]T{}, list[:min(len(list), most)]...) }
