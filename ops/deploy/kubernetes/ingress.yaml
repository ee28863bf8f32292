# The annotations are ingress-nginx's, which passes WebSocket upgrades by itself. Any other controller needs the same.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: api
  annotations:
    # Event streams and blocking requests stay open for many minutes.
    nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "3600"
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-body-size: 320m
spec:
  ingressClassName: nginx
  tls:
    - {hosts: [videos.example.com], secretName: backlot-tls}
  rules:
    - host: videos.example.com
      http:
        paths: # Not /metrics, which needs no key.
          - {path: /v1, pathType: Prefix, backend: &api {service: {name: api, port: {name: http}}}}
          - {path: /v2, pathType: Prefix, backend: *api}
          - {path: /admin, pathType: Prefix, backend: *api}
          - {path: /studio, pathType: Exact, backend: *api}
          - {path: /status, pathType: Exact, backend: *api}
          - {path: /healthz, pathType: Exact, backend: *api}
          - {path: /readyz, pathType: Exact, backend: *api}
          - {path: /openapi.json, pathType: ImplementationSpecific, backend: *api}
---
# Live sessions. None needs to be sticky: a client that is cut off resumes on any replica.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: live
  annotations:
    nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "3600"
    # A browser sends its key in the query.
    nginx.ingress.kubernetes.io/enable-access-log: "false"
spec:
  ingressClassName: nginx
  tls:
    - {hosts: [videos.example.com], secretName: backlot-tls}
  rules:
    - host: videos.example.com
      http:
        paths:
          - {path: /ws, pathType: Exact, backend: {service: {name: api, port: {name: http}}}}
