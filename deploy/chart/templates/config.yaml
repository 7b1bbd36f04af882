{{- with .Values.config }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "driftaudit.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "driftaudit.labels" $ | nindent 4 }}
data:
  config.yaml: |
    {{- toYaml . | nindent 4 }}
{{- end }}
