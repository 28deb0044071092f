/* What the parsers of ACPI's tables share. Sections are those of ACPI 6.5. */
#pragma once

#include "base/reader.h"
#include "base/text.h"
#include "kernel/firmware/firmware.h"

/* The generic address structure, 5.2.3.2 */
#define ADDRESS_SPACE        0
#define ADDRESS_WIDTH        1
#define ADDRESS_VALUE        4
#define ADDRESS_SPACE_MEMORY 0
#define ADDRESS_SPACE_PORT   1

/* Tables grow with each revision, so a field beyond the end is 0, which means "none". */
static inline uint64_t acpi_field(struct bytes table, size_t offset, size_t size)
{
    struct reader in = reader_of(bytes_after(table, offset));
    uint64_t value = 0;

    read_copy(&in, &value, size);
    return value;
}

/* What follows the first `mark`. */
static inline struct bytes acpi_after(struct bytes aml, struct bytes mark)
{
    return bytes_after(aml, text_find(aml, mark) + mark.size);
}

/* The first extended interrupt among a device's resources. */
struct line acpi_first_interrupt(struct bytes aml);

/* These take whole tables. Some firmware has the type of the "off" state in an SSDT. */
void acpi_parse_power(struct machine_power *power, struct bytes fadt, struct bytes dsdt);
void acpi_scan_off_type(struct machine_power *power, struct bytes table);
