version: 1
description: The model API and nothing else
