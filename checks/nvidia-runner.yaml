# A CI runner with healthy NVIDIA GPUs that run a CUDA kernel.
name: nvidia-runner
backends: [cuda]
checks:
  gpus:
    min_driver: 525          # the oldest that runs CUDA 12
    healthy: true
system:
  min_free_disk: {.: 10GB}
  severity: warn
