#include "net/steering.h"
#include "tests/unit/support/test.h"

/* From Microsoft's "Verifying the RSS Hash Calculation". */
TEST(the_hash_is_the_one_that_devices_take)
{
    struct bytes key = BYTES_OF("\x6d\x5a\x56\xda\x25\x5b\x0e\xc2\x41\x67\x25\x3d\x43\xa3\x8f\xb0\xd0\xca\x2b\xcb"
                                "\xae\x7b\x30\xb4\x77\xcb\x2d\xa3\x80\x30\xf2\x0c\x6a\x42\xb7\x3b\xbe\xac\x01\xfa");
    struct bytes ipv4 = BYTES_OF("\x42\x09\x95\xbb\xa1\x8e\x64\x50\x0a\xea\x06\xe6");
    struct bytes ipv6 = BYTES_OF("\x3f\xfe\x25\x01\x02\x00\x1f\xff\0\0\0\0\0\0\0\x07"
                                 "\x3f\xfe\x25\x01\x02\x00\x00\x03\0\0\0\0\0\0\0\x01\x0a\xea\x06\xe6");

    assert_int_equal(steering_toeplitz(key.data, ipv4), 0x51ccc178);
    assert_int_equal(steering_toeplitz(key.data, ipv6), 0x40207d3d);
}
