/* What would cost most of a seed's time, and show nothing that the first seed has not. */
#include <sanitizer/asan_interface.h>

#include "crypto/self_test.h"
#include "tests/unit/support/fake_env.h"

const char *real_self_test(struct env *env) __asm__("__real_crypto_self_test");
const char *self_test_once(struct env *env) __asm__("__wrap_crypto_self_test");

/* With an env of its own, so that a seed does the same whether it comes first or not. */
const char *self_test_once(struct env *env __attribute__((unused)))
{
    static struct fake_env own;
    static const char *failure;

    if (!own.env.heap) {
        fake_env_init(&own, 1);
        failure = real_self_test(&own.env);
    }
    return failure;
}

/* A report names only the function that allocated. ASAN_OPTIONS=malloc_context_size=30 brings its callers back. */
const char *__asan_default_options(void)
{
    return "malloc_context_size=2:allocator_release_to_os_interval_ms=-1";
}
