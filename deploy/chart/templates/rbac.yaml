{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "driftaudit.serviceAccount" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "driftaudit.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
{{- end }}
{{- if .Values.rbac.create }}
{{- $name := include "driftaudit.wideName" . }}
{{- $rules := include "driftaudit.rules" . }}
{{- $clusterRules := include "driftaudit.listOnly" .Values.rbac.extraClusterRules }}
{{- range .Values.rbac.namespaces }}
{{- include "driftaudit.grant" (dict "root" $ "name" $name "namespace" . "rules" $rules) }}
{{- else }}
{{- $clusterRules = print $rules $clusterRules }}
{{- end }}
{{- if $clusterRules }}
{{- include "driftaudit.grant" (dict "root" . "name" $name "namespace" "" "rules" $clusterRules) }}
{{- end }}
{{- if .Values.record.enabled }}
{{- $write := `- {apiGroups: [""], resources: [configmaps], verbs: [list, create, update, delete]}` }}
{{- include "driftaudit.grant" (dict "root" . "name" (printf "%s-records" (include "driftaudit.name" .)) "namespace" .Release.Namespace "rules" $write) }}
{{- end }}
{{- end }}
