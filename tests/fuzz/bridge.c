/* All that a bridge's remote says, against the real bridge and a broker with a queue and a subscriber. */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/bridge/rig.h"

/* The first byte of the input chooses the configuration. That of a part says what follows the rest of it. */
#define SETUP_3_1_1   0x01
#define SETUP_STRICT  0x02
#define SETUP_NO_ROOM 0x04 /* for what comes in */
#define PART_HANGS_UP 0x01
#define PART_WAITS    0x02
#define PART_QUEUES   0x04

#define PARTS_MAX   32
#define MOMENT_MS   (UINT64_C(2) * BRIDGE_RIG_DELAY_MS)
#define WAIT_MS     6000
#define RECOVERY_MS 200000 /* the longest wait for a trial, and that to redial before and after it */

static bool keep_silent(const struct frame *packet)
{
    (void)packet;
    return true;
}

static void set_scene(uint8_t setup)
{
    static const struct bytes in = {(const uint8_t *)"down/#", sizeof "down/#" - 1};

    stage_start();
    bridge_rig_open(setup & SETUP_3_1_1 ? BRIDGE_MQTT_3_1_1 : BRIDGE_MQTT_5);
    bridge_rig.config.in = (struct bytes_list){&in, 1};
    bridge_rig.config.remote_prefix = BYTES_OF("s/");
    bridge_rig.config.strict_order = setup & SETUP_STRICT;
    bridge_rig.intercept = keep_silent;
    stage.config.limits.max_packet_bytes = 1000;
    stage.config.limits.role[ROLE_SERVICE].queue_messages = setup & SETUP_NO_ROOM ? 1 : 0;
    stage.config.limits.role[ROLE_SERVICE].queue_full = QUEUE_FULL_REFUSE;

    struct peer *subscriber = stage_connect(5, "subscriber", true);

    stage_subscribe(subscriber, 5, "down/#", 1);
    if (setup & SETUP_NO_ROOM)
        stage_drop(subscriber);
}

static void queue_one(struct peer *publisher)
{
    stage_send(publisher, "32[`up/a` 0001 [] 'x']");
    stage_expect(publisher, "40[0001]");
}

/* Whatever was said, the bridge's packets are sound, and it gets the queue to a remote that has recovered. */
static bool run(struct bytes input)
{
    struct peer *publisher;
    bool has_connected = false;

    set_scene(input.size > 0 ? input.data[0] : 0);
    publisher = stage_connect(5, "publisher", false);
    queue_one(publisher);
    input = bytes_after(input, 1);
    for (unsigned parts = 0; input.size > 0 && parts < PARTS_MAX; parts++) {
        struct bytes part = fuzz_take_part(&input);
        uint8_t then = part.size > 0 ? part.data[0] : 0;

        bridge_rig_say_bytes(bytes_after(part, 1));
        bridge_rig_wait_ms(MOMENT_MS);
        has_connected |= bridge_rig_status().is_connected;
        if (then & PART_QUEUES)
            queue_one(publisher);
        if (then & PART_HANGS_UP)
            bridge_rig_hang_up();
        bridge_rig_wait_ms(then & PART_WAITS ? WAIT_MS : MOMENT_MS);
    }
    bridge_rig_hang_up();
    bridge_rig.intercept = NULL;
    bridge_rig_wait_ms(RECOVERY_MS);
    require(bridge_rig_status().is_connected && bridge_rig_queued() == 0);
    bridge_rig_close();
    return has_connected;
}

#define THEN " f5 '~' "

static void sow(void)
{
    fuzz_seed(
        mqtt_notation("00 04 20[00 00 [21 0002 27 00000100 13 001e]]" THEN "00 90[0101 [] 01] 40[0001] d000" THEN
                      "00 32[`s/down/a` 0001 [02 0000003c 26 `k` `v`] 'x'] 34[`s/down/b` 0002 [] 'y'] 62[0002]" THEN
                      "00 30[`s/old/a` []]" THEN "02 b0[0202 [] 00] 40[0002 97]" THEN "00 20[01 00 [24 00]] e0[95]"));
    fuzz_seed(mqtt_notation("04 00 20[00 00 []]" THEN "02 32[`s/down` 0001 [] *1200] 32[`s/down` 0002 [] 'x'] "
                            "32[`s/down` 0003 [] 'y']" THEN "00 20[00 87 []]"));
    fuzz_seed(mqtt_notation("01 03 20[00 00]" THEN "00 20[01 00]" THEN "03" THEN "02 20[01 00]" THEN "00 b0[0201]" THEN
                            "00 b0[0201]"));

    /* The last hang-up takes 12 s, so the trial that follows waits for 96. */
    fuzz_seed(mqtt_notation("01 03 20[00 00]" THEN "03 20[01 00]" THEN "02 20[01 00]" THEN "02"));
}

FUZZ_TARGET(bridge, sow, run, 300)
