/* The NATS client with a stream, its reader and appends, against a server that says anything. */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/nats/rig.h"

/* The first byte of a part says what the rest is. */
enum step {
    STEP_BYTES,
    STEP_SINGLE_BYTES,
    STEP_STREAM_REPLY,
    STEP_READER_REPLY,
    STEP_APPEND_REPLY,
    STEP_DELIVERY, /* its reply subject, a space, and its payload */
    STEP_STATUS,
    STEP_WAIT,
    STEP_PAUSE,
    STEP_STARVE,
    STEP_HANG_UP,
    STEP_COUNT,
};

static struct nats_rig rig;
static struct nats_append append;
static bool awaits_answer;

static void answered(struct nats_append *which, enum nats_outcome outcome)
{
    require(awaits_answer && (outcome != NATS_DONE || which->sequence > 0));
    awaits_answer = false;
}

static void take_step(enum step step, struct bytes part)
{
    const struct nats_request *requests[] = {&rig.stream.request, &rig.reader.request, &append.request};
    struct bytes reply_to = step == STEP_DELIVERY ? bytes_split(&part, ' ') : NO_BYTES;

    if (step == STEP_BYTES)
        nats_rig_feed(&rig, part);
    for (; step == STEP_SINGLE_BYTES && part.size > 0; part = bytes_after(part, 1))
        nats_rig_feed(&rig, bytes_first(part, 1));
    if (step >= STEP_STREAM_REPLY && step <= STEP_APPEND_REPLY)
        nats_rig_reply(&rig, requests[step - STEP_STREAM_REPLY], part);
    if (step == STEP_DELIVERY)
        nats_rig_deliver(&rig, rig.reader.subscription.id, reply_to, NO_BYTES, part);
    if (step == STEP_STATUS)
        nats_rig_deliver(&rig, rig.reader.subscription.id, NO_BYTES, part, NO_BYTES);
    if (step == STEP_WAIT)
        nats_rig_wait_ms(&rig, MIN(part.size, (size_t)40) * MS_PER_S);
    if (step == STEP_PAUSE)
        nats_reader_set_paused(&rig.reader, part.size > 0);
    if (step == STEP_STARVE)
        fuzz_fake.heap.fail_in = part.size;
    if (step == STEP_HANG_UP)
        nats_rig_hang_up(&rig);
}

static bool run_nats(struct bytes input)
{
    bool has_read = false;

    nats_rig_open(&rig, &fuzz_fake);
    nats_rig_read(&rig, (struct nats_position){0});
    append = (struct nats_append){.answered = answered};
    awaits_answer = false;
    while (input.size > 0) {
        struct bytes part = fuzz_take_part(&input);
        uint64_t sequence = rig.reader.position.sequence;

        if (rig.stream.is_ready && !awaits_answer)
            awaits_answer =
                nats_append(&rig.stream, &append, &(struct nats_publish){BYTES_OF("log.a"), .body = part}) == NATS_DONE;
        if (part.size > 0)
            take_step(part.data[0] % STEP_COUNT, bytes_after(part, 1));
        require(rig.reader.position.sequence >= sequence || fake_env_logged(&fuzz_fake, "was replaced"));
        has_read |= rig.reader.position.sequence > 0;
    }
    nats_rig_hang_up(&rig);
    require(!awaits_answer);
    nats_rig_close(&rig);
    return has_read;
}

#define GREETING "\x01" NATS_RIG_INFO "+OK\r\nPONG\r\nPING\r\n" NEXT
#define FOUND                                                                                                    \
    "\x02{\"created\":\"2026-01-01T00:00:00.5+01:00\",\"state\":{\"last_seq\":2},\"cluster\":{\"leader\":\"a\"," \
    "\"replicas\":[]}}" NEXT
#define READING "\x03{\"num_pending\":2}" NEXT "\x05$JS.ACK.log.c.1.1.1.1767225601000000000.1 one" NEXT

static void sow_nats(void)
{
    fuzz_seed(BYTES_OF(
        GREETING "\x02{\"error\":{\"err_code\":10059}}" NEXT FOUND READING "\x04{\"seq\":2,\"duplicate\":true}" NEXT
                 "\x08." NEXT "\x06NATS/1.0 408 Request Timeout\r\nNats-Pending-Messages: 511\r\n\r\n" NEXT "\x08" NEXT
                 "\x06NATS/1.0 409 Message Size Exceeds MaxBytes\r\n\r\n" NEXT
                 "\x06NATS/1.0 100 Idle Heartbeat\r\nNats-Last-Consumer: 1\r\n\r\n" NEXT
                 "\x05$JS.ACK._.h.log.c.1.2.2.1767225602000000000.0.x two" NEXT "\x04NATS/1.0 503\r\n\r\n"));
    fuzz_seed(BYTES_OF(GREETING FOUND READING
                       "\x0a" NEXT GREETING FOUND "\x03{\"message\":{\"time\":\"2026-01-01T00:00:02Z\"}}" NEXT READING
                       "\x00HMSG a 1 r 12 13\r\nNATS/1.0\r\n\r\nx\r\n" NEXT "\x09.." NEXT "\x07............" NEXT
                       "\x00-ERR 'Stale Connection'\r\n"));
}

FUZZ_TARGET(nats, sow_nats, run_nats, 3000)
