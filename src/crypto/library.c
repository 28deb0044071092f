#include "crypto/library.h"

#include <openssl/core_dispatch.h>
#include <openssl/crypto.h>
#include <openssl/provider.h>
#include <openssl/rand.h>

#define PROVIDER_NAME "keelmq"

/* OpenSSL takes randomness from outside only through a provider. This one offers nothing else. */
struct random_provider {
    struct random *random;
};

static int provider_fill(void *context, int which, void *to, size_t size, unsigned strength)
{
    struct random_provider *provider = context;

    (void)which;
    (void)strength;
    random_fill(provider->random, to, size);
    return 1;
}

static void provider_end(void *context)
{
    OPENSSL_free(context);
}

static int provider_start(const OSSL_CORE_HANDLE *handle, const OSSL_DISPATCH *in, const OSSL_DISPATCH **out,
                          void **context)
{
    static const OSSL_DISPATCH functions[] = {
        {OSSL_FUNC_PROVIDER_RANDOM_BYTES, (void (*)(void))provider_fill},
        {OSSL_FUNC_PROVIDER_TEARDOWN, (void (*)(void))provider_end},
        OSSL_DISPATCH_END,
    };

    (void)handle;
    (void)in;
    *out = functions;
    *context = OPENSSL_zalloc(sizeof(struct random_provider));
    return *context != NULL;
}

static bool load_providers(struct crypto_library *library, struct random *random)
{
    struct random_provider *provider;

    if (OSSL_PROVIDER_add_builtin(library->context, PROVIDER_NAME, provider_start) != 1)
        return false;
    library->algorithms = OSSL_PROVIDER_load(library->context, "default");
    library->randomness = OSSL_PROVIDER_load(library->context, PROVIDER_NAME);
    if (!library->algorithms || !library->randomness)
        return false;
    provider = OSSL_PROVIDER_get0_provider_ctx(library->randomness);
    provider->random = random;
    return RAND_set1_random_provider(library->context, library->randomness) == 1;
}

bool crypto_library_open(struct crypto_library *library, struct random *random)
{
    *library = (struct crypto_library){.context = OSSL_LIB_CTX_new()};
    if (library->context && load_providers(library, random))
        return true;
    crypto_library_close(library);
    return false;
}

void crypto_library_close(struct crypto_library *library)
{
    if (library->randomness)
        OSSL_PROVIDER_unload(library->randomness);
    if (library->algorithms)
        OSSL_PROVIDER_unload(library->algorithms);
    OSSL_LIB_CTX_free(library->context);
    *library = (struct crypto_library){0};
}
