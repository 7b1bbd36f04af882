#!/bin/sh
# Written by driftaudit --plan, for a person to review. It undoes the edits that an audit found.
#
#   sh FILE           rehearses: each step is sent as a server dry run, and nothing changes
#   sh FILE --apply   saves each object in the private folder FILE.saved, and then changes it
#
# It needs kubectl, helm and jq, and uses their current context. It holds no value: it takes those
# from the release as it runs. A release or an object that has changed since the audit is skipped.
#
# shellcheck disable=SC2016 # The $ in single quotes is jq's.
set -u

case "$*" in
"") apply=no ;;
--apply) apply=yes ;;
*)
  echo "usage: sh $0 [--apply]" >&2
  exit 2
  ;;
esac

private=$0.saved

# Shared functions

# A write takes the fields that it changes. So it is made under this name, which then gives them to Helm.
undoer=driftaudit-undo

ownership='
  def is_keeper: .manager == $step.keeper.name and .operation == $step.keeper.operation and .subresource == null;
  def give($fields):
    (if any(.[]; is_keeper) then . else . + [{
      manager: $step.keeper.name, operation: $step.keeper.operation, apiVersion: $step.apiVersion, fieldsType: "FieldsV1", fieldsV1: {}
    }] end)
    | map(if is_keeper then .fieldsV1 *= $fields else . end);
  def without($keys):
    if ($keys | length) == 1 then del(.[$keys[0]])
    elif has($keys[0]) then .[$keys[0]] |= without($keys[1:]) | if .[$keys[0]] == {} then del(.[$keys[0]]) else . end
    else . end;
  def hand_back($held):
    map(if .manager == $held.from and (is_keeper | not) then .fieldsV1 |= without($held.keys) else . end)
    | map(select(.fieldsV1 != {})) | give({} | setpath($held.keys; {}));'

# read_declared takes the object from the release, as Helm applies it and the server stores it.
read_declared() {
  part=$(jq -r .part "$work/step") revision=$(jq -r .revision "$work/step")

  helm get "$part" "$release_name" --namespace "$release_namespace" --revision "$revision" >"$work/manifest" 2>"$work/errors" &&
    kubectl patch --local --filename "$work/manifest" --type merge --patch '{}' --output json >"$work/objects" 2>"$work/errors" &&
    jq --exit-status --slurp --slurpfile steps "$work/step" --arg namespace "$namespace" --arg name "$name" \
      --arg release "$release_name" --arg home "$release_namespace" '
      def group: split("/")[:-1];
      $steps[0] as $step
      | map(select(.kind == $step.kind and (.apiVersion | group) == ($step.apiVersion | group) and .metadata.name == $name)
        | select($namespace == "" or (.metadata.namespace // "" | if . == "" then $home else . end) == $namespace))
      | last | select(. != null)
      | if .apiVersion == "v1" and .kind == "Secret"
        then .data += (.stringData // {} | map_values(. // "" | @base64)) | del(.stringData) else . end
      | if $step.part == "hooks" then . else
          .metadata.labels["app.kubernetes.io/managed-by"] = "Helm"
          | .metadata.annotations += {"meta.helm.sh/release-name": $release, "meta.helm.sh/release-namespace": $home}
        end' "$work/objects" >"$work/declared" 2>"$work/errors"
}

# send_patch holds the resourceVersion that was read, so it fails if anything has been written since.
send_patch() {
  kubectl patch --namespace "$namespace" --type json --patch-file "$work/patch" --field-manager "$undoer" "$@" \
    -- "$resource" "$name" >/dev/null 2>"$work/errors"
}

# retrying FUNCTION runs it again when a controller has written in between.
retrying() {
  for _ in 1 2 3 4 5; do
    "$1" && return
    grep -q '(Conflict)' "$work/errors" || break
  done
  failed "$title"
}

give_to_helm() {
  read_live && on_live "$ownership"'
    .metadata | .resourceVersion as $version | .managedFields // [] | map(select(.manager == $undoer)) as $ours | select($ours != [])
    | reduce $ours[] as $entry (. - $ours; give($entry.fieldsV1))
    | [{op: "replace", path: "/metadata/managedFields", value: .}, {op: "replace", path: "/metadata/resourceVersion", value: $version}]
  ' --arg undoer "$undoer" >"$work/patch" || return
  [ ! -s "$work/patch" ] || send_patch
}

save() {
  mkdir -p "$private" 2>"$work/errors" && on_live 'del(.metadata.resourceVersion, .metadata.managedFields)' >"$saved"
}

write_undone() {
  read_live || return
  if ! is_as_audited; then
    skipped "it has changed since the audit"
    return
  fi

  read_declared && on_live "$ownership"'
    def change($c):
      (if $c.from then $declared[0] | getpath($c.from) else null end) as $value | getpath($c.at) as $old
      | if $c.action == "append" then setpath($c.at; $old + [$value])
        elif $c.action == "sort" then setpath($c.at; $old | sort_by(.name as $name | $value | map(.name) | index($name) // length))
        elif $c.action == "tidy" and $old != {} and $old != [] then .
        elif $value == null then delpaths([$c.at])
        else setpath($c.at; $value) end;
    def pointer: "/" + (gsub("~"; "~0") | gsub("/"; "~1"));
    keys as $before
    | reduce $step.changes[]? as $c (.; change($c))
    | .metadata.managedFields |= reduce $step.held[]? as $held (. // []; hand_back($held))
    | [($before - keys)[] | {op: "remove", path: pointer}] + [to_entries[] | {op: "add", path: (.key | pointer), value}]
  ' --slurpfile declared "$work/declared" >"$work/patch" && send_patch --dry-run=server || return

  if [ "$apply" = no ]; then
    printf 'would undo %s\n' "$title"
  elif save && send_patch; then
    printf 'undone %s; it is saved in %s\n' "$title" "$saved"
  else
    rm -f "$saved"
    return 1
  fi
}

# undo TITLE RESOURCE NAMESPACE NAME STEP
undo() {
  about "$@"
  saved=$private/$(jq -r .file "$work/step")

  if [ -f "$saved" ]; then
    printf 'already undone %s\n' "$title"
  elif [ "$release_is_as_audited" = no ]; then
    skipped "its release has changed since the audit"
  else
    retrying write_undone
  fi

  if [ "$apply" = yes ] && [ -f "$saved" ]; then retrying give_to_helm; fi
}

send_declared() {
  kubectl create --namespace "$namespace" --filename "$work/declared" --validate=false --field-manager "$undoer" "$@" >/dev/null 2>"$work/errors"
}

# create TITLE RESOURCE NAMESPACE NAME STEP
create() {
  about "$@"

  if [ "$release_is_as_audited" = no ]; then
    skipped "its release has changed since the audit"
  elif ! read_live; then
    failed "$title"
  elif [ -s "$work/live" ]; then
    printf 'already there %s\n' "$title"
    [ "$apply" = no ] || retrying give_to_helm
  elif ! { read_declared && send_declared --dry-run=server; }; then
    failed "$title"
  elif [ "$apply" = no ]; then
    printf 'would create %s\n' "$title"
  elif send_declared; then
    printf 'created %s\n' "$title"
    retrying give_to_helm
  else
    failed "$title"
  fi
}

# delete TITLE RESOURCE NAMESPACE NAME STEP
delete() {
  about "$@"
  saved=$private/$(jq -r .file "$work/step")

  if ! read_live; then
    failed "$title"
  elif [ ! -s "$work/live" ]; then
    printf 'already gone %s\n' "$title"
  elif ! is_as_audited; then
    skipped "it has changed since the audit"
  elif [ "$apply" = no ]; then
    printf 'would delete %s\n' "$title"
  elif save && kubectl delete --namespace "$namespace" --wait=false -- "$resource" "$name" >/dev/null 2>"$work/errors"; then
    printf 'deleted %s; it is saved in %s\n' "$title" "$saved"
  else
    failed "$title"
  fi
}
