#include "edge/refusals.h"
#include "tests/unit/edge/edge_rig.h"

TEST(a_flood_of_syns_pushes_out_only_its_like)
{
    struct refused_client client = {.cause = "bad_login"};
    struct env *env = &edge_rig.own.env;
    struct refusals refusals = {0};
    uint8_t room[REFUSAL_ROOM_BYTES];

    edge_rig_configure();
    edge_rig_start();
    refusals_add(&refusals, env, &client);
    for (int host = 1; host <= 2 * REFUSALS_KEPT - 2; host++)
        refusals_add(
            &refusals, env,
            &(struct refused_client){.peer.address.bytes = {(uint8_t)host}, .cause = "", .may_be_forged = true});
    assert_int_equal(refusals.count, 1 + REFUSALS_FORGED_MAX);
    require(refusals_read(&refusals, 2, &client, room));
    assert_string_equal(client.cause, "bad_login");
    require(refusals_read(&refusals, UINT64_MAX, &client, room));
    assert_int_equal(client.peer.address.bytes[0], 2 * REFUSALS_KEPT - 2);
    refusals_clear(&refusals, env->heap);
    edge_rig_stop();
}
