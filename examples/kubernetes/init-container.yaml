# The job starts only once its GPUs are ready. `kubectl describe pod` shows why they are not.
apiVersion: v1
kind: Pod
metadata:
  name: training
spec:
  restartPolicy: Never
  initContainers:
    - name: devcheck
      image: devcheck:0.1.0
      args: ["builtin:nvidia-runner", --wait, 2m]
      terminationMessagePolicy: FallbackToLogsOnError
      resources:
        limits:
          nvidia.com/gpu: 1  # as the job's below, which is then given the same cards
  containers:
    - name: job
      image: your-training-image
      resources:
        limits:
          nvidia.com/gpu: 1
