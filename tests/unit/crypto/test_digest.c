#include "base/writer.h"
#include "crypto/digest.h"
#include "tests/unit/support/test.h"

static void assert_starts_with(const uint8_t *digest, size_t size, const char *expected)
{
    char room[2 * SHA512_SIZE + 1];
    struct writer text = writer_of(room, sizeof room);

    write_hex(&text, BYTES(digest, size));
    assert_bytes_equal(bytes_first(writer_bytes(&text), strlen(expected)), bytes_from_string(expected));
}

TEST(digests_match_the_examples_of_fips_180)
{
    uint8_t digest[SHA512_SIZE];

    assert_true(digest_sha1(BYTES_OF("abc"), digest));
    assert_starts_with(digest, SHA1_SIZE, "a9993e364706816aba3e25717850c26c9cd0d89d");
    assert_true(digest_sha256(BYTES_OF("abc"), digest));
    assert_starts_with(digest, SHA256_SIZE, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    assert_true(digest_sha512(BYTES_OF("abc"), digest));
    assert_starts_with(digest, SHA512_SIZE, "ddaf35a193617abacc417349ae20413112e6fa4e89a97ea20a9eeee64b55d39a");
    assert_true(digest_sha256(NO_BYTES, digest));
    assert_starts_with(digest, SHA256_SIZE, "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
}
