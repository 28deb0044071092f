#include "kernel/diag/processor.h"

#include "kernel/arch/aarch64/arm.h"
#include "kernel/cpu.h"

#define IMPLEMENTER_SOFTWARE 0x00

/* By the implementer and the part number of MIDR_EL1. */
static const struct {
    uint8_t implementer;
    uint16_t part;
    const char *name;
} models[] = {
    {0x00, 0x051, "QEMU max"},        {0x41, 0xd03, "Arm Cortex-A53"},  {0x41, 0xd05, "Arm Cortex-A55"},
    {0x41, 0xd07, "Arm Cortex-A57"},  {0x41, 0xd08, "Arm Cortex-A72"},  {0x41, 0xd0b, "Arm Cortex-A76"},
    {0x41, 0xd0c, "Arm Neoverse N1"}, {0x41, 0xd40, "Arm Neoverse V1"}, {0x41, 0xd49, "Arm Neoverse N2"},
    {0x41, 0xd4f, "Arm Neoverse V2"}, {0x41, 0xd84, "Arm Neoverse V3"}, {0x41, 0xd8e, "Arm Neoverse N3"},
    {0x46, 0x001, "Fujitsu A64FX"},   {0xc0, 0xac3, "AmpereOne"},       {0xc0, 0xac4, "AmpereOne A"},
};

/* By Linux's names, in the order of AT_HWCAP's bits. */
static void list_features(struct diag_cpu *cpu)
{
    static const char *const names[] = {[1] = "asimd", [3] = "aes", "pmull",       "sha1",         "sha2",
                                        "crc32",       "atomics",   [17] = "sha3", [21] = "sha512"};
    struct writer out = writer_of(cpu->features, sizeof cpu->features);

    for (size_t bit = 0; bit < ARRAY_SIZE(names); bit++) {
        if (names[bit] && cpu_hwcap() >> bit & 1)
            write_format(&out, "%s%s", out.size > 0 ? " " : "", names[bit]);
    }
    if (cpu_random_name(CPU_RANDOM_GENERATOR))
        write_format(&out, " rng");
    writer_string(&out);
}

bool processor_identify(struct diag_cpu *cpu)
{
    uint64_t id = REGISTER_READ(midr_el1);
    unsigned implementer = id >> 24 & 0xff;
    unsigned part = id >> 4 & 0xfff;

    DIAG_SET(cpu->model, "implementer 0x%02x, part 0x%03x", implementer, part);
    for (size_t i = 0; i < ARRAY_SIZE(models); i++) {
        if (models[i].implementer == implementer && models[i].part == part)
            DIAG_SET(cpu->model, "%s r%up%u", models[i].name, ID_FIELD(id, 20), ID_FIELD(id, 0));
    }
    list_features(cpu);
    return implementer == IMPLEMENTER_SOFTWARE;
}

static void add_in_chain(uint64_t rounds)
{
    for (uint64_t value = 1; rounds > 0; rounds--)
        __asm__ volatile(CHAIN_OF("add %0, %0, %1") : "+&r"(value) : "r"(rounds));
}

static void reverse_in_chain(uint64_t rounds)
{
    for (uint64_t value = 1; rounds > 0; rounds--)
        __asm__ volatile(CHAIN_OF("rbit %0, %0") : "+r"(value));
}

const struct chains processor_chains = {.simple = add_in_chain, .awkward = reverse_in_chain};
