#include "store/superblock.h"

#include "base/hash.h"

#define MAGIC        "KEELMQSB"
#define CHECKED_SIZE (SUPERBLOCK_SIZE - CHECKSUM_SIZE)

_Static_assert(sizeof(struct superblock) == 512, "the superblock has no padding on any CPU");

static uint64_t checksum_of(const uint8_t *block)
{
    return hash_bytes(&(struct hash_key){0}, BYTES(block, CHECKED_SIZE));
}

void superblock_write(uint8_t *to, const struct superblock *super)
{
    memset(to, 0, SUPERBLOCK_SIZE);
    memcpy(to, super, sizeof *super);
    bytes_copy(to, BYTES_OF(MAGIC));
    store_le64(to + CHECKED_SIZE, checksum_of(to));
}

static bool has_sound_geometry(const struct superblock *super)
{
    return super->block_size >= BLOCK_SIZE_MIN && super->block_size <= BLOCK_SIZE_MAX &&
           (super->block_size & (super->block_size - 1)) == 0 && super->chunk_size >= MIB &&
           super->chunk_size <= CHUNK_SIZE_MAX && super->chunk_size % MIB == 0 && super->telemetry_shares >= 1 &&
           super->telemetry_shares <= STORE_TELEMETRY_SHARES_MAX && super->stripes >= 1 &&
           super->stripes <= STRIPES_MAX;
}

static bool has_sound_state(const struct superblock *super)
{
    uint64_t pages = superblock_region_size(super, REGION_DATABASE) / super->block_size;
    const struct superblock_ring *ring = &super->ring;

    return super->database_state <= DATABASE_RESTORING && super->newest_backup < STORE_BACKUPS &&
           MAX(super->backups[0].pages, super->backups[1].pages) <= pages &&
           ring->wrap <= super->stripes * super->telemetry_shares && ring->first_slot < ring->wrap &&
           ring->count <= ring->wrap;
}

enum superblock_verdict superblock_parse(const uint8_t *from, struct superblock *out)
{
    memcpy(out, from, sizeof *out);
    if (!bytes_equal(BYTES(out->magic, sizeof out->magic), BYTES_OF(MAGIC)) ||
        load_le64(from + CHECKED_SIZE) != checksum_of(from))
        return SUPERBLOCK_DAMAGED;
    if (out->version > STORE_FORMAT_VERSION || (out->required_features & ~FEATURE_ACCESS_STATE) != 0)
        return SUPERBLOCK_NEWER;
    return out->version > 0 && has_sound_geometry(out) && has_sound_state(out) ? SUPERBLOCK_SOUND : SUPERBLOCK_DAMAGED;
}

static uint32_t stripe_chunks(const struct superblock *super)
{
    return REGION_TELEMETRY + super->telemetry_shares;
}

static uint32_t shares_of(const struct superblock *super, enum region region)
{
    return region == REGION_TELEMETRY ? super->telemetry_shares : 1;
}

uint32_t superblock_stripes_in(const struct superblock *super, uint64_t partition_size)
{
    uint64_t chunks = partition_size / super->chunk_size;

    return chunks > FIXED_CHUNKS ? (uint32_t)MIN((chunks - FIXED_CHUNKS) / stripe_chunks(super), STRIPES_MAX) : 0;
}

uint64_t superblock_region_size(const struct superblock *super, enum region region)
{
    return (uint64_t)super->stripes * shares_of(super, region) * super->chunk_size;
}

uint64_t superblock_locate(const struct superblock *super, enum region region, uint64_t offset)
{
    uint64_t chunk = offset / super->chunk_size;
    uint64_t stripe = chunk / shares_of(super, region);
    uint64_t within_stripe = region + chunk % shares_of(super, region);

    return (FIXED_CHUNKS + stripe * stripe_chunks(super) + within_stripe) * super->chunk_size +
           offset % super->chunk_size;
}

uint64_t superblock_checksum(const struct superblock *super, enum region region, uint64_t place, struct bytes bytes)
{
    struct hash_key key = {{load_le64(super->id) ^ region, load_le64(super->id + sizeof(uint64_t)) ^ place}};

    return hash_bytes(&key, bytes);
}
