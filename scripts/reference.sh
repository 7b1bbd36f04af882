#!/usr/bin/env bash
# Writes the command reference from the program's own help. Usage: scripts/reference.sh PROGRAM
set -euo pipefail
program=$1
export COLUMNS=120

echo '# Commands'
echo
echo '<!-- Generated from the help by make generate. Do not edit. -->'
echo
echo 'This page has the help of each command. The flags that the commands share stand once, under [options](#driftaudit-options).'
printf '\n## driftaudit\n\n```text\n%s\n```\n' "$("$program" --help)"

for command in release preview gitops managers prune trace show compare exemptions rules schema; do
  printf '\n## driftaudit %s\n\n```text\n%s\n```\n' "$command" "$("$program" "$command" --help | sed '/^Common flags:/,$d')"
done

printf '\n## driftaudit options\n\n```text\n%s\n```\n' "$("$program" options)"
