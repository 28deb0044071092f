/* Checks signatures that minisign made: of a file's BLAKE2b-512 digest, and the legacy kind, of the file itself.
 *
 * Keys and signatures are UTF-8 text, with any line ends. Each function that returns false has written the cause.
 */
#pragma once

#include "crypto/signature.h"

struct minisign_key {
    uint64_t id; /* a label that nothing vouches for; minisign prints it in hexadecimal */
    struct public_key key;
};

struct minisign_signature {
    bool is_prehashed;
    uint64_t key_id;
    uint8_t of_file[SIGNATURE_SIZE];
    uint8_t of_comment[SIGNATURE_SIZE];
    struct bytes comment; /* the trusted one; it points into the text */
};

/* Takes minisign.pub, or only its line of base64. */
MUST_USE bool minisign_parse_key(struct bytes text, struct minisign_key *out, struct writer *error);
MUST_USE bool minisign_parse_signature(struct bytes text, struct minisign_signature *out, struct writer *error);

/* True if the key signed both the file and the trusted comment. */
MUST_USE bool minisign_verify(const struct minisign_key *key, const struct minisign_signature *signature,
                              struct bytes file, struct writer *error);
