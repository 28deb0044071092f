#include "admin/signature.h"

#include "base/text.h"
#include "crypto/digest.h"

#define CONTEXT "keelmq-command-1"

/* So that one mistaken number cannot use up all the others. */
#define SEQUENCE_STEP_MAX 1000000

static void write_stamp(struct writer *out, const struct command_stamp *stamp)
{
    write_hex(out, BYTES(stamp->boot, sizeof stamp->boot));
    write_format(out, " %llu %llu", (unsigned long long)stamp->sequence, (unsigned long long)stamp->uptime_s);
}

static bool write_digest(struct writer *out, struct bytes data)
{
    uint8_t digest[SHA256_SIZE];

    if (!digest_sha256(data, digest))
        return false;
    write_u8(out, ' ');
    write_hex(out, BYTES(digest, sizeof digest));
    return true;
}

static bool write_statement(struct writer *out, const struct command_stamp *stamp, struct bytes command,
                            struct bytes attachment)
{
    write_format(out, CONTEXT " ");
    write_stamp(out, stamp);
    return write_digest(out, text_trim(command)) && write_digest(out, attachment) && !out->failed;
}

bool command_sign(struct writer *out, const struct secret_key *key, const struct command_stamp *stamp,
                  struct bytes command, struct bytes attachment)
{
    uint8_t memory[COMMAND_SIGNATURE_MAX];
    struct writer statement = writer_of(memory, sizeof memory);
    uint8_t signature[SIGNATURE_SIZE];

    if (!write_statement(&statement, stamp, command, attachment) ||
        !signature_make(key, writer_bytes(&statement), signature))
        return false;
    write_stamp(out, stamp);
    write_u8(out, ' ');
    write_hex(out, BYTES(signature, sizeof signature));
    return true;
}

static bool parse(struct bytes line, struct command_stamp *stamp, uint8_t signature[SIGNATURE_SIZE])
{
    return text_parse_hex(bytes_split(&line, ' '), stamp->boot, sizeof stamp->boot) &&
           text_parse_number(bytes_split(&line, ' '), 10, UINT64_MAX, &stamp->sequence) &&
           text_parse_number(bytes_split(&line, ' '), 10, UINT64_MAX, &stamp->uptime_s) &&
           text_parse_hex(line, signature, SIGNATURE_SIZE);
}

static enum command_verdict judge_stamp(const struct command_lock *lock, const struct command_stamp *stamp)
{
    if (memcmp(stamp->boot, lock->now.boot, sizeof stamp->boot) != 0)
        return COMMAND_OF_ANOTHER_BOOT;
    if (stamp->sequence <= lock->now.sequence)
        return COMMAND_REPLAYED;
    if (stamp->sequence - lock->now.sequence > SEQUENCE_STEP_MAX)
        return COMMAND_TOO_FAR_AHEAD;
    if (stamp->uptime_s > lock->now.uptime_s || lock->now.uptime_s - stamp->uptime_s > lock->window_s)
        return COMMAND_OUT_OF_TIME;
    return COMMAND_SIGNED;
}

enum command_verdict command_check(struct command_lock *lock, struct bytes signature, struct bytes command,
                                   struct bytes attachment)
{
    uint8_t memory[COMMAND_SIGNATURE_MAX];
    struct writer statement = writer_of(memory, sizeof memory);
    uint8_t raw[SIGNATURE_SIZE];
    struct command_stamp stamp;
    enum command_verdict verdict;

    if (signature.size == 0)
        return COMMAND_UNSIGNED;
    if (!parse(signature, &stamp, raw))
        return COMMAND_MALFORMED;
    if (!write_statement(&statement, &stamp, command, attachment) ||
        !signature_holds(lock->public_key, writer_bytes(&statement), BYTES(raw, sizeof raw)))
        return COMMAND_FORGED;
    verdict = judge_stamp(lock, &stamp);
    if (verdict == COMMAND_SIGNED)
        lock->now.sequence = stamp.sequence;
    return verdict;
}
