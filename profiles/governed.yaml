version: 1
description: As dev, and the network closes after untrusted input too
extends: dev
policy:
  after_untrusted: deny
