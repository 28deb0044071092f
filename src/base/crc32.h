/* The CRC-32 of ISO 3309, which GPT and PNG use. It goes bit by bit, so it is for small amounts. */
#pragma once

#include "base/base.h"

#define CRC32_POLYNOMIAL 0xedb88320

static inline uint32_t crc32_of(const void *data, size_t size)
{
    uint32_t crc = UINT32_MAX;

    for (const uint8_t *byte = data; size > 0; size--) {
        crc ^= *byte++;
        for (int bit = 0; bit < 8; bit++)
            crc = (crc >> 1) ^ (crc & 1 ? CRC32_POLYNOMIAL : 0);
    }
    return ~crc;
}
