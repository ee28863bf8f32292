# The Gateway and the route suit any controller of the Gateway API. The EnvoyProxy is Envoy Gateway's: with another
# controller, drop it and `infrastructure`, and keep queries out of the access log in that controller's way.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: api
spec:
  gatewayClassName: envoy
  infrastructure:
    parametersRef: {group: gateway.envoyproxy.io, kind: EnvoyProxy, name: api}
  listeners:
    - name: https
      protocol: HTTPS
      port: 443
      hostname: videos.example.com
      tls:
        certificateRefs: [{name: backlot-tls}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: api
spec:
  parentRefs: [{name: api}]
  rules:
    - matches: # Not /metrics, which needs no key.
        - path: {type: PathPrefix, value: /v1}
        - path: {type: PathPrefix, value: /v2}
        - path: {type: PathPrefix, value: /admin}
        - path: {type: Exact, value: /ws} # No session need be sticky: a client that is cut off resumes on any replica.
        - path: {type: PathPrefix, value: /studio}
        - path: {type: Exact, value: /status}
        - path: {type: Exact, value: /health} # SGLang's benchmark waits for it.
        - path: {type: Exact, value: /healthz}
        - path: {type: Exact, value: /readyz}
        - path: {type: Exact, value: /openapi.json}
      # No limit: event streams, blocking requests and live sessions stay open for many minutes.
      timeouts: {request: 0s}
      backendRefs: [{name: api, port: 8000}]
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyProxy
metadata:
  name: api
spec:
  provider:
    type: Kubernetes
    kubernetes:
      envoyDeployment: {replicas: 2}
      envoyPDB: {minAvailable: 1}
  telemetry:
    accessLog:
      settings:
        - sinks: [{type: File, file: {path: /dev/stdout}}]
          format:
            type: JSON
            json:
              time: "%START_TIME%"
              client: "%DOWNSTREAM_REMOTE_ADDRESS%"
              method: "%REQ(:METHOD)%"
              # A link has its token in the query, and a browser's live session its key.
              path: "%REQ_WITHOUT_QUERY(:PATH)%"
              status: "%RESPONSE_CODE%"
              flags: "%RESPONSE_FLAGS%"
              milliseconds: "%DURATION%"
              request_id: "%RESP(X-REQUEST-ID)%"
