#include "admin/signature.h"
#include "tests/unit/support/test.h"

static const struct secret_key secret = {{7}};
static struct public_key public;
static struct command_lock lock;
static uint8_t room[COMMAND_SIGNATURE_MAX];

static struct bytes sign(uint64_t sequence, uint64_t uptime_s)
{
    struct writer out = writer_of(room, sizeof room);

    require(signature_public_key(&secret, &public));
    lock = (struct command_lock){BYTES(public.bytes, sizeof public.bytes), {{1}, 10, 1000}, 60};
    require(command_sign(&out, &secret, &(struct command_stamp){{1}, sequence, uptime_s}, BYTES_OF("apply"),
                         BYTES_OF("blob")));
    return writer_bytes(&out);
}

static enum command_verdict check(struct bytes signature)
{
    return command_check(&lock, signature, BYTES_OF("apply"), BYTES_OF("blob"));
}

TEST(it_holds_once_and_within_its_window)
{
    struct bytes signature = sign(15, 940);

    assert_int_equal(check(signature), COMMAND_SIGNED);
    assert_int_equal(check(signature), COMMAND_REPLAYED);
    assert_int_equal(check(sign(10, 1000)), COMMAND_REPLAYED);
    assert_int_equal(check(sign(11, 939)), COMMAND_OUT_OF_TIME);
    assert_int_equal(check(sign(11, 1001)), COMMAND_OUT_OF_TIME);
    assert_int_equal(check(sign(UINT64_MAX, UINT64_MAX)), COMMAND_TOO_FAR_AHEAD);
    assert_int_equal(lock.now.sequence, 10);
}

TEST(it_covers_the_command_the_attachment_the_boot_and_its_own_stamp)
{
    struct bytes signature = sign(11, 1000);

    assert_int_equal(command_check(&lock, signature, BYTES_OF("reboot"), BYTES_OF("blob")), COMMAND_FORGED);
    assert_int_equal(command_check(&lock, signature, BYTES_OF("apply"), BYTES_OF("blub")), COMMAND_FORGED);
    for (size_t i = 0; i < signature.size; i++) {
        room[i] ^= 1;
        assert_in_range(check(signature), COMMAND_MALFORMED, COMMAND_FORGED);
        room[i] ^= 1;
    }
    lock.now.boot[15] = 1;
    assert_int_equal(check(signature), COMMAND_OF_ANOTHER_BOOT);
}
