#!/bin/sh
# Written by driftaudit --adopt, for a person to review. It prints a values file that declares
# the edits which an audit found, and changes nothing on the cluster:
#
#   sh FILE > adopted.yaml
#   helm upgrade RELEASE CHART --reuse-values -f adopted.yaml
#
# It writes a manifest for each unmanaged object to the private folder FILE.saved.
#
# It needs kubectl, helm and jq, and uses their current context. It holds no value: it takes those
# from the cluster as it runs. It prints nothing if anything has changed since the audit.
#
# shellcheck disable=SC2016 # The $ in single quotes is jq's.
set -u

if [ $# != 0 ]; then
  echo "usage: sh $0 > adopted.yaml" >&2
  exit 2
fi

private=$0.saved

# Shared functions

# Only odd keys are quoted. A JSON scalar is a YAML one.
yaml='
  def yaml:
    def is_block: (type == "object" or type == "array") and length > 0;
    def key: if test("^[A-Za-z][A-Za-z0-9_./-]*\\z") and (test("^(y|n|yes|no|on|off|true|false|null)$"; "i") | not) then . else tojson end;
    if is_block | not then tojson
    elif type == "array" then .[] | [yaml] | "- " + .[0], "  " + .[1:][]
    else to_entries[] | (.key | key) as $key | .value | if is_block then $key + ":", "  " + yaml else $key + ": " + tojson end
    end;'

read_values() {
  title=$release_name

  if [ "$release_is_as_audited" = no ]; then
    skipped "the release has changed since the audit"
  elif helm get values "$release_name" --namespace "$release_namespace" --revision "$1" --all --output json >"$work/all" 2>"$work/errors"; then
    jq '{all: (. // {}), keys: []}' "$work/all" >"$work/values"
  else
    failed "to read the values"
  fi

  [ "$failures" = 0 ] || exit 1
}

# read_as_audited TITLE RESOURCE NAMESPACE NAME STEP
read_as_audited() {
  about "$@"

  if ! read_live; then
    failed "$title"
  elif is_as_audited; then
    return 0
  else
    skipped "it has changed since the audit"
  fi

  return 1
}

# adopt TITLE RESOURCE NAMESPACE NAME STEP
adopt() {
  read_as_audited "$@" || return

  if on_live '
    def part($part):
      if $part == null then . elif $part == "unnamed" then del(.name)
      else capture("^(?<repository>[^@]*?)(?::(?<tag>[^:/@]+))?(?:@(?<digest>.*))?$")[$part] // "" end;
    . as $live | reduce $step.assignments[] as $a ($values[0];
      .keys += [$a.key]
      | reduce range($a.key | length) as $last (.; $a.key[:$last + 1] as $key
        | .all |= if getpath($key) | . == {} or . == [] then setpath($key; null) else . end)
      | if $a.action == "drop" then .all |= delpaths([$a.key + [$a.index]])
        else ($live | getpath($a.from) | part($a.part)) as $value
          | .all |= setpath($a.key + (if $a.action == "put" then [$a.index] else [] end); $value) end)
  ' --slurpfile values "$work/values" >"$work/next"; then
    mv "$work/next" "$work/values"
  else
    failed "$title"
  fi
}

# manifest TITLE RESOURCE NAMESPACE NAME STEP COMMANDS
manifest() {
  read_as_audited "$@" || return
  file=$private/$(jq -r .file "$work/step")

  if mkdir -p "$private" 2>"$work/errors" && on_live "$yaml"'
    def without($pattern): if . then with_entries(select(.key | test($pattern) | not)) else . end;
    def assigned: "^(batch.kubernetes.io/)?(controller-uid|job-name)$";
    del(.status)
    | .metadata |= ({name, namespace, labels, annotations}
      | .annotations |= without("last-applied-configuration$|^(deployment|pv|volume|volume.beta).kubernetes.io/")
      | with_entries(select(.value != null and .value != {})))
    | if .apiVersion == "v1" and .kind == "Secret" then del(.data)
      elif .apiVersion == "v1" and .kind == "Service" and .spec.clusterIP != "None" then del(.spec.clusterIP, .spec.clusterIPs)
      elif .apiVersion == "batch/v1" and .kind == "Job" and .spec.manualSelector != true
      then del(.spec.selector) | (.metadata.labels, .spec.template.metadata.labels) |= without(assigned)
      else . end
    | yaml | gsub("\\{\\{"; "{{`{{`}}")
  ' --raw-output >"$file"; then
    printf '%s: put %s in the templates of the chart, and before the upgrade run:\n%s' "$title" "$file" "$6" >&2
  else
    failed "$title"
  fi
}

print_values() {
  [ "$failures" = 0 ] || exit 1
  jq --raw-output "$yaml"'.all as $all | reduce .keys[] as $key ({}; setpath($key; $all | getpath($key))) | yaml' "$work/values"
}
