# Passes on any healthy machine, GPU or not: the host and every device found run a kernel.
name: smoke
checks:
  host:
    select: {backend: host}
  devices:
    select: {type: any}
    min_devices: 0
