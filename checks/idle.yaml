# Every GPU is free of other work, and answers. With `--wait 5m`, it waits for the last job to drain.
name: idle
checks:
  gpus:
    max_used_memory: 5%
