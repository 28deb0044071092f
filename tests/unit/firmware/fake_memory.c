#include "tests/unit/firmware/fake_memory.h"

#include <stdlib.h>

#include "tests/unit/support/test.h"

struct fake_view {
    struct fake_view *next;
    uint8_t data[];
};

static struct bytes view(struct physical_memory *physical, uint64_t address, size_t size)
{
    struct fake_memory *memory = CONTAINER_OF(physical, struct fake_memory, physical);
    struct bytes found = bytes_first(bytes_after(writer_bytes(&memory->out), address - memory->start), size);
    struct fake_view *copy;

    if (found.size != size)
        return NO_BYTES;
    copy = malloc(sizeof *copy + size);
    require(copy);
    copy->next = memory->views;
    memory->views = copy;
    bytes_copy(copy->data, found);
    return BYTES(copy->data, size);
}

void fake_memory_init(struct fake_memory *memory, uint64_t start)
{
    *memory = (struct fake_memory){.physical = {view}, .start = start};
    memory->out = writer_of(memory->contents, sizeof memory->contents);
}

static void check_ranges(const struct ranges *set)
{
    require(set->count <= RANGES_MAX);
    for (unsigned index = 0; index < set->count; index++) {
        require(set->at[index].start < set->at[index].end && set->at[index].end <= PHYSICAL_LIMIT);
        require(index == 0 || set->at[index - 1].end < set->at[index].start);
    }
}

bool fake_memory_parse(struct fake_memory *memory, fake_parser *parse, struct machine *machine)
{
    bool parsed;

    require(!memory->out.failed);
    *machine = (struct machine){0};
    parsed = parse(machine, &memory->physical);
    while (memory->views) {
        struct fake_view *next = memory->views->next;

        free(memory->views);
        memory->views = next;
    }

    check_ranges(&machine->ram);
    check_ranges(&machine->reserved);
    check_ranges(&machine->gic.redistributors);
    require(machine->module.start <= machine->module.end && machine->module.end <= PHYSICAL_LIMIT);
    require(machine->cpu_count <= MAX_CORES && machine->virtio_count <= MACHINE_VIRTIO_MAX);
    require(machine->apic.ioapic_count <= MACHINE_IOAPICS_MAX && machine->seed_size <= MACHINE_SEED_MAX);
    require(machine->pci.first_bus <= machine->pci.last_bus && machine->uart.register_shift <= 2);
    require(memchr(machine->command_line, '\0', sizeof machine->command_line));
    return parsed;
}

static void parse_with(struct fake_memory *memory, fake_parser *parse, size_t offset, size_t size, uint8_t value)
{
    uint8_t saved[sizeof(uint32_t)];
    struct machine machine;

    memcpy(saved, memory->contents + offset, size);
    memset(memory->contents + offset, value, size);
    if (memcmp(saved, memory->contents + offset, size) != 0)
        fake_memory_parse(memory, parse, &machine);
    memcpy(memory->contents + offset, saved, size);
}

void fake_memory_parse_damaged(struct fake_memory *memory, fake_parser *parse)
{
    size_t size = memory->out.size;
    struct machine machine;

    for (memory->out.size = 0; memory->out.size < size; memory->out.size++)
        fake_memory_parse(memory, parse, &machine);
    for (size_t offset = 0; offset + sizeof(uint32_t) <= size; offset++) {
        parse_with(memory, parse, offset, 1, 0);
        parse_with(memory, parse, offset, 1, 1);
        parse_with(memory, parse, offset, 1, memory->contents[offset] ^ 0x80);
        parse_with(memory, parse, offset, sizeof(uint32_t), 0xff);
    }
}
