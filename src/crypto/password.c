#include "crypto/password.h"

#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>

#include "base/base64.h"
#include "base/text.h"
#include "crypto/digest.h"

#define SALT_SIZE     12 /* the one size that Mosquitto 2.0 reads */
#define MAX_SALT_SIZE 64

struct stored_hash {
    bool iterated;
    uint32_t iterations;
    size_t salt_size;
    uint8_t salt[MAX_SALT_SIZE];
    uint8_t value[SHA512_SIZE];
};

/* The first block of PBKDF2 (RFC 8018 section 5.2). OpenSSL's own loop cannot be paused. */
struct pbkdf2 {
    EVP_MAC_CTX *hmac;
    uint32_t done;
    uint8_t link[SHA512_SIZE];
    uint8_t sum[SHA512_SIZE];
};

struct password_check {
    struct stored_hash stored;
    struct pbkdf2 pbkdf2;
    uint32_t cost;
    bool known;
    bool matches;
};

static bool parse_hash(struct bytes text, struct stored_hash *out)
{
    struct writer salt = writer_of(out->salt, sizeof out->salt);
    struct writer value = writer_of(out->value, sizeof out->value);
    struct bytes rest = bytes_after(text, sizeof "$7$" - 1);
    uint64_t iterations = 1;

    out->iterated = bytes_start_with(text, BYTES_OF("$7$"));
    if (!out->iterated && !bytes_start_with(text, BYTES_OF("$6$")))
        return false;
    if (out->iterated && !text_parse_number(bytes_split(&rest, '$'), 10, PASSWORD_MAX_ITERATIONS, &iterations))
        return false;
    if (!base64_decode(&salt, bytes_split(&rest, '$')) || !base64_decode(&value, rest))
        return false;
    out->iterations = (uint32_t)iterations;
    out->salt_size = salt.size;
    return iterations > 0 && salt.size > 0 && value.size == SHA512_SIZE;
}

static bool pbkdf2_finish_link(struct pbkdf2 *state)
{
    if (EVP_MAC_final(state->hmac, state->link, NULL, sizeof state->link) != 1)
        return false;
    for (size_t i = 0; i < SHA512_SIZE; i++)
        state->sum[i] ^= state->link[i];
    state->done++;
    return true;
}

/* Does the first iteration. `state` is zeroed, and must be ended even after a failure. */
static bool pbkdf2_start(struct pbkdf2 *state, struct bytes password, struct bytes salt)
{
    static const uint8_t block_number[] = {0, 0, 0, 1};
    const OSSL_PARAM parameters[] = {
        OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA512", sizeof "SHA512" - 1),
        OSSL_PARAM_END,
    };
    const uint8_t *key = password.size > 0 ? password.data : (const uint8_t *)""; /* NULL means "as before" */
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);

    state->hmac = hmac ? EVP_MAC_CTX_new(hmac) : NULL;
    EVP_MAC_free(hmac);
    return state->hmac && EVP_MAC_init(state->hmac, key, password.size, parameters) == 1 &&
           EVP_MAC_update(state->hmac, salt.data, salt.size) == 1 &&
           EVP_MAC_update(state->hmac, block_number, sizeof block_number) == 1 && pbkdf2_finish_link(state);
}

static bool pbkdf2_iterate(struct pbkdf2 *state)
{
    return EVP_MAC_init(state->hmac, NULL, 0, NULL) == 1 &&
           EVP_MAC_update(state->hmac, state->link, sizeof state->link) == 1 && pbkdf2_finish_link(state);
}

static void pbkdf2_end(struct pbkdf2 *state)
{
    EVP_MAC_CTX_free(state->hmac);
    wipe(state, sizeof *state);
}

bool password_hash(struct writer *out, struct bytes password, uint32_t iterations, struct random *random)
{
    struct pbkdf2 state = {0};
    uint8_t salt[SALT_SIZE];
    bool ok;

    if (iterations == 0 || iterations > PASSWORD_MAX_ITERATIONS)
        return false;
    random_fill(random, salt, sizeof salt);
    ok = pbkdf2_start(&state, password, BYTES(salt, sizeof salt));
    while (ok && state.done < iterations)
        ok = pbkdf2_iterate(&state);
    if (ok) {
        write_format(out, "$7$%u$", (unsigned)iterations);
        write_base64(out, BYTES(salt, sizeof salt));
        write_u8(out, '$');
        write_base64(out, BYTES(state.sum, sizeof state.sum));
    }
    pbkdf2_end(&state);
    return ok && !out->failed;
}

uint32_t password_hash_cost(struct bytes hash)
{
    struct stored_hash stored;

    return parse_hash(hash, &stored) ? stored.iterations : 0;
}

static bool digest_salted(struct bytes password, struct bytes salt, uint8_t out[SHA512_SIZE])
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool ok = context && EVP_DigestInit_ex2(context, EVP_sha512(), NULL) == 1 &&
              EVP_DigestUpdate(context, password.data, password.size) == 1 &&
              EVP_DigestUpdate(context, salt.data, salt.size) == 1 && EVP_DigestFinal_ex(context, out, NULL) == 1;

    EVP_MD_CTX_free(context);
    return ok;
}

static void compare(struct password_check *check, const uint8_t value[SHA512_SIZE])
{
    check->matches = CRYPTO_memcmp(value, check->stored.value, SHA512_SIZE) == 0;
}

static void compare_when_due(struct password_check *check)
{
    if (check->stored.iterated && check->pbkdf2.done == check->stored.iterations)
        compare(check, check->pbkdf2.sum);
}

struct password_check *password_check_start(struct heap *heap, struct bytes hash, struct bytes password, uint32_t cost)
{
    struct password_check *check = HEAP_NEW(heap, struct password_check);
    uint8_t salted[SHA512_SIZE];
    struct bytes salt;

    if (!check)
        return NULL;
    check->known = parse_hash(hash, &check->stored);
    if (!check->known)
        check->stored = (struct stored_hash){.iterated = true, .iterations = 1, .salt_size = SALT_SIZE};
    check->cost = MAX(cost, check->stored.iterations);
    salt = BYTES(check->stored.salt, check->stored.salt_size);

    /* Both forms are computed for everyone, so the time does not tell which one is stored. */
    if (!digest_salted(password, salt, salted) || !pbkdf2_start(&check->pbkdf2, password, salt)) {
        password_check_free(heap, check);
        check = NULL;
    } else if (check->stored.iterated) {
        compare_when_due(check);
    } else {
        compare(check, salted);
    }
    wipe(salted, sizeof salted);
    return check;
}

enum password_verdict password_check_step(struct password_check *check, uint32_t iterations)
{
    for (uint32_t i = 0; i < iterations && check->pbkdf2.done < check->cost; i++) {
        if (!pbkdf2_iterate(&check->pbkdf2))
            return PASSWORD_WRONG;
        compare_when_due(check);
    }
    if (check->pbkdf2.done < check->cost)
        return PASSWORD_UNDECIDED;
    return check->known && check->matches ? PASSWORD_RIGHT : PASSWORD_WRONG;
}

void password_check_free(struct heap *heap, struct password_check *check)
{
    if (!check)
        return;
    pbkdf2_end(&check->pbkdf2);
    wipe(check, sizeof *check);
    heap_free(heap, check);
}
