umask 077
failures=0

# Values pass only through files in here, and never through a command line.
work=$(mktemp -d) || exit 1
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM

# failed WHAT. The words of kubectl, helm and jq can quote values, so they are kept and not shown.
failed() {
  failures=$((failures + 1))
  mkdir -p "$private" && cat "$work/errors" >>"$private/errors"
  printf 'FAILED %s; the reason is in %s\n' "$1" "$private/errors" >&2
}

# skipped WHY
skipped() {
  failures=$((failures + 1))
  printf 'SKIPPED %s: %s; audit again\n' "$title" "$1" >&2
}

# release STORAGE NAMESPACE NAME UID_OF_ITS_NEWEST_RECORD
release() {
  export HELM_DRIVER="$1"
  release_namespace=$2 release_name=$3 release_is_as_audited=no

  if ! kubectl get --namespace "$2" --selector "owner=helm,name=$3" --output json -- "$1" >"$work/records" 2>"$work/errors"; then
    failed "to read the release"
  elif [ "$(jq -r '.items | max_by(.metadata.labels.version | tonumber) | .metadata.uid' "$work/records")" = "$4" ]; then
    release_is_as_audited=yes
  fi
}

# about TITLE RESOURCE NAMESPACE NAME STEP
about() {
  title=$1 resource=$2 namespace=$3 name=$4
  printf '%s\n' "$5" >"$work/step"
}

# read_live leaves an empty file if the object is not there.
read_live() {
  kubectl get --namespace "$namespace" --show-managed-fields --ignore-not-found --output json \
    -- "$resource" "$name" >"$work/live" 2>"$work/errors"
}

# on_live FILTER runs jq on the live object, with the step in $step.
on_live() {
  filter=$1
  shift
  jq --slurpfile steps "$work/step" "$@" '$steps[0] as $step | '"$filter" "$work/live" 2>"$work/errors"
}

# is_as_audited overlooks a new status, which moves the resourceVersion and nothing else.
is_as_audited() {
  [ "$(on_live '
    def writes: [.managedFields[]? | select(.subresource != "status")
      | {manager, size: (.fieldsV1 | tojson | utf8bytelength)} + (if .time then {time} else {} end)];
    .metadata | $step.state as $audited
    | .uid == $audited.uid and (.resourceVersion == $audited.resourceVersion
      or .generation == $audited.generation and (writes | sort) == ($audited.writes | sort))')" = true ]
}
