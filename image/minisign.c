#include "image/minisign.h"

#include "base/base64.h"
#include "base/reader.h"
#include "base/text.h"
#include "crypto/digest.h"
#include "image/encoding.h"

#define UNTRUSTED_COMMENT BYTES_OF("untrusted comment:")
#define TRUSTED_COMMENT   BYTES_OF("trusted comment: ")
#define ED25519           BYTES_OF("Ed")
#define ED25519_PREHASHED BYTES_OF("ED")

#define ALGORITHM_SIZE  2
#define SECRET_KEY_SIZE 158       /* with its salt and checksum; the longest that a line decodes to */
#define COMMENT_MAX     (8 * KIB) /* minisign's own limit */

static bool refuse(struct writer *error, const char *cause)
{
    write_format(error, "%s", cause);
    return false;
}

static struct bytes without_start(struct bytes text, struct bytes start)
{
    return bytes_start_with(text, start) ? bytes_after(text, start.size) : text;
}

/* The next line that is not blank, without its indentation and its end. Spaces at the end of a comment are signed. */
static struct bytes next_line(struct bytes *text)
{
    struct bytes rest = text_trim(*text);
    struct bytes line;

    if (rest.size == 0)
        return NO_BYTES;
    *text = bytes_after(*text, (size_t)(rest.data - text->data));
    line = bytes_first(*text, MIN(text_find(*text, BYTES_OF("\n")), text_find(*text, BYTES_OF("\r"))));
    *text = bytes_after(*text, line.size);
    return line;
}

static struct bytes first_line(struct bytes *text)
{
    struct bytes line;

    *text = without_start(*text, BYTES_OF(UTF8_BYTE_ORDER_MARK));
    line = next_line(text);
    return bytes_start_with(line, UNTRUSTED_COMMENT) ? next_line(text) : line;
}

/* Has nothing to read if the line is not base64. */
static struct reader decode(struct bytes line, uint8_t room[SECRET_KEY_SIZE])
{
    struct writer decoded = writer_of(room, SECRET_KEY_SIZE);

    return reader_of(base64_decode(&decoded, text_trim(line)) ? writer_bytes(&decoded) : NO_BYTES);
}

bool minisign_parse_key(struct bytes text, struct minisign_key *out, struct writer *error)
{
    uint8_t room[SECRET_KEY_SIZE];
    struct reader in = decode(first_line(&text), room);
    bool is_secret = in.left == SECRET_KEY_SIZE;
    bool is_known = bytes_equal(read_bytes(&in, ALGORITHM_SIZE), ED25519);

    out->id = read_le64(&in);
    read_copy(&in, out->key.bytes, sizeof out->key.bytes);
    wipe(room, sizeof room);

    if (is_known && is_secret)
        return refuse(error, "it is minisign's secret key, not the public one");
    if (!is_known || !reader_finished(&in))
        return refuse(error, "it is not a minisign public key, which is 56 characters that start with RW");
    return text_trim(text).size == 0 || refuse(error, "there is more in it than one key");
}

bool minisign_parse_signature(struct bytes text, struct minisign_signature *out, struct writer *error)
{
    uint8_t room[SECRET_KEY_SIZE];
    struct reader in = decode(first_line(&text), room);
    struct bytes algorithm = read_bytes(&in, ALGORITHM_SIZE);
    struct bytes comment_line = next_line(&text);

    out->is_prehashed = bytes_equal(algorithm, ED25519_PREHASHED);
    out->key_id = read_le64(&in);
    read_copy(&in, out->of_file, sizeof out->of_file);
    if (!reader_finished(&in) || !(out->is_prehashed || bytes_equal(algorithm, ED25519)))
        return refuse(error, "it is not a minisign signature");

    out->comment = bytes_after(comment_line, TRUSTED_COMMENT.size);
    if (!bytes_start_with(comment_line, TRUSTED_COMMENT))
        return refuse(error, "it has no trusted comment");

    in = decode(next_line(&text), room);
    read_copy(&in, out->of_comment, sizeof out->of_comment);
    if (!reader_finished(&in))
        return refuse(error, "the signature of its trusted comment is missing or damaged");
    return text_trim(text).size == 0 || refuse(error, "there is more in it than one signature");
}

static bool holds(const struct minisign_key *key, struct bytes message, const uint8_t signature[SIGNATURE_SIZE])
{
    return signature_holds(BYTES(key->key.bytes, sizeof key->key.bytes), message, BYTES(signature, SIGNATURE_SIZE));
}

static bool comment_holds(const struct minisign_key *key, const struct minisign_signature *signature)
{
    uint8_t room[SIGNATURE_SIZE + COMMENT_MAX];
    struct writer message = writer_of(room, sizeof room);

    write_bytes(&message, BYTES(signature->of_file, sizeof signature->of_file));
    write_bytes(&message, signature->comment);
    return !message.failed && holds(key, writer_bytes(&message), signature->of_comment);
}

bool minisign_verify(const struct minisign_key *key, const struct minisign_signature *signature, struct bytes file,
                     struct writer *error)
{
    uint8_t digest[BLAKE2B_512_SIZE];

    if (signature->key_id != key->id) {
        write_format(error, "it was signed with key %016llX, and the key given is %016llX",
                     (unsigned long long)signature->key_id, (unsigned long long)key->id);
        return false;
    }
    if (signature->is_prehashed && !digest_blake2b_512(file, digest))
        return refuse(error, "there is not enough memory");
    if (!holds(key, signature->is_prehashed ? BYTES(digest, sizeof digest) : file, signature->of_file))
        return refuse(error, "it is not the file that was signed");
    return comment_holds(key, signature) || refuse(error, "the trusted comment of its signature has been changed");
}
