# Runs a suite in four shards. The image is yours: Debian with forkspec, and the project at /project.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: forkspec-results
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 2Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: forkspec-shards
spec:
  completionMode: Indexed
  # Keep these two, and SHARDS below, the same.
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 1
  activeDeadlineSeconds: 3600
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      containers:
        - name: forkspec
          image: registry.example.com/your-project-tests:COMMIT
          workingDir: /project
          command: [sh, -c]
          # A failed test is a result, for `merge` to judge. Only a shard without one is tried again.
          args:
            - |
              shard=$(expr "$JOB_COMPLETION_INDEX" + 1)
              folder=$RESULTS/shard-$shard
              forkspec test --shard "$shard/$SHARDS" --json "$folder/run.json"
              code=$?
              mkdir -p "$folder/.forkspec" && cp -r .forkspec/runs "$folder/.forkspec"
              [ "$code" -le 1 ]
          env:
            - { name: SHARDS, value: "4" }
            - { name: RESULTS, value: /results }
            - { name: CI, value: "true" }
          securityContext:
            privileged: true
          resources:
            requests: { cpu: "2", memory: 4Gi, ephemeral-storage: 20Gi }
          volumeMounts:
            - { name: cache, mountPath: /var/cache/forkspec }
            - { name: results, mountPath: /results }
      volumes:
        - name: cache
          emptyDir: {}
        - name: results
          persistentVolumeClaim:
            claimName: forkspec-results
