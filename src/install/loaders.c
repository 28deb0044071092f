#include "install/loaders.h"

#include "install/blocks.h"

#define BIOS_SECTOR_SIZE 512
#define MBR_CODE_SIZE    440

/* A loader's place ends with the digest of the rest. The BIOS's has a copy of the MBR's code before that. */
#define DIGEST_AT   (ESP_LOADER_SIZE - SHA256_SIZE)
#define MBR_COPY_AT (ESP_LOADER_SIZE - BIOS_SECTOR_SIZE)

/* GRUB's boot.img names the first sector of its core, and that one names the rest. */
#define BOOT_CORE_SECTOR_AT 0x5c
#define BOOT_DRIVE_CHECK_AT 0x66 /* a jump over the code that mends a wrong drive number */
#define CORE_REST_SECTOR_AT 0x1f4
#define TWO_NOPS            0x9090

enum loader {
    LOADER_BIOS,
    LOADER_X86_64,
    LOADER_AARCH64,
    LOADER_COUNT,
};

static const char *const members[LOADER_COUNT] = {"bios-core.img", "BOOTX64.EFI", "BOOTAA64.EFI"};

bool loaders_are_in(const struct kit *kit)
{
    for (enum loader loader = 0; loader < LOADER_COUNT; loader++) {
        size_t size = kit_member(kit, members[loader]).size;

        if (size < BIOS_SECTOR_SIZE || size > MBR_COPY_AT)
            return false;
    }
    return kit_member(kit, "bios-boot.img").size == BIOS_SECTOR_SIZE;
}

static void link_for_bios(uint8_t *place, const struct kit *kit, uint64_t offset)
{
    uint8_t *mbr = place + MBR_COPY_AT;

    bytes_copy(mbr, bytes_first(kit_member(kit, "bios-boot.img"), MBR_CODE_SIZE));
    store_le64(mbr + BOOT_CORE_SECTOR_AT, offset / BIOS_SECTOR_SIZE);
    store_le16(mbr + BOOT_DRIVE_CHECK_AT, TWO_NOPS);
    store_le64(place + CORE_REST_SECTOR_AT, offset / BIOS_SECTOR_SIZE + 1);
}

static bool take_digest(struct volume *volume, const uint8_t *place, uint8_t *digest)
{
    return digest_sha256(BYTES(place, DIGEST_AT), digest) || volume_fail(volume, "there is not enough memory");
}

/* Leaves in `place` what the disk has there. */
static bool ensure(struct volume *volume, enum loader loader, uint64_t offset, const struct kit *kit, bool is_new,
                   uint8_t *place)
{
    uint8_t digest[SHA256_SIZE];

    if (!is_new) {
        if (!volume_read_disk(volume, offset, place, ESP_LOADER_SIZE) || !take_digest(volume, place, digest))
            return false;
        if (memcmp(digest, place + DIGEST_AT, sizeof digest) == 0)
            return true;
        log_warning(volume->host->env->log, "install: replacing the damaged boot loader %s", members[loader]);
    }
    memset(place, 0, ESP_LOADER_SIZE);
    bytes_copy(place, kit_member(kit, members[loader]));
    if (loader == LOADER_BIOS)
        link_for_bios(place, kit, offset);
    return take_digest(volume, place, place + DIGEST_AT) && blocks_put(volume, offset, BYTES(place, ESP_LOADER_SIZE));
}

/* The first partition table may share its block. The second one is sound, since the store was opened for writing. */
static bool ensure_mbr(struct volume *volume, struct bytes code)
{
    return volume_read_disk(volume, 0, volume->scratch, BIOS_SECTOR_SIZE) &&
           (bytes_equal(BYTES(volume->scratch, code.size), code) || blocks_put(volume, 0, code));
}

bool loaders_ensure(struct volume *volume, const struct loader_places *places, const struct kit *kit, bool are_new,
                    uint8_t *work)
{
    if (!ensure(volume, LOADER_X86_64, places->efi.offset + ESP_LOADER_X86_64, kit, are_new, work) ||
        !ensure(volume, LOADER_AARCH64, places->efi.offset + ESP_LOADER_AARCH64, kit, are_new, work))
        return false;
    if (volume->disk->sector_size != BIOS_SECTOR_SIZE) {
        log_warning(volume->host->env->log, "install: a BIOS cannot boot from sectors of %u bytes, so use UEFI",
                    volume->disk->sector_size);
        return true;
    }
    return ensure(volume, LOADER_BIOS, places->bios.offset, kit, are_new, work) &&
           ensure_mbr(volume, BYTES(work + MBR_COPY_AT, MBR_CODE_SIZE));
}
