apiVersion: v2
name: driftaudit
description: Names what lives only on a Kubernetes cluster, on a schedule.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.26.0-0"
home: https://github.com/driftaudit/driftaudit
