"""Small networks on which the broker's own TCP/IP meets Linux's. The goodput benchmark uses them too.

    namespace   a network namespace, and commands and sockets inside it
    link        a link that delays and drops frames
    site        a bridge with a TAP device for the broker, and the hosts around it
    cluster     several sites and NATS servers, on one hub
    traffic     numbered messages between all of a cluster's nodes

All of it lives in namespaces of its own, so no packet leaves, and nothing is left behind.
"""
