#!/usr/bin/env bash
# Runs a command in a network namespace that has only loopback. Argo CD's controller listens on every interface.
set -euo pipefail
exec unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' loopback "$@"
