version: 1
description: The model API, GitHub, and your pip, uv and npm registries
network:
  allow: [github, pypi, npm]
