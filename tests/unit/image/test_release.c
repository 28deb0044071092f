/* tests/system/test_release.py checks what minisign itself signs. Here every byte is changed in turn. */
#include "base/base64.h"
#include "crypto/digest.h"
#include "crypto/signature.h"
#include "image/release.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

#define KEY_ID    0x0123456789abcdef
#define COMMENT   "KeelMQ 0.1.0 "
#define UNTRUSTED "untrusted comment: x\n"
#define TEXT_MAX  512

static const struct secret_key secret = {{1, 2, 3}};
static uint8_t texts[RELEASE_PARTS][TEXT_MAX];
static struct bytes parts[RELEASE_PARTS];
static struct release_verdict verdict;
static struct fake_env fake;
static char cause[TEXT_MAX];

static void write_tagged(struct writer *out, const char *algorithm, struct bytes value)
{
    uint8_t room[TEXT_MAX];
    struct writer raw = writer_of(room, sizeof room);

    write_format(&raw, "%s", algorithm);
    write_le64(&raw, KEY_ID);
    write_bytes(&raw, value);
    write_format(out, UNTRUSTED);
    write_base64(out, writer_bytes(&raw));
    write_u8(out, '\n');
}

static void write_signature(struct writer *out, struct bytes file, bool is_prehashed)
{
    uint8_t commented[SIGNATURE_SIZE + sizeof COMMENT - 1];
    uint8_t digest[BLAKE2B_512_SIZE];
    uint8_t of_comment[SIGNATURE_SIZE];

    require(!is_prehashed || digest_blake2b_512(file, digest));
    require(signature_make(&secret, is_prehashed ? BYTES(digest, sizeof digest) : file, commented));
    bytes_copy(commented + SIGNATURE_SIZE, BYTES_OF(COMMENT));
    require(signature_make(&secret, BYTES(commented, sizeof commented), of_comment));

    write_tagged(out, is_prehashed ? "ED" : "Ed", BYTES(commented, SIGNATURE_SIZE));
    write_format(out, "trusted comment: " COMMENT "\n");
    write_base64(out, BYTES(of_comment, sizeof of_comment));
}

/* The file's line is its digest and then `rest`. */
static void make_release(bool is_prehashed, const char *rest)
{
    struct writer out[RELEASE_PARTS];
    uint8_t digest[SHA256_SIZE];
    struct public_key key;

    fake_env_init(&fake, 1);
    for (size_t i = 0; i < RELEASE_PARTS; i++)
        out[i] = writer_of(texts[i], TEXT_MAX);
    write_format(&out[RELEASE_FILE], "an image");
    require(digest_sha256(writer_bytes(&out[RELEASE_FILE]), digest) && signature_public_key(&secret, &key));

    write_format(&out[RELEASE_SUMS], "%064d  other\n", 0);
    write_hex(&out[RELEASE_SUMS], BYTES(digest, sizeof digest));
    write_format(&out[RELEASE_SUMS], "%s", rest);
    write_tagged(&out[RELEASE_KEY], "Ed", BYTES(key.bytes, sizeof key.bytes));
    write_signature(&out[RELEASE_SIGNATURE], writer_bytes(&out[RELEASE_SUMS]), is_prehashed);
    for (size_t i = 0; i < RELEASE_PARTS; i++)
        parts[i] = writer_bytes(&out[i]);
}

static bool passes(void)
{
    struct writer error = writer_of(cause, sizeof cause);
    struct arena arena = {.heap = fake.env.heap};
    bool passed = release_check(&arena, parts, &verdict, &error);

    assert_true(passed || (error.size > 0 && verdict.remedy));
    writer_string(&error);
    arena_clear(&arena);
    return passed;
}

/* Where the bytes start that something depends on. */
static size_t first_checked(enum release_part part)
{
    return part == RELEASE_KEY || part == RELEASE_SIGNATURE ? sizeof UNTRUSTED - 1 : 0;
}

static void assert_every_change_is_refused(void)
{
    for (enum release_part part = 0; part < RELEASE_PARTS; part++) {
        for (size_t at = first_checked(part); at < parts[part].size; at++) {
            texts[part][at] ^= 0x20;
            assert_false(passes());
            texts[part][at] ^= 0x20;
        }
    }
    assert_true(passes());
}

TEST(a_listed_file_passes_under_the_name_that_was_signed)
{
    make_release(false, "  template.iso\n");
    assert_true(passes());
    assert_bytes_equal(verdict.name, BYTES_OF("template.iso"));
    assert_bytes_equal(verdict.comment, BYTES_OF(COMMENT));
    assert_true(verdict.key_id == KEY_ID);

    make_release(false, " *binary mode.iso\r\n");
    assert_true(passes());
    assert_bytes_equal(verdict.name, BYTES_OF("binary mode.iso"));
}

TEST(a_digest_that_only_starts_alike_is_not_the_files)
{
    make_release(false, "00  longer-digest\n");
    assert_false(passes());
    assert_int_equal(verdict.at_fault, RELEASE_FILE);
}

TEST(a_change_of_any_byte_is_refused)
{
    make_release(false, "  template.iso\n");
    assert_every_change_is_refused();
    make_release(true, "  template.iso\n");
    assert_every_change_is_refused();
}

TEST(a_part_that_is_cut_short_is_refused)
{
    make_release(false, "  template.iso\n");
    parts[RELEASE_KEY].size--; /* the line's end is not needed */
    for (enum release_part part = 0; part < RELEASE_PARTS; part++) {
        size_t whole = parts[part].size;

        for (parts[part].size = 0; parts[part].size < whole; parts[part].size++)
            assert_false(passes());
    }
    assert_true(passes());
}
