#include "crypto/password.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

/* Of "secret", made with Python's hashlib. */
#define SALT     "MTIzNDU2Nzg5MDEy"
#define VALUE    "h3OGTDkrPBc1IDrkvFUXjghw4dN9103fBdTZDvDSOC4EJPkNbHi3fY2BTXXd1fmFkTQ4lpBRhpsAUEy+yj0eSQ=="
#define ITERATED "$7$101$" SALT "$" VALUE
#define SALTED   "$6$" SALT "$bZfv+whQZ/1yDdVb4P8BlqyS8z1Prbr7t+3w6UFsmNp85Hwi9Z3NMZAjHkW9nrd/yW54ZokD+1OkposE5KV3SA=="

static struct fake_env fake;
static unsigned steps;

static enum password_verdict check(const char *hash, const char *password, uint32_t cost)
{
    struct bytes given = *password ? bytes_from_string(password) : NO_BYTES;
    struct password_check *state = password_check_start(fake.env.heap, bytes_from_string(hash), given, cost);
    enum password_verdict verdict = PASSWORD_UNDECIDED;

    require(state);
    for (steps = 0; verdict == PASSWORD_UNDECIDED; steps++)
        verdict = password_check_step(state, 10);
    password_check_free(fake.env.heap, state);
    assert_int_equal(fake.heap.blocks, 0);
    return verdict;
}

TEST(every_check_takes_the_same_steps_whatever_the_user)
{
    static const struct {
        const char *hash;
        const char *password;
        enum password_verdict verdict;
    } cases[] = {
        {ITERATED, "secret", PASSWORD_RIGHT},
        {ITERATED, "Secret", PASSWORD_WRONG},
        {ITERATED, "", PASSWORD_WRONG},
        {SALTED, "secret", PASSWORD_RIGHT},
        {SALTED, "secret1", PASSWORD_WRONG},
        {"", "secret", PASSWORD_WRONG},
        {"", "", PASSWORD_WRONG},
        {"secret", "secret", PASSWORD_WRONG},
    };

    fake_env_init(&fake, 1);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_int_equal(check(cases[i].hash, cases[i].password, 300), cases[i].verdict);
        assert_int_equal(steps, 30);
        assert_int_equal(check(cases[i].hash, cases[i].password, 0), cases[i].verdict);
    }
}

TEST(a_new_hash_has_its_own_salt_and_checks_out)
{
    static const char *const passwords[] = {"", "pass word", VALUE VALUE};
    char rooms[2][160];

    fake_env_init(&fake, 1);
    for (size_t i = 0; i < ARRAY_SIZE(passwords); i++) {
        for (size_t j = 0; j < ARRAY_SIZE(rooms); j++) {
            struct writer out = writer_of(rooms[j], sizeof rooms[j]);

            assert_true(password_hash(&out, bytes_from_string(passwords[i]), 1 + 7 * (uint32_t)i, fake.env.random));
            assert_int_equal(password_hash_cost(writer_bytes(&out)), 1 + 7 * i);
            assert_int_equal(check(writer_string(&out), passwords[i], 50), PASSWORD_RIGHT);
            assert_int_equal(check(rooms[j], "other", 50), PASSWORD_WRONG);
        }
        assert_string_not_equal(rooms[0], rooms[1]);
    }
}

TEST(malformed_hashes_have_no_cost)
{
    static const char *const hashes[] = {
        "",
        "$7$",
        "$5$" SALT "$" VALUE,
        "$7$" SALT "$" VALUE,
        "$6$101$" SALT "$" VALUE,
        "$7$0$" SALT "$" VALUE,
        "$7$10000001$" SALT "$" VALUE,
        "$7$101$$" VALUE,
        "$7$101$" SALT "$",
        "$7$101$" SALT "$" SALT,
        "$7$101$" SALT SALT SALT SALT SALT SALT "$" VALUE,
        ITERATED "$",
    };

    assert_int_equal(password_hash_cost(BYTES_OF(ITERATED)), 101);
    assert_int_equal(password_hash_cost(BYTES_OF(SALTED)), 1);
    for (size_t i = 0; i < ARRAY_SIZE(hashes); i++)
        assert_int_equal(password_hash_cost(bytes_from_string(hashes[i])), 0);
}

TEST(lack_of_room_or_memory_is_an_error)
{
    char room[100];
    struct writer out = writer_of(room, sizeof room);

    fake_env_init(&fake, 1);
    assert_false(password_hash(&out, BYTES_OF("secret"), 1, fake.env.random));
    fake.heap.fail_in = 1;
    assert_null(password_check_start(fake.env.heap, BYTES_OF(ITERATED), BYTES_OF("secret"), 1));
}
