#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/writer.h"
#include "linux/name_servers.h"
#include "tests/unit/support/test.h"

PRINTF(2, 3) static void expect_servers(const char *expected, const char *format, ...)
{
    char path[] = "/tmp/keelmq-resolv-XXXXXX";
    int file = mkstemp(path);
    struct address servers[LOOKUP_SERVERS_MAX];
    char memory[256];
    struct writer found = writer_of(memory, sizeof memory);
    va_list arguments;
    size_t count;

    require(file >= 0);
    va_start(arguments, format);
    assert_true(vdprintf(file, format, arguments) >= 0);
    va_end(arguments);
    close(file);
    count = name_servers_read(path, servers);
    unlink(path);
    for (size_t i = 0; i < count; i++)
        write_format(&found, "%s ", address_text(&servers[i]).text);
    assert_string_equal(writer_string(&found), expected);
    assert_int_equal(name_servers_read(path, servers), 0);
}

TEST(servers_are_read_in_order_up_to_the_limit)
{
    expect_servers("192.0.2.1 2001:db8::1 192.0.2.3 ",
                   "search example\nnameserver 192.0.2.1\r\nnameserver\t2001:db8::1 # a\nnameserver  192.0.2.3;b");
    expect_servers("192.0.2.1 192.0.2.2 192.0.2.3 192.0.2.4 ",
                   "nameserver 192.0.2.1\nnameserver 192.0.2.2\nnameserver 192.0.2.3\nnameserver 192.0.2.4\n"
                   "nameserver 192.0.2.5\n");
}

TEST(what_names_no_usable_server_is_passed_over)
{
    expect_servers("192.0.2.9 ", "#nameserver 192.0.2.1\nnameserver192.0.2.2\nnameserver\nnameserver dns.example\n"
                                 "nameserver fe80::1%%eth0\nnameserver 192.0.2.9\n");
    for (int width = 250; width < 260; width++)
        expect_servers("", "#%*snameserver 192.0.2.1\n", width, "");
}
