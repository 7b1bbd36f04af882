# Generated from ../chart by make generate. Do not edit.
---
# Source: driftaudit/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "driftaudit"
  namespace: "driftaudit"
  labels:
    app.kubernetes.io/name: driftaudit
    app.kubernetes.io/instance: "driftaudit"
    app.kubernetes.io/version: "0.1.0"
automountServiceAccountToken: false
---
# Source: driftaudit/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "driftaudit:driftaudit"
  labels:
    app.kubernetes.io/name: driftaudit
    app.kubernetes.io/instance: "driftaudit"
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: ["*"], resources: ["*"], verbs: [list]}
---
# Source: driftaudit/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "driftaudit:driftaudit"
  labels:
    app.kubernetes.io/name: driftaudit
    app.kubernetes.io/instance: "driftaudit"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "driftaudit:driftaudit"}
subjects:
  - {kind: ServiceAccount, name: "driftaudit", namespace: "driftaudit"}
---
# Source: driftaudit/templates/audits.yaml
apiVersion: batch/v1
kind: CronJob
metadata:
  name: driftaudit
  namespace: "driftaudit"
  labels:
    app.kubernetes.io/name: driftaudit
    app.kubernetes.io/instance: "driftaudit"
    app.kubernetes.io/version: "0.1.0"
spec:
  schedule: "17 3 * * *"
  suspend: false
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  successfulJobsHistoryLimit: 3
  failedJobsHistoryLimit: 3
  jobTemplate:
    metadata:
      labels:
        app.kubernetes.io/name: driftaudit
        app.kubernetes.io/instance: "driftaudit"
        app.kubernetes.io/version: "0.1.0"
    spec:
      activeDeadlineSeconds: 1320
      backoffLimit: 1
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes: {containerName: driftaudit, operator: In, values: [3]}
          - action: Ignore
            onPodConditions: [{type: DisruptionTarget, status: "True"}]
      template:
        metadata:
          labels:
            app.kubernetes.io/instance: driftaudit
            app.kubernetes.io/name: driftaudit
            app.kubernetes.io/version: 0.1.0
        spec:
          restartPolicy: Never
          serviceAccountName: "driftaudit"
          automountServiceAccountToken: true
          # A Service called driftaudit-… would otherwise set DRIFTAUDIT_ variables.
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: driftaudit
              image: "ghcr.io/driftaudit/driftaudit:0.1.0"
              imagePullPolicy: IfNotPresent
              command: [/driftaudit]
              args:
                - --all-namespaces
                - --output=hosting
                - --kinds=all
                - --timeout=600s
              env:
                # Below the limit, so that Go collects before the kernel kills.
                - {name: GOMEMLIMIT, value: 435MiB}
                - {name: HELM_DRIVER, value: secret}
              resources:
                limits:
                  memory: 512Mi
                requests:
                  cpu: 100m
                  memory: 128Mi
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
