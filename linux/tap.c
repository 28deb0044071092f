#include "linux/tap.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <linux/if_tun.h>

#include "linux/system.h"

int tap_open(const char *name)
{
    struct ifreq request = {.ifr_flags = IFF_TAP | IFF_NO_PI};
    int error;
    int fd;

    if (if_nametoindex(name) == 0)
        return -1;
    bytes_copy(request.ifr_name, bytes_first(bytes_from_string(name), sizeof request.ifr_name - 1));

    fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || ioctl(fd, TUNSETIFF, &request) == 0)
        return fd;
    error = errno;
    close(fd);
    errno = error;
    return -1;
}

static bool receive(struct nic *nic, struct nic_received *frame)
{
    struct tap *tap = CONTAINER_OF(nic, struct tap, nic);
    ssize_t size = tap->receives ? read(tap->fd, tap->frame, sizeof tap->frame) : 0;

    if (size <= 0)
        return false;
    *frame = (struct nic_received){.data = tap->frame, .size = (size_t)size};
    return true;
}

static struct iovec piece(struct bytes bytes)
{
    return (struct iovec){(void *)bytes.data, bytes.size};
}

/* A frame that a device which is down refuses is lost, as it would be on a wire. */
static bool transmit(struct nic *nic, const struct nic_outgoing *frame)
{
    struct iovec pieces[] = {piece(frame->headers), piece(frame->payload[0]), piece(frame->payload[1])};

    return writev(CONTAINER_OF(nic, struct tap, nic)->fd, pieces, ARRAY_SIZE(pieces)) >= 0 || errno != EAGAIN;
}

static void flush(struct nic *nic)
{
    (void)nic;
}

void tap_init(struct tap *tap, int fd, bool receives, const uint8_t mac[MAC_SIZE])
{
    tap->nic = (struct nic){.mtu = TAP_MTU, .receive = receive, .transmit = transmit, .flush = flush};
    memcpy(tap->nic.mac, mac, MAC_SIZE);
    tap->fd = fd;
    tap->receives = receives;
}

void tap_sleep(struct tap *tap, int wake_fd, struct instant now, struct instant deadline)
{
    struct pollfd watched[] = {{.fd = wake_fd, .events = POLLIN}, {.fd = tap->fd, .events = POLLIN}};
    eventfd_t wakes;

    poll(watched, tap->receives ? 2 : 1, system_timeout_ms(now, deadline));
    if (watched[0].revents)
        eventfd_read(wake_fd, &wakes);
    if (watched[1].revents & POLLERR) /* the device was deleted */
        tap->receives = false;
}
