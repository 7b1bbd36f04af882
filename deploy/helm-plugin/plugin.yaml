# This form, with no apiVersion, loads in both Helm 3 and Helm 4.
name: driftaudit
version: 0.1.0
usage: Name what lives only on the cluster
description: Compare a release with the live objects, and name what was added or changed by hand.
platformCommand:
  - command: $HELM_PLUGIN_DIR/driftaudit
