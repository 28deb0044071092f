/* The signature of a command, for the broker that checks it and the tool that makes it. docs/admin-protocol.md
 * specifies it.
 *
 * It is bound to a random value that the broker draws at each start, so it is good on no other broker and after no
 * restart. Its time is the broker's uptime, so no clock has to be right.
 */
#pragma once

#include "crypto/signature.h"

#define COMMAND_BOOT_SIZE     16
#define COMMAND_SIGNATURE_MAX 256

struct command_stamp {
    uint8_t boot[COMMAND_BOOT_SIZE];
    uint64_t sequence;
    uint64_t uptime_s;
};

/* Writes the line "BOOT SEQUENCE UPTIME SIGNATURE", without its end. False without memory. */
MUST_USE bool command_sign(struct writer *out, const struct secret_key *key, const struct command_stamp *stamp,
                           struct bytes command, struct bytes attachment);

/* What a broker accepts now. */
struct command_lock {
    struct bytes public_key;
    struct command_stamp now; /* with the last sequence number that was accepted */
    uint32_t window_s;
};

enum command_verdict {
    COMMAND_SIGNED,
    COMMAND_UNSIGNED,
    COMMAND_MALFORMED,
    COMMAND_FORGED, /* or altered, or signed with another key */
    COMMAND_OF_ANOTHER_BOOT,
    COMMAND_REPLAYED,
    COMMAND_TOO_FAR_AHEAD,
    COMMAND_OUT_OF_TIME,
};

/* With COMMAND_SIGNED, it raises the lock's sequence number. */
enum command_verdict command_check(struct command_lock *lock, struct bytes signature, struct bytes command,
                                   struct bytes attachment);
