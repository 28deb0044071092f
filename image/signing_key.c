#include "image/signing_key.h"

#include "image/encoding.h"
#include "image/key_file.h"
#include "image/pem.h"

#define MAKE_ONE "`keelmq key create NAME` makes one."

bool signing_key_read_secret(struct input *input, struct pki *pki, struct input_place place, const char *path,
                             struct secret_key *out)
{
    struct pki_item *keys = NULL;

    if (!key_file_read(input, pki, place, path, PKI_KEY, &keys))
        return false;
    if (keys->next)
        return input_refuse(input, place, "Keep only the one that signs.", "%s holds several private keys.", path);
    return signature_parse_secret_der(keys->der, out) ||
           input_refuse(input, place, MAKE_ONE, "the key in %s is %s, not Ed25519.", path, keys->name);
}

/* No bytes unless it is PEM with such a block. */
static struct bytes find_public_block(struct arena *arena, struct bytes contents)
{
    struct bytes text = encoding_to_utf8(arena, contents);
    struct pem_block block;

    while (pem_next(arena, &text, &block) == PEM_BLOCK) {
        if (bytes_equal(block.label, BYTES_OF("PUBLIC KEY")))
            return block.der;
    }
    return NO_BYTES;
}

bool signing_key_is_public(struct arena *arena, struct bytes contents)
{
    struct bytes text = encoding_to_utf8(arena, contents);
    struct pem_block block;
    struct public_key key;

    if (pem_next(arena, &text, &block) != PEM_BLOCK)
        return signature_parse_public_der(contents, &key);
    return signature_parse_public_der(block.der, &key) && pem_next(arena, &text, &block) == PEM_NO_MORE;
}

bool signing_key_read_public(struct input *input, struct pki *pki, struct input_place place, const char *path,
                             struct public_key *out)
{
    struct bytes contents = NO_BYTES;
    bool is_read = !input->read_file(input, path, &contents);
    struct bytes block = is_read ? find_public_block(input->arena, contents) : NO_BYTES;
    struct secret_key secret;
    bool is_derived;

    if (block.size > 0)
        return signature_parse_public_der(block, out) ||
               input_refuse(input, place, MAKE_ONE, "the public key in %s is not Ed25519.", path);
    if (is_read && signature_parse_public_der(contents, out))
        return true;

    if (!signing_key_read_secret(input, pki, place, path, &secret))
        return false;
    is_derived = signature_public_key(&secret, out);
    wipe(&secret, sizeof secret);
    input->arena->failed |= !is_derived;
    return is_derived || input_refuse(input, place, "Free some, and try again.", "there is not enough memory.");
}
