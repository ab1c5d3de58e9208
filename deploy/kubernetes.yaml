# nccr in front of a model server, in one pod. Needs Kubernetes 1.30 or later, your own build of the
# image, a volume claim named nccr-models and a Secret named nccr-tokens. docs/guide/deploy.md says
# what they hold.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: nccr
  labels:
    app.kubernetes.io/name: nccr
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: nccr
  template:
    metadata:
      labels:
        app.kubernetes.io/name: nccr
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8002"
        prometheus.io/path: /metrics
    spec:
      # The Service below would otherwise add NCCR_PORT and others to the variables nccr reads.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # 5 s of preStop, 20 s of NCCR_GRACE, and the rest for the model server.
      terminationGracePeriodSeconds: 40
      nodeSelector:
        # The model server's image is for x86-64 only.
        kubernetes.io/arch: amd64
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: nccr
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault

      initContainers:
        # An init container that always restarts runs as long as the pod. It starts before nccr,
        # and gets SIGTERM only when nccr has drained and gone. It has no probes, since the kubelet
        # cannot reach loopback; nccr's readiness follows it.
        - name: model-server
          restartPolicy: Always
          image: openvino/model_server:2025.4.1
          args:
            - --model_name=model
            - --model_path=/models/model
            - --port=9000
            # Only nccr can reach it. Without --rest_port there is no HTTP server.
            - --grpc_bind_address=127.0.0.1
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            runAsUser: 5000
            runAsGroup: 5000
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: models, subPath: models, mountPath: /models, readOnly: true}

      containers:
        - name: nccr
          # This name cannot be pulled, so a missed edit never runs a stranger's image.
          image: registry.invalid/nccr:cpu
          env:
            - {name: NCCR_BUNDLES, value: model=/bundles/model.nccr}
            - {name: NCCR_UPSTREAM, value: "127.0.0.1:9000"}
            - {name: NCCR_MODE, value: shadow}
            - {name: NCCR_TOKEN_FILE, value: /secrets/tokens}
            # For the kubelet and Prometheus. The NetworkPolicy keeps other pods out.
            - {name: NCCR_METRICS_HOST, value: "0.0.0.0"}
            - {name: NCCR_GRACE, value: "20"}
            - {name: NCCR_QUARANTINE, value: /quarantine/rows}
            - {name: NCCR_QUARANTINE_MIB, value: "256"}
            # This admits 111 ImageNet rows. A burst can take 45 times as much memory.
            - {name: NCCR_MAX_MESSAGE_MIB, value: "64"}
          ports:
            - {name: grpc, containerPort: 8001}
            - {name: metrics, containerPort: 8002}
          # No probe needs the token. With TLS, which gRPC probes lack, use /livez and /healthz on 8002.
          startupProbe:
            grpc: {port: 8001}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          # In a flood gRPC drops calls at random, health checks too, and a restart would not help.
          livenessProbe:
            httpGet: {port: 8002, path: /livez}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            grpc: {port: 8001, service: inference.GRPCInferenceService}
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            # New connections keep arriving until every node has learnt that the pod is leaving.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: "1", memory: 3Gi, ephemeral-storage: 512Mi}
            limits: {cpu: "2", memory: 3Gi, ephemeral-storage: 1Gi}
          securityContext:
            runAsUser: 10001
            runAsGroup: 10001
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            # A folder, so that a new bundle is seen. The model server does not get this one.
            - {name: models, subPath: bundles, mountPath: /bundles, readOnly: true}
            - {name: quarantine, mountPath: /quarantine}
            # Without subPath, so that a changed Secret is seen.
            - {name: tokens, mountPath: /secrets, readOnly: true}

      volumes:
        # Not a Secret, which holds 1 MiB at most: a bundle contains its model.
        - name: models
          persistentVolumeClaim:
            claimName: nccr-models
            readOnly: true
        # This file ships no token, which everyone would know. No pod starts until you make one.
        - name: tokens
          secret:
            secretName: nccr-tokens
        # A pod that passes this limit is evicted, so keep it well above NCCR_QUARANTINE_MIB times
        # the number of models.
        - name: quarantine
          emptyDir:
            sizeLimit: 512Mi
---
apiVersion: v1
kind: Service
metadata:
  name: nccr
  labels:
    app.kubernetes.io/name: nccr
spec:
  selector:
    app.kubernetes.io/name: nccr
  ports:
    - {name: grpc, port: 8001, targetPort: grpc, appProtocol: grpc}
---
# The kubelet's probes come from the pod's own node, which a policy never shuts out.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nccr
  labels:
    app.kubernetes.io/name: nccr
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: nccr
  policyTypes: [Ingress]
  ingress:
    # Clients, in this namespace.
    - from:
        - podSelector:
            matchLabels:
              nccr-client: "true"
      ports:
        - {protocol: TCP, port: 8001}
    # Prometheus alone, since the counters give verdicts away.
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
          podSelector:
            matchLabels:
              app.kubernetes.io/name: prometheus
      ports:
        - {protocol: TCP, port: 8002}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nccr
  labels:
    app.kubernetes.io/name: nccr
spec:
  maxUnavailable: 1
  # Pods that never became ready must not hold up the draining of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: nccr
