#include "base/hash.h"

struct sip {
    uint64_t v0, v1, v2, v3;
};

static inline void sip_rounds(struct sip *sip, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        sip->v0 += sip->v1;
        sip->v2 += sip->v3;
        sip->v1 = __builtin_rotateleft64(sip->v1, 13) ^ sip->v0;
        sip->v3 = __builtin_rotateleft64(sip->v3, 16) ^ sip->v2;
        sip->v0 = __builtin_rotateleft64(sip->v0, 32);
        sip->v2 += sip->v1;
        sip->v0 += sip->v3;
        sip->v1 = __builtin_rotateleft64(sip->v1, 17) ^ sip->v2;
        sip->v3 = __builtin_rotateleft64(sip->v3, 21) ^ sip->v0;
        sip->v2 = __builtin_rotateleft64(sip->v2, 32);
    }
}

static inline void sip_absorb(struct sip *sip, uint64_t word, unsigned rounds)
{
    sip->v3 ^= word;
    sip_rounds(sip, rounds);
    sip->v0 ^= word;
}

static inline __attribute__((always_inline)) uint64_t siphash(const struct hash_key *key, struct bytes bytes,
                                                              unsigned word_rounds, unsigned final_rounds)
{
    struct sip sip = {
        .v0 = key->words[0] ^ load_be64("somepseu"),
        .v1 = key->words[1] ^ load_be64("dorandom"),
        .v2 = key->words[0] ^ load_be64("lygenera"),
        .v3 = key->words[1] ^ load_be64("tedbytes"),
    };
    size_t whole = ALIGN_DOWN(bytes.size, sizeof(uint64_t));
    uint64_t last = (uint64_t)bytes.size << 56;

    for (size_t i = 0; i < whole; i += sizeof(uint64_t))
        sip_absorb(&sip, load_le64(bytes.data + i), word_rounds);
    for (size_t i = whole; i < bytes.size; i++)
        last |= (uint64_t)bytes.data[i] << (8 * (i - whole));
    sip_absorb(&sip, last, word_rounds);

    sip.v2 ^= 0xff;
    sip_rounds(&sip, final_rounds);
    return sip.v0 ^ sip.v1 ^ sip.v2 ^ sip.v3;
}

uint64_t hash_bytes(const struct hash_key *key, struct bytes bytes)
{
    return siphash(key, bytes, 1, 3);
}

uint64_t hash_bytes_strong(const struct hash_key *key, struct bytes bytes)
{
    return siphash(key, bytes, 2, 4);
}
