/* Linked last, so that it runs after every scenario. */
#include <stdio.h>

#include "tests/sim/allocations/failures.h"
#include "tests/unit/support/test.h"

/* The files with sites that only a platform, the installer, the diagnostics or the tool reaches.
 * Any other site must fail in a node. */
static const char *const outside_a_node[] = {
    "src/config/encode.c",
    "src/config/envelope.c",
    "src/crypto/drbg.c",
    "src/crypto/pki",
    "src/crypto/primitives.c",
    "src/crypto/signature.c",
    "src/diag/",
    "src/draw/",
    "src/install/",
    "src/store/offline.c",
    "src/tls/client.c",
};

static bool may_fail_elsewhere(const struct allocation_site *site)
{
    for (size_t i = 0; i < ARRAY_SIZE(outside_a_node); i++) {
        if (bytes_start_with(bytes_from_string(site->file), bytes_from_string(outside_a_node[i])))
            return true;
    }
    return false;
}

TEST(every_site_has_failed)
{
    size_t count;
    const struct allocation_site *sites = allocation_sites(&count);
    size_t in_node = 0;
    size_t elsewhere = 0;

    for (const struct allocation_site *site = sites; site < sites + count; site++) {
        if (site->failures_in_node > 0)
            in_node++;
        else if (site->failures_elsewhere > 0 && may_fail_elsewhere(site))
            elsewhere++;
        else
            fprintf(stderr, "%s:%u: no scenario reaches this %s\n", site->file, site->line, site->allocator);
    }
    printf("Of %zu sites, %zu have failed in a node and %zu outside one, in %llu failures.\n", count, in_node,
           elsewhere, (unsigned long long)failures.count);
    assert_true(count > 0);
    assert_int_equal(in_node + elsewhere, count);
}
