# Joins the shards' records, once their Job has ended. This Job's outcome is the run's.
apiVersion: batch/v1
kind: Job
metadata:
  name: forkspec-merge
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      containers:
        - name: forkspec
          image: registry.example.com/your-project-tests:COMMIT
          command: [sh, -c]
          args:
            - |
              cd "$RESULTS" &&
                forkspec merge shard-*/run.json --project . --json run.json --junit junit.xml
          env:
            - { name: RESULTS, value: /results }
          volumeMounts:
            - { name: results, mountPath: /results }
      volumes:
        - name: results
          persistentVolumeClaim:
            claimName: forkspec-results
