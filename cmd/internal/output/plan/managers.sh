#!/bin/sh
# Written by driftaudit managers --plan, for a person to review.
#
#   sh FILE           rehearses: each step is sent as a server dry run, and nothing changes
#   sh FILE --apply   sends each step as a dry run and then, if that passes, for real
#
# It uses kubectl's current context. Each step tests the object's UID, so it fails on another
# cluster or on an object that was created again.
set -u

case "$*" in
"") apply=no ;;
--apply) apply=yes ;;
*)
  echo "usage: sh $0 [--apply]" >&2
  exit 2
  ;;
esac
failures=0

failed() {
  printf 'FAILED %s\n' "$*" >&2
  failures=$((failures + 1))
}

# patch_object TITLE RESOURCE NAMESPACE NAME JSON_PATCH
patch_object() {
  if ! kubectl patch --namespace "$3" --type json --patch "$5" --dry-run=server --output name -- "$2" "$4" >/dev/null; then
    failed "$1"
  elif [ "$apply" = no ]; then
    printf 'would patch %s\n' "$1"
  elif kubectl patch --namespace "$3" --type json --patch "$5" --output name -- "$2" "$4" >/dev/null; then
    printf 'patched %s\n' "$1"
  else
    failed "$1"
  fi
}

# strip_entry TITLE RESOURCE NAMESPACE NAME UID MANAGER OPERATION API_VERSION SUBRESOURCE
# The last five are JSON strings. Every write may reorder managedFields, so the entry's index is
# looked up now, and the patch fails whole if another entry has taken that place since.
strip_entry() {
  template="{{range \$i, \$e := .metadata.managedFields}}{{if and (eq \$e.manager $6) (eq \$e.operation $7) (eq \$e.apiVersion $8) (eq (or \$e.subresource \"\") $9)}}{{\$i}}{{break}}{{end}}{{end}}"
  if ! index=$(kubectl get --namespace "$3" --show-managed-fields --output "go-template=$template" -- "$2" "$4" 2>/dev/null); then
    failed "$1: cannot read it"
    return
  fi
  if [ -z "$index" ]; then
    printf 'already stripped %s\n' "$1"
    return
  fi
  entry=/metadata/managedFields/$index
  patch_object "$1" "$2" "$3" "$4" "[{\"op\":\"test\",\"path\":\"/metadata/uid\",\"value\":$5},{\"op\":\"test\",\"path\":\"$entry/manager\",\"value\":$6},{\"op\":\"test\",\"path\":\"$entry/operation\",\"value\":$7},{\"op\":\"remove\",\"path\":\"$entry\"}]"
}
