version: 1
extends: default
mounts:
  - path: ~/docs
    mode: ro
paths:
  - path: customers.csv
    label: secret
network:
  allow:
    - '*.example.org:8443'
limits:
  timeout: 1h
env:
  MODE: test
