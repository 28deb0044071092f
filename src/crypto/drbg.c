/* OpenSSL's CTR_DRBG with AES-256 and the derivation function.
 *
 * OpenSSL insists that a generator has a parent to draw from. Ours holds only a public constant, so
 * no copy of a seed is left in it: every seed goes in as the entropy input of a reseed.
 */
#include "crypto/drbg.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>

#define STRENGTH_BITS 256
#define CONSTANT_SIZE 32
#define BATCH_SIZE    512 /* each request changes the AES key, which small draws should not pay for */

struct drbg {
    struct random random;
    struct heap *heap;
    EVP_RAND_CTX *generator;
    size_t left; /* at the end of `batch`; what was drawn is wiped */
    uint8_t batch[BATCH_SIZE];
};

static EVP_RAND_CTX *instantiate(const char *algorithm, EVP_RAND_CTX *parent, const OSSL_PARAM *parameters)
{
    static const uint8_t personalisation[] = "KeelMQ";
    EVP_RAND *method = EVP_RAND_fetch(NULL, algorithm, NULL);
    EVP_RAND_CTX *context = method ? EVP_RAND_CTX_new(method, parent) : NULL;

    EVP_RAND_free(method);
    if (context &&
        EVP_RAND_instantiate(context, STRENGTH_BITS, 0, personalisation, sizeof personalisation - 1, parameters) == 1)
        return context;
    EVP_RAND_CTX_free(context);
    return NULL;
}

static EVP_RAND_CTX *create_generator(void)
{
    uint8_t constant[CONSTANT_SIZE] = {0};
    unsigned strength = STRENGTH_BITS;
    unsigned never = 0;
    int64_t never_s = 0;
    const OSSL_PARAM of_parent[] = {
        OSSL_PARAM_uint(OSSL_RAND_PARAM_STRENGTH, &strength),
        OSSL_PARAM_octet_string(OSSL_RAND_PARAM_TEST_ENTROPY, constant, sizeof constant),
        OSSL_PARAM_octet_string(OSSL_RAND_PARAM_TEST_NONCE, constant, sizeof constant / 2),
        OSSL_PARAM_END,
    };
    const OSSL_PARAM of_generator[] = {
        OSSL_PARAM_utf8_string(OSSL_DRBG_PARAM_CIPHER, "AES-256-CTR", sizeof "AES-256-CTR" - 1),
        OSSL_PARAM_uint(OSSL_DRBG_PARAM_RESEED_REQUESTS, &never),
        OSSL_PARAM_int64(OSSL_DRBG_PARAM_RESEED_TIME_INTERVAL, &never_s),
        OSSL_PARAM_END,
    };
    EVP_RAND_CTX *parent = instantiate("TEST-RAND", NULL, of_parent);
    EVP_RAND_CTX *generator = parent ? instantiate("CTR-DRBG", parent, of_generator) : NULL;

    EVP_RAND_CTX_free(parent); /* the generator holds its own reference */
    return generator;
}

static void refill(struct drbg *drbg)
{
    int generated = EVP_RAND_generate(drbg->generator, drbg->batch, BATCH_SIZE, STRENGTH_BITS, 0, NULL, 0);

    ASSERT(generated == 1);
    drbg->left = BATCH_SIZE;
}

static void fill(struct random *random, void *to, size_t size)
{
    struct drbg *drbg = CONTAINER_OF(random, struct drbg, random);

    for (size_t done = 0; done < size;) {
        if (drbg->left == 0)
            refill(drbg);

        size_t count = MIN(size - done, drbg->left);
        uint8_t *next = drbg->batch + BATCH_SIZE - drbg->left;

        memcpy((uint8_t *)to + done, next, count);
        wipe(next, count);
        drbg->left -= count;
        done += count;
    }
}

struct drbg *drbg_create(struct heap *heap, const uint8_t seed[DRBG_SEED_SIZE])
{
    struct drbg *drbg = HEAP_NEW(heap, struct drbg);

    if (!drbg)
        return NULL;
    drbg->random.fill = fill;
    drbg->heap = heap;
    drbg->generator = create_generator();
    if (!drbg->generator) {
        drbg_destroy(drbg);
        return NULL;
    }
    drbg_reseed(drbg, seed);
    return drbg;
}

void drbg_destroy(struct drbg *drbg)
{
    if (!drbg)
        return;
    EVP_RAND_CTX_free(drbg->generator);
    wipe(drbg->batch, sizeof drbg->batch);
    heap_free(drbg->heap, drbg);
}

void drbg_reseed(struct drbg *drbg, const uint8_t seed[DRBG_SEED_SIZE])
{
    int reseeded = EVP_RAND_reseed(drbg->generator, 0, seed, DRBG_SEED_SIZE, NULL, 0);

    ASSERT(reseeded == 1);
    refill(drbg); /* so that the very next byte depends on the seed */
}

struct random *drbg_random(struct drbg *drbg)
{
    return &drbg->random;
}
