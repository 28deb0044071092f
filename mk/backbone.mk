# The backbone, beside Debian's nats-server.

PACKAGES_nats := nats-server

test-system: build/packages/nats
