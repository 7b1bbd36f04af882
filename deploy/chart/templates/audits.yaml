{{- $several := and (not .Values.namespace) .Values.rbac.namespaces }}
{{- range $namespace := $several | default (list .Values.namespace) }}
{{- $name := include "driftaudit.name" $ }}
{{- if $several }}
{{- /* A CronJob's name has at most 52 characters, and the hash keeps long namespaces apart. */}}
{{- $name = printf "%s-%s" $name $namespace }}
{{- if gt (len $name) 52 }}{{ $name = printf "%s-%s" (trunc 45 $name | trimSuffix "-") (sha256sum $namespace | trunc 6) }}{{ end }}
{{- end }}
{{- if $.Values.cronJob.enabled }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "driftaudit.labels" $ | nindent 4 }}
spec:
  schedule: {{ $.Values.schedule | quote }}
  {{- with $.Values.timeZone }}
  timeZone: {{ quote . }}
  {{- end }}
  suspend: {{ $.Values.cronJob.suspend }}
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  successfulJobsHistoryLimit: 3
  failedJobsHistoryLimit: 3
  jobTemplate:
    metadata:
      labels:
        {{- include "driftaudit.labels" $ | nindent 8 }}
    spec:
      {{- include "driftaudit.job" (dict "root" $ "namespace" $namespace) | nindent 6 }}
{{- end }}
{{- if $.Values.job.enabled }}
---
apiVersion: batch/v1
kind: Job
metadata:
  # A Job cannot be changed, so each revision has its own.
  name: {{ $name }}-{{ $.Release.Revision }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "driftaudit.labels" $ | nindent 4 }}
spec:
  ttlSecondsAfterFinished: 604800
  {{- include "driftaudit.job" (dict "root" $ "namespace" $namespace "atInstall" true) | nindent 2 }}
{{- end }}
{{- end }}
