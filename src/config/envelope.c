#include "config/envelope.h"

#include "base/reader.h"
#include "crypto/digest.h"

/* In front of what is signed, so that a signature made for anything else cannot pass for this. */
#define PURPOSE      "KeelMQ configuration\n"
#define MESSAGE_SIZE (sizeof PURPOSE - 1 + CONFIG_FINGERPRINT_SIZE)
#define TRAILER_SIZE (SIGNATURE_KEY_SIZE + SIGNATURE_SIZE)

PRINTF(2, 3) static bool fail(struct writer *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    write_format_list(error, format, arguments);
    va_end(arguments);
    return false;
}

static bool is_all_zero(struct bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++) {
        if (bytes.data[i] != 0)
            return false;
    }
    return true;
}

static struct bytes message_of(const struct envelope *envelope, uint8_t memory[MESSAGE_SIZE])
{
    struct writer out = writer_of(memory, MESSAGE_SIZE);

    write_bytes(&out, BYTES_OF(PURPOSE));
    write_bytes(&out, envelope->fingerprint);
    return writer_bytes(&out);
}

static bool check_fingerprint(const struct envelope *envelope, struct writer *error)
{
    uint8_t digest[CONFIG_FINGERPRINT_SIZE];

    if (!digest_sha256(bytes_first(envelope->content, CONFIG_HEADER_SIZE + envelope->fields.size), digest))
        return fail(error, "there is not enough memory to read the configuration.");
    return bytes_equal(envelope->fingerprint, BYTES(digest, sizeof digest)) ||
           fail(error, "the configuration is damaged: it does not match its fingerprint. " CONFIG_REPACK);
}

static bool check_signature(struct envelope *envelope, struct bytes trailer, struct writer *error)
{
    uint8_t message[MESSAGE_SIZE];

    if (trailer.size == 0)
        return true;
    if (trailer.size != TRAILER_SIZE)
        return fail(error, "the configuration has a signature that this release does not know. " CONFIG_UPGRADE);
    envelope->signer = bytes_first(trailer, SIGNATURE_KEY_SIZE);
    return signature_holds(envelope->signer, message_of(envelope, message), bytes_after(trailer, SIGNATURE_KEY_SIZE)) ||
           fail(error, "the configuration's signature is wrong: it was altered after it was signed. " CONFIG_REPACK);
}

bool envelope_open(struct bytes blob, struct envelope *out, struct writer *error)
{
    struct reader in = reader_of(blob);
    struct bytes magic = read_bytes(&in, strlen(CONFIG_MAGIC));
    uint16_t version = read_be16(&in);
    uint16_t flags = read_be16(&in);
    struct bytes trailer;

    if (is_all_zero(blob))
        return fail(error, "there is no configuration.");
    if (!bytes_equal(magic, BYTES_OF(CONFIG_MAGIC)))
        return fail(error, "this is not a packed configuration. Make one with `keelmq config pack`.");
    if (!in.failed && version != CONFIG_FORMAT_VERSION)
        return fail(error, "the configuration has format %u, which this release does not know. " CONFIG_UPGRADE,
                    version);

    *out = (struct envelope){.fields = read_prefixed32(&in)};
    out->fingerprint = read_bytes(&in, CONFIG_FINGERPRINT_SIZE);
    out->content = bytes_first(blob, blob.size - in.left);
    trailer = read_prefixed16(&in);
    out->blob = bytes_first(blob, blob.size - in.left);

    if (in.failed)
        return fail(error, "the configuration is cut short. " CONFIG_REPACK);
    if (!check_fingerprint(out, error))
        return false;
    if (!is_all_zero(read_rest(&in)))
        return fail(error, "the configuration is followed by other data. " CONFIG_REPACK);
    if (flags & ~CONFIG_FLAG_DEVELOPMENT)
        return fail(error, "the configuration has a flag that this release does not know. " CONFIG_UPGRADE);
    return check_signature(out, trailer, error);
}

struct bytes envelope_sign(struct arena *arena, const struct envelope *envelope, const struct secret_key *key)
{
    size_t size = envelope->content.size + sizeof(uint16_t) + TRAILER_SIZE;
    uint8_t *memory = arena_alloc(arena, size, 1);
    struct writer out = writer_of(memory, size);
    uint8_t message[MESSAGE_SIZE];
    uint8_t signature[SIGNATURE_SIZE];
    struct public_key signer;

    if (!memory || !signature_public_key(key, &signer) ||
        !signature_make(key, message_of(envelope, message), signature))
        return NO_BYTES;
    write_bytes(&out, envelope->content);
    write_be16(&out, TRAILER_SIZE);
    write_bytes(&out, BYTES(signer.bytes, sizeof signer.bytes));
    write_bytes(&out, BYTES(signature, sizeof signature));
    return writer_bytes(&out);
}

bool envelope_check_signer(struct bytes signer, struct bytes pinned, struct writer *error)
{
    if (pinned.size == 0 || bytes_equal(signer, pinned))
        return true;
    write_format(error, "the configuration is %s", signer.size > 0 ? "signed by the key " : "not signed");
    write_hex(error, signer);
    write_format(error, ", and must be signed by the key ");
    write_hex(error, pinned);
    return fail(error, ". Give that key to --sign-key.");
}
