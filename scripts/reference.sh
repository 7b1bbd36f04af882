#!/usr/bin/env bash
# Writes the command reference from the program's own help. Usage: scripts/reference.sh PROGRAM
set -euo pipefail
program=$1
unset COLUMNS

# The flags that every audit shares are listed once, under the first command.
shared=$("$program" --help | grep -E '^ +(-., )?--' | tr -s ' ')

echo '# Commands'
echo
echo '<!-- Generated from the help by make generate. Do not edit. -->'
echo
printf '## driftaudit\n\n```text\n%s\n```\n' "$("$program" --help)"
for command in preview managers gitops prune trace show compare exemptions rules schema; do
  printf '\n## driftaudit %s\n\n```text\n' "$command"
  "$program" "$command" --help | while IFS= read -r line; do
    grep -qxF -- "$(tr -s ' ' <<<"$line")" <<<"$shared" || echo "$line"
  done | grep -v -- '--help ' | awk -v RS= '!/^[^\n]*:$/ {print (NR > 1 ? "\n" : "") $0}'
  printf '```\n'
done
printf '\nEach command lists here only the flags that are its own; its `--help` has them all.\n'
