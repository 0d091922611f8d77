# At least one GPU, of any make, runs a kernel.
name: gpu
checks:
  gpus:
    min_devices: 1
