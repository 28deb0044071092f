#include "tests/unit/install/kits.h"

#include <stdio.h>

#include "config/blob.h"
#include "crypto/digest.h"
#include "tests/unit/support/test.h"

static void write_tar_file(struct writer *out, const char *name, const char *suffix, struct bytes contents)
{
    char header[512] = {0};

    snprintf(header, 100, "%s%s", name, suffix);
    snprintf(header + 124, 12, "%011o", (unsigned)contents.size);
    memcpy(header + 257, "ustar", sizeof "ustar");
    write_bytes(out, BYTES(header, sizeof header));
    write_bytes(out, contents);
    write_zeros(out, -contents.size % sizeof header);
}

static void write_member(struct writer *out, const char *name, struct bytes contents)
{
    char memory[200];
    struct writer line = writer_of(memory, sizeof memory);
    uint8_t digest[SHA256_SIZE];

    require(digest_sha256(contents, digest));
    write_hex(&line, BYTES(digest, sizeof digest));
    write_format(&line, "  %s\n", name);
    write_tar_file(out, name, "", contents);
    write_tar_file(out, name, ".sha256", writer_bytes(&line));
}

struct kit test_kit_make(uint8_t release)
{
    static const char *const loaders[] = {"bios-boot.img", "bios-core.img", "BOOTX64.EFI", "BOOTAA64.EFI"};
    static uint8_t archive[ARCHIVE_SIZE];
    static uint8_t filling[KERNEL_SIZE];
    struct writer out = writer_of(archive, sizeof archive);
    struct writer error = {0};
    struct kit kit;

    memset(filling, release, sizeof filling);
    write_member(&out, "kernel", BYTES(filling, sizeof filling));
    write_member(&out, "keys", BYTES_OF("tls.port\ntls.cert\ntls.key\ntls.client_ca\n"));
    for (size_t i = 0; i < ARRAY_SIZE(loaders); i++)
        write_member(&out, loaders[i], BYTES(filling, 512));
    require(kit_write_end(&out, &(struct kit){.release = writer_bytes(&out)}, NO_BYTES, "live"));
    require(kit_open(&kit, writer_bytes(&out), &error));
    return kit;
}

struct bytes test_blob_make(struct arena *arena, uint32_t port)
{
    struct bytes item = BYTES_OF("x");
    struct config config;

    config_set_defaults(&config);
    config.tls.port = port;
    config.tls.cert = config.tls.client_ca = (struct bytes_list){.items = &item, .count = 1};
    config.tls.key = item;
    return config_encode(arena, &config);
}
