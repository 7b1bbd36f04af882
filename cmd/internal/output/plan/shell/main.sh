
# The command line

# step ID VERB OBJECT FIELD [PREREQUISITES] is a step that runs unless other steps are named. It waits for the steps
# whose ids are its prerequisites.
step() {
  register "$1" "$2" "$3" "$4" '' "${5:-}"
  for id in ${5:-}; do : >"$work/awaited/$id"; done
}

# held ID VERB OBJECT FIELD LOSS is a step that runs only when it is named.
held() {
  register "$1" "$2" "$3" "$4" "$5" ''
  held_ids="$held_ids $1"
}

# held_on_restore ID LOSS is a step that is taken back only when it is named.
held_on_restore() {
  printf '%s\n' "$2" >"$work/held-on-restore/$1"
}

# choose PREFIX... picks the steps that are named or, if none is, those that are not held.
choose() {
  for prefix in "$@"; do
    case $prefix in
    '' | *[!0-9a-f]*) stop "usage: sh $0 [--diff | --apply | --restore] [ID...]" 2 ;;
    esac

    set -- "$work/steps/$prefix"*
    [ -e "$1" ] || stop "No step has an id that starts with $prefix. The script lists its steps at the top." 2
    [ $# = 1 ] || stop "Several steps have an id that starts with $prefix. Give more of the id." 2
    : >"$work/chosen/${1##*/}"
  done

  [ "$are_named" = no ] || return 0

  for file in "$work/steps/"*; do
    [ -e "$file" ] || continue
    load "${file##*/}"
    if [ -z "$loss" ] || [ "$mode" = diff ] || [ "$mode" = restore ]; then : >"$work/chosen/${file##*/}"; fi
  done
}

# report_held says what the held steps would lose, whether they are named or not.
report_held() {
  for id in $held_ids; do
    load "$id"

    if [ "$are_named" = no ]; then
      printf 'HELD %s: %s To %s it all the same: sh %s --apply %s\n' "$title" "$loss" "$verb" "$0" "$id"
    elif [ -e "$work/chosen/$id" ]; then
      printf 'You have named the held step for %s: %s\n' "$title" "$loss"
    fi
  done
}

# report_nothing_saved helps someone whose script was replaced by that of a later audit.
report_nothing_saved() {
  echo 'This script has changed nothing, so it has nothing to restore.'

  for file in "$private"/audit-*.sh; do
    [ -e "$file" ] || continue
    printf 'Another script saved objects on %s. To restore those: sh %s --restore\n' "$(date -u -r "$file" '+%Y-%m-%d %H:%M:%SZ')" "$file"
  done
}

# main PROGRAMS ARGUMENT...
main() {
  programs=$1 mode=rehearse are_named=no held_ids=
  shift

  case ${1:-} in
  --apply | --restore | --diff) mode=${1#--} && shift ;;
  esac
  [ $# = 0 ] || are_named=yes
  [ "$mode" != restore ] || programs=

  # shellcheck disable=SC2086 # It is a list.
  start $programs
  mkdir "$work/chosen" "$work/awaited" "$work/finished" "$work/held-on-restore" || exit 1
  journal=$audit.journal

  steps
  [ "$mode" = restore ] || [ -n "$(ls "$work/steps")" ] ||
    echo 'This script has no steps. If the audit had findings, a comment at the top of the script says why they have none.'
  choose "$@"

  if [ "$mode" = restore ] && [ ! -d "$private/$journal" ]; then
    report_nothing_saved
    return
  fi

  [ "$are_named" = no ] || [ "$mode" = restore ] || report_held
  no_release
  details
  [ "$are_named" = yes ] || [ "$mode" = restore ] || report_held

  [ "$mode" != rehearse ] || echo 'That was a rehearsal, and nothing has changed. To make the changes, add --apply.'
  [ "$failures" = 0 ]
}
