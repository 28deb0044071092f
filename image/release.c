#include "image/release.h"

#include "base/text.h"
#include "crypto/digest.h"
#include "image/encoding.h"
#include "image/minisign.h"

#define DIGITS (2 * (size_t)SHA256_SIZE)

static bool blame(struct release_verdict *verdict, enum release_part part, const char *remedy)
{
    verdict->at_fault = part;
    verdict->remedy = remedy;
    return false;
}

/* A line of sha256sum is the digest, a space, another or an asterisk, and the name. No bytes if none matches. */
static struct bytes name_of(struct bytes sums, const uint8_t digest[SHA256_SIZE])
{
    while (sums.size > 0) {
        struct bytes line = text_trim(bytes_split(&sums, '\n'));
        struct bytes rest = bytes_after(line, DIGITS);
        uint8_t listed[SHA256_SIZE];

        if (text_parse_hex(bytes_first(line, DIGITS), listed, sizeof listed) &&
            memcmp(listed, digest, sizeof listed) == 0 &&
            (bytes_start_with(rest, BYTES_OF("  ")) || bytes_start_with(rest, BYTES_OF(" *"))))
            return bytes_after(rest, 2);
    }
    return NO_BYTES;
}

static bool looks_saved_again(struct bytes sums)
{
    return bytes_contain(sums, '\r') || bytes_contain(sums, '\0') ||
           bytes_start_with(sums, BYTES_OF(UTF8_BYTE_ORDER_MARK));
}

static const char *remedy_for_sums(const struct minisign_key *key, const struct minisign_signature *signature,
                                   struct bytes sums)
{
    if (key->id != signature->key_id)
        return "Use the key of those who made this release. Do not take it from where the release came from.";
    if (looks_saved_again(sums))
        return "Its line ends or encoding seem to have been changed. Download it again, and save it as it is.";
    return "Download " RELEASE_SUMS_NAME " and its signature again, both of the same release.";
}

bool release_check(struct arena *arena, const struct bytes parts[RELEASE_PARTS], struct release_verdict *verdict,
                   struct writer *error)
{
    struct minisign_signature signature;
    struct minisign_key key;
    uint8_t digest[SHA256_SIZE];
    struct bytes name;

    *verdict = (struct release_verdict){0};
    if (!minisign_parse_key(encoding_to_utf8(arena, parts[RELEASE_KEY]), &key, error))
        return blame(verdict, RELEASE_KEY, "Give minisign.pub, or the second line of it.");
    if (!minisign_parse_signature(encoding_to_utf8(arena, parts[RELEASE_SIGNATURE]), &signature, error))
        return blame(verdict, RELEASE_SIGNATURE, "Download " RELEASE_SIGNATURE_NAME " again.");
    if (!minisign_verify(&key, &signature, parts[RELEASE_SUMS], error))
        return blame(verdict, RELEASE_SUMS, remedy_for_sums(&key, &signature, parts[RELEASE_SUMS]));

    if (!digest_sha256(parts[RELEASE_FILE], digest)) {
        write_format(error, "there is not enough memory");
        return blame(verdict, RELEASE_FILE, "Free some, and try again.");
    }
    name = name_of(parts[RELEASE_SUMS], digest);
    if (name.size == 0) {
        write_format(error, "its digest is not in the signed " RELEASE_SUMS_NAME);
        return blame(verdict, RELEASE_FILE, "It is damaged, changed, or of another release. Download it again.");
    }
    *verdict = (struct release_verdict){name, signature.comment, .key_id = key.id};
    return true;
}
