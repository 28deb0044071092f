"""Our TCP/IP against Linux's, over a TAP device: lossy links, and the networks that hosting providers run."""

import concurrent.futures
import json
import random
import re
import socket
import struct

import pytest

from harness import BUILD, DEADLINE_S, SMP_GUESTS, Broker, Client, Folder, Process, packets
from harness.operator import Operator
from testbed.site import BRIDGE, TAP, DistantHost, Site, qemu_command

BROKER4, BROKER6 = "192.0.2.2", "2001:db8:1::2"
ROUTER, DISTANT, OUTSIDER = "192.0.2.1", "192.0.2.100", "192.0.2.200"
FOREIGN_GATEWAY = "203.0.113.1"
ROUTED4, ROUTED6 = "198.51.100.7", "2001:db8:2::7"

TCP_TIMESTAMPS_SIZE = 12
STATIC = f'[network]\nmode = "static"\naddress = "{BROKER4}/24"\ngateway = "{ROUTER}"\n'


def start_on(site, target, folder, **options):
    if not target.arch:
        return Broker.start(target, folder, arguments=["--tap", TAP], prefix=site.prefix, **options)
    command = qemu_command(target.arch, target.cpus, BUILD / f"kernel-{target.arch}", folder.pack())
    return Broker([*site.prefix, *command], folder, target=target, **options)


def dnsmasq(site, *options):
    server = Process([*site.prefix, "dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--port=0", "--no-ping",
                      "--leasefile-ro", f"--interface={BRIDGE}", *options])
    server.wait_for("DHCP, IP range")
    return server


def open_socket(broker, host, address):
    link = broker.adopt(host.socket(socket.AF_INET6 if ":" in address else socket.AF_INET))
    link.settimeout(DEADLINE_S)
    return link


def connect(broker, host, address, identity="service"):
    link = open_socket(broker, host, address)
    link.connect((address, broker.folder.ports["tls"]))
    link = broker.adopt(broker.folder.tls_context(identity).wrap_socket(link, server_hostname="localhost"))
    return Client(link, version=4).connect()


def check_flow(broker, host, address, count=10):
    """Messages go to the broker and come back, whole and in order. Returns the subscriber."""
    dice = random.Random(count)
    payloads = [dice.randbytes(dice.randrange(1, 20000)) for _ in range(count)]
    topic = f"flow/{random.getrandbits(64)}"
    subscriber = connect(broker, host, address).subscribe(topic, qos=1)
    publisher = connect(broker, host, address)
    stream = b"".join(packets.publish(4, topic, payload, 1, id=index + 1) for index, payload in enumerate(payloads))
    with concurrent.futures.ThreadPoolExecutor() as pool:
        sending = pool.submit(publisher.send, stream)
        for payload in payloads:
            assert subscriber.message().payload == payload
        sending.result()
    assert [publisher.expect(packets.Type.PUBACK).id for _ in payloads] == list(range(1, count + 1))
    return subscriber


def segment_sizes(client):
    """The data in a full segment, to the broker and from it, as Linux has seen it: from struct tcp_info."""
    return struct.unpack_from("II", client.link.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 24), 16)


def ping(host, address, size=56):
    answer = host.run("ping", "-n", "-c", "1", "-w", str(DEADLINE_S // 2), "-s", str(size), "-p", "c0ffee", address)
    assert f"{size + 8} bytes from {address}" in answer and "wrong data" not in answer


@pytest.fixture(scope="module")
def long_link(target, tmp_path_factory):
    """A host 15 ms away, on a link that can lose frames."""
    folder = Folder(tmp_path_factory.mktemp("lossy") / "broker",
                    STATIC + f'[plain]\nenabled = true\nauth = "anonymous"\nallow_from = ["{ROUTER}/32"]\n')
    with Site(f"{ROUTER}/24", f"{OUTSIDER}/24") as site, DistantHost(site, f"{DISTANT}/24") as distant, \
            start_on(site, target, folder) as broker:
        yield site, distant, broker


@pytest.mark.parametrize("loss_percent", [0, 0.1, 0.5, 2])
def test_a_flow_arrives_whole(long_link, loss_percent):
    _, distant, broker = long_link
    distant.set_loss(loss_percent / 100, seed=1)
    try:
        check_flow(broker, distant, BROKER4, count=100)
    finally:
        lost = distant.set_loss(0)
    assert (lost > 0) == (loss_percent > 0)


def test_ping(long_link):
    _, distant, _ = long_link
    ping(distant, BROKER4)
    ping(distant, BROKER4, size=1472)


def test_an_outsider_gets_no_answer_from_the_plain_port(long_link):
    site, _, broker = long_link
    plain = (BROKER4, broker.folder.ports["plain"])
    outsider = open_socket(broker, site, BROKER4)
    outsider.bind((OUTSIDER, 0))
    outsider.setblocking(False)
    outsider.connect_ex(plain)

    # The same address is answered on another port, and another address on the same port.
    for source, port in (OUTSIDER, broker.folder.ports["tls"]), (ROUTER, plain[1]):
        link = open_socket(broker, site, BROKER4)
        link.bind((source, 0))
        link.connect((BROKER4, port))
    Client(link).connect().ping()
    assert f"{OUTSIDER}:{outsider.getsockname()[1]} " in site.run("ss", "-Hnt", "state", "syn-sent")


def test_a_closed_port_refuses(long_link):
    site, _, broker = long_link
    with pytest.raises(ConnectionRefusedError):
        open_socket(broker, site, BROKER4).connect((BROKER4, broker.folder.ports["ws"]))


@pytest.fixture(scope="module")
def provider(target, tmp_path_factory):
    """A /32 with its gateway elsewhere, an MTU of 1460, and fe80::1 with no router advertisements."""
    folder = Folder(tmp_path_factory.mktemp("static") / "broker", f"""
        [network]
        mode = "static"
        address = "{BROKER4}/32"
        gateway = "{FOREIGN_GATEWAY}"
        mtu = 1460
        ipv6 = true
        address6 = "{BROKER6}/64"
        gateway6 = "fe80::1"
    """)
    with Site(f"{FOREIGN_GATEWAY}/32", "fe80::1/64") as site, site.routed_host(ROUTED4, ROUTED6) as host:
        site.ip(f"route add {BROKER4} dev {BRIDGE}", f"route add {BROKER6} dev {BRIDGE}")
        with start_on(site, target, folder) as broker:
            broker.wait_for(f"net: address {BROKER6}/64 \\(static\\), gateway fe80::1")
            yield site, host, broker


@pytest.fixture(params=[(BROKER4, ROUTED4, 40), (BROKER6, ROUTED6, 60)], ids=["ipv4", "ipv6"])
def family(request):
    """The broker's address, the client's, and the size of the IP and TCP headers."""
    return request.param


def test_it_serves_through_the_gateway_within_the_mtu(provider, family):
    _, host, broker = provider
    address, _, headers = family
    ping(host, address)
    assert segment_sizes(check_flow(broker, host, address)) == (1460 - headers - TCP_TIMESTAMPS_SIZE,) * 2


def test_a_narrower_path_is_discovered(provider, family):
    site, host, broker = provider
    address, client, headers = family
    site.ip(f"route replace {client} dev inner mtu lock 1300")
    try:
        assert segment_sizes(check_flow(broker, host, address))[1] == 1300 - headers - TCP_TIMESTAMPS_SIZE
    finally:
        site.ip(f"route replace {client} dev inner")


def test_a_path_that_silently_drops_large_packets_still_works(provider):
    _, host, broker = provider
    # A veth device drops what exceeds its MTU, and the router's end knows nothing of it.
    host.ip("link set outer mtu 1300", f"route add {BROKER4} via 169.254.0.1 dev outer onlink advmss 1460")
    try:
        check_flow(broker, host, BROKER4)
    finally:
        host.ip("link set outer mtu 1500", f"route delete {BROKER4}")


@pytest.mark.targets(*SMP_GUESTS)
def test_every_core_serves_the_flows_that_are_handed_to_it(target, folder):
    """Core 0 alone gets the lease, the advertisement, the neighbours' answers and "packet too big"."""
    folder.configure('[network]\nmode = "dhcp"\nipv6 = true\n')
    options = [f"--dhcp-range={BROKER4},{BROKER4}", "--enable-ra", "--dhcp-range=2001:db8:1::,ra-only"]
    with Site(f"{ROUTER}/24", "2001:db8:1::1/64", "fe80::1/64") as site, site.routed_host(ROUTED4, ROUTED6) as host, \
            DistantHost(site, f"{DISTANT}/24") as distant, dnsmasq(site, *options), \
            start_on(site, target, folder) as broker:
        address6 = broker.wait_for(r"net: address (2001:db8:1:\S+)/64 \(slaac\)")[1]
        broker.wait_for(re.escape(f"net: address {BROKER4}/24 (dhcp)"))
        site.ip(*(f"route replace {client} dev inner mtu lock 1300" for client in (ROUTED4, ROUTED6)))
        distant.set_loss(0.02, seed=1)

        # With 24 connections, a given core gets none once in 1,000 runs.
        routes = [(host, BROKER4), (host, address6), (distant, BROKER4)] * 4
        with concurrent.futures.ThreadPoolExecutor(len(routes)) as pool:
            subscribers = list(pool.map(lambda route: check_flow(broker, *route), routes))
        assert distant.set_loss(0) > 0
        for subscriber, (origin, address) in zip(subscribers, routes):
            if origin is host:
                assert segment_sizes(subscriber)[1] <= 1300 - (40 if address == BROKER4 else 60) - TCP_TIMESTAMPS_SIZE


def test_dhcp_with_classless_routes_and_slaac(target, folder):
    folder.configure('[network]\nmode = "dhcp"\nipv6 = true\n')
    options = [f"--dhcp-range={BROKER4},{BROKER4},255.255.255.0", "--dhcp-option=option:netmask,255.255.255.255",
               f"--dhcp-option=121,{FOREIGN_GATEWAY}/32,0.0.0.0,0.0.0.0/0,{FOREIGN_GATEWAY}",
               "--dhcp-option=option:mtu,1460", "--dhcp-option=option:T1,3",
               "--enable-ra", "--dhcp-range=2001:db8:1::,ra-only"]
    with Site(f"{ROUTER}/24", f"{FOREIGN_GATEWAY}/32", "2001:db8:1::1/64", "fe80::1/64") as site, \
            site.routed_host(ROUTED4, ROUTED6) as host, dnsmasq(site, *options) as server, \
            start_on(site, target, folder) as broker:
        broker.wait_for(re.escape(f"net: address {BROKER4}/32 (dhcp), gateway {FOREIGN_GATEWAY}, mtu 1460"))
        server.wait_for("DHCPACK")
        server.skip_output()
        subscriber = check_flow(broker, host, BROKER4)
        assert segment_sizes(subscriber) == (1460 - 40 - TCP_TIMESTAMPS_SIZE,) * 2

        address6 = broker.wait_for(r"net: address (2001:db8:1:\S+)/64 \(slaac\), gateway fe80::")[1]
        ping(site, address6)
        check_flow(broker, host, address6)

        server.wait_for("DHCPACK")  # a renewal, which connections outlive
        subscriber.ping()


def test_the_static_address_serves_until_dhcp_does(target, folder):
    leased = "192.0.2.50"
    folder.configure(STATIC.replace("static", "auto") + "dhcp_timeout_s = 1\n")
    with Site(f"{ROUTER}/24") as site, start_on(site, target, folder) as broker:
        broker.wait_for(re.escape(f"net: address {BROKER4}/24 (static), gateway {ROUTER}"))
        ping(site, BROKER4)
        with dnsmasq(site, f"--dhcp-range={leased},{leased}"):
            broker.wait_for(re.escape(f"net: address {leased}/24 (dhcp), gateway {ROUTER}"))
        check_flow(broker, site, leased)


@pytest.mark.targets(*SMP_GUESTS)
@pytest.mark.parametrize("queues, rss", [(4, True), (2, True), (4, False)])
def test_several_queues_and_large_frames(target, folder, queues, rss):
    folder.configure(STATIC + f'address6 = "{BROKER6}/64"\n')
    command = qemu_command(target.arch, target.cpus, BUILD / f"kernel-{target.arch}", folder.pack(), queues,
                           ",rss=on" if rss else "")
    with Site(f"{ROUTER}/24", "2001:db8:1::1/64", queues=queues) as site, \
            Broker([*site.prefix, *command], folder, target=target) as broker:
        broker.wait_for("checksum offload on, segmentation, coalescing")
        broker.wait_for(f"virtio-net: {queues} queue pairs, {'with' if rss else 'without'} RSS")
        for address in BROKER4, BROKER6, BROKER4, BROKER6:
            check_flow(broker, site, address, count=30)
        ping(site, BROKER4)
        if rss and queues == target.cpus:
            broker.connect = lambda identity: connect(broker, site, BROKER4, identity)
            assert Operator(broker).run("status")["frames_relayed_total"] == 0
        counts = json.loads(site.run("ip", "-json", "-stats", "link", "show", TAP))[0]["stats64"]
        assert all(counts[way]["bytes"] / counts[way]["packets"] > 1514 for way in ("rx", "tx"))
