# One pod on each GPU node, whose log is that node's result:
#
#   kubectl apply -f every-node.yaml
#   kubectl logs -l app=devcheck --tail=-1 | devcheck merge - --hosts 'gpu[001-016]'
#
# With --hosts, a node whose pod never ran fails too.
apiVersion: batch/v1
kind: Job
metadata:
  name: devcheck
spec:
  completions: 16  # the number of GPU nodes, here and below
  parallelism: 16
  completionMode: Indexed
  backoffLimitPerIndex: 0  # a node that fails must not stop the others
  template:
    metadata:
      labels:
        app: devcheck
    spec:
      restartPolicy: Never
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app: devcheck
      containers:
        - name: devcheck
          image: devcheck:0.1.0
          args: ["builtin:training-8gpu", --format, json, --host-name, $(NODE)]
          env:
            - name: NODE
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          resources:
            limits:
              nvidia.com/gpu: 8
