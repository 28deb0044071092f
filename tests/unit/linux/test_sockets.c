#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "linux/listen.h"
#include "linux/sockets.h"
#include "tests/unit/support/test.h"

static bool copies_next_listener;
static int copy;

/* In place of the C library's. A child holds such a copy from its start until its exec. */
int listen(int fd, int n)
{
    if (copies_next_listener)
        copy = dup(fd);
    copies_next_listener = false;
    return (int)syscall(SYS_listen, fd, n);
}

TEST(a_probe_finds_a_port_in_use_and_leaves_a_free_one_free_while_a_child_starts)
{
    struct endpoint local = {address_from_ipv4(INADDR_LOOPBACK), 0};
    int listener = listen_open(&local, true);
    struct sockaddr_in address = {0};

    assert_int_equal(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}), 0);
    local.port = ntohs(address.sin_port);
    assert_int_equal(sockets_probe(&local), EADDRINUSE);
    close(listener);

    copies_next_listener = true;
    assert_int_equal(sockets_probe(&local), 0);
    assert_false(copies_next_listener);
    listener = listen_open(&local, true);
    assert_true(listener >= 0);
    close(listener);
    close(copy);
}
