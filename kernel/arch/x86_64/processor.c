#include "kernel/diag/processor.h"

#include "base/text.h"
#include "kernel/arch/x86_64/x86.h"

#define CPUID_HYPERVISOR 0x40000000
#define CPUID_EXTENDED   0x80000000
#define CPUID_BRAND      0x80000002 /* and the next two */
#define CPUID_POWER      0x80000007
#define BIT_HYPERVISOR   31 /* CPUID_FEATURES, ecx */

#define EMULATOR "QEMU, emulating"

static struct cpuid cpuid_extended(uint32_t leaf)
{
    return leaf <= cpuid(CPUID_EXTENDED).eax ? cpuid(leaf) : (struct cpuid){0};
}

static void name_model(struct diag_cpu *cpu)
{
    struct cpuid brand[] = {cpuid_extended(CPUID_BRAND), cpuid_extended(CPUID_BRAND + 1),
                            cpuid_extended(CPUID_BRAND + 2)};
    struct bytes text = BYTES(brand, sizeof brand);

    text = text_trim(bytes_split(&text, '\0'));
    DIAG_SET(cpu->model, "%.*s", BYTES_ARG(text));
}

static void name_hypervisor(struct diag_cpu *cpu)
{
    static const char *const names[][2] = {
        {"KVMKVMKVM", "KVM"},       {"TCGTCGTCGTCG", EMULATOR}, {"Microsoft Hv", "Hyper-V"},
        {"VMwareVMware", "VMware"}, {"XenVMMXenVMM", "Xen"},    {"VBoxVBoxVBox", "VirtualBox"},
    };
    struct cpuid id = cpuid(CPUID_HYPERVISOR);
    uint32_t signature[] = {id.ebx, id.ecx, id.edx, 0};
    const char *name = (const char *)signature;

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (strcmp((const char *)signature, names[i][0]) == 0)
            name = names[i][1];
    }
    DIAG_SET(cpu->hypervisor, "%s", name);
}

/* By Linux's names. Intel's manual, volume 2A, CPUID. */
static void list_features(struct diag_cpu *cpu)
{
    struct cpuid basic = cpuid(CPUID_FEATURES);
    struct cpuid more = cpuid_basic(CPUID_MORE_FEATURES);
    const struct {
        const char *name;
        uint32_t word;
        unsigned bit;
    } features[] = {
        {"aes", basic.ecx, 25},    {"pclmulqdq", basic.ecx, 1}, {"vaes", more.ecx, 9},
        {"sha_ni", more.ebx, 29},  {"sse4_2", basic.ecx, 20},   {"avx2", more.ebx, 5},
        {"avx512f", more.ebx, 16}, {"bmi2", more.ebx, 8},       {"adx", more.ebx, 19},
        {"rdrand", basic.ecx, 30}, {"rdseed", more.ebx, 18},    {"nonstop_tsc", cpuid_extended(CPUID_POWER).edx, 8},
    };
    struct writer out = writer_of(cpu->features, sizeof cpu->features);

    for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
        if (features[i].word >> features[i].bit & 1)
            write_format(&out, "%s%s", out.size > 0 ? " " : "", features[i].name);
    }
    writer_string(&out);
}

bool processor_identify(struct diag_cpu *cpu)
{
    name_model(cpu);
    list_features(cpu);
    if (cpuid(CPUID_FEATURES).ecx >> BIT_HYPERVISOR)
        name_hypervisor(cpu);
    return strcmp(cpu->hypervisor, EMULATOR) == 0;
}

/* Not of a constant, which some processors add in no time. */
static void add_in_chain(uint64_t rounds)
{
    for (uint64_t value = 1; rounds > 0; rounds--)
        __asm__ volatile(CHAIN_OF("add %1, %0") : "+&r"(value) : "r"(rounds) : "cc");
}

static void rotate_in_chain(uint64_t rounds)
{
    for (uint64_t value = 1; rounds > 0; rounds--)
        __asm__ volatile(CHAIN_OF("rcl $1, %0") : "+r"(value) : : "cc");
}

const struct chains processor_chains = {.simple = add_in_chain, .awkward = rotate_in_chain};
