# Needs an image built from docker/Dockerfile, a ConfigMap that holds settings.toml, and two volume claims.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: onco-cds-screening
spec:
  schedule: "30 3 * * *"
  timeZone: America/New_York
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 14400
  jobTemplate:
    spec:
      backoffLimit: 3 # a new pod carries on with the same export
      activeDeadlineSeconds: 72000
      podFailurePolicy:
        rules:
          # 2 needs a person. 3 wrote its results, with gaps. Another export would help neither.
          - action: FailJob
            onExitCodes: {containerName: screen, operator: In, values: [2, 3]}
          - action: Ignore
            onPodConditions: [{type: DisruptionTarget, status: "True"}]
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            fsGroupChangePolicy: OnRootMismatch # otherwise each start opens owner-only files to the group
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: screen
              image: onco-cds
              imagePullPolicy: IfNotPresent
              args:
                - screen
                - https://ehr.example.org/fhir/R4/Group/oncology
                - --out=/results/worklist
                - --workers=2 # as many as the CPU request: the default is every core of the node
              env:
                - {name: ONCO_CDS_STATE_DIR, value: /var/lib/onco-cds/state}
              resources:
                requests: {cpu: "2", memory: 1536Mi}
                limits: {memory: 1536Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: settings, mountPath: /etc/onco-cds, readOnly: true}
                - {name: state, mountPath: /var/lib/onco-cds}
                - {name: results, mountPath: /results}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - {name: settings, configMap: {name: onco-cds-settings}}
            # The keys, and room for one uncompressed export.
            - {name: state, persistentVolumeClaim: {claimName: onco-cds-state}}
            - {name: results, persistentVolumeClaim: {claimName: onco-cds-results}}
            - {name: tmp, emptyDir: {}}
