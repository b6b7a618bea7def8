"""The addresses inside a box's own network namespace. None of them means anything outside it.

The IPv4 ones are from 198.18.0.0/15, which is set aside for benchmarks and is not routed.
"""

OWN_IPV4 = "198.18.0.1"
OWN_IPV6 = "fdcb:b0c5::1"
"""The box's own, besides loopback. Its connections to the outside come from these."""
RESOLVER = "198.18.0.2"
DNS_PORT = 53
FIRST_FOR_NAMES, LAST_FOR_NAMES = "198.18.1.0", "198.19.255.254"
"""The resolver answers each name with an address of its own from this range."""
