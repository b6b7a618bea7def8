version: 1
description: Every mount read-only, the model API, no web tools; never asks
read_only: true
network:
  mode: allowlist
policy:
  tools:
    WebSearch: deny
    WebFetch: deny
