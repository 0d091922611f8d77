# A CI runner with Intel GPUs that run a kernel through Level Zero and OpenCL.
name: intel-runner
backends: [level_zero, opencl]
checks:
  level-zero:
    select: {backend: level_zero, vendor: intel}
  opencl:
    select: {backend: opencl, vendor: intel}
system:
  min_free_disk: {.: 10GB}
  severity: warn
