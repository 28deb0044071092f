/* The interrupt controller: GICv2 with a v2m frame for MSIs, or GICv3 with an ITS (its.c) or such a frame. */
#include "kernel/arch.h"
#include "kernel/arch/aarch64/arm.h"
#include "kernel/core.h"
#include "kernel/io.h"
#include "kernel/memory/map.h"
#include "kernel/memory/pages.h"
#include "kernel/panic.h"
#include "kernel/spinlock.h"

#define ID_WAKE        0
#define ID_STOP        1
#define ID_USUAL_TIMER 27
#define ID_FIRST_SPI   32
#define ID_SPECIAL     1020 /* these four mean that nothing is pending */
#define ID_SPECIAL_END 1024

/* The distributor. A redistributor's second frame has the same arrays, for its core's first 32 ids. */
#define GICD_CONTROL        0x0000
#define GICD_TYPE           0x0004
#define GICD_GROUP          0x0080
#define GICD_ENABLE         0x0100
#define GICD_DISABLE        0x0180
#define GICD_DEACTIVATE     0x0380
#define GICD_PRIORITY       0x0400
#define GICD_TARGETS        0x0800
#define GICD_TRIGGER        0x0c00
#define GICD_SIGNAL         0x0f00
#define GICD_ROUTE          0x6000
#define GICD_SIZE           (64 * KIB)
#define CONTROL_ENABLED_V2  0x01
#define CONTROL_ENABLED_V3  0x13 /* with routing by affinity */
#define CONTROL_BUSY        (1u << 31)
#define TYPE_LINES(type)    ((((type) & 0x1f) + 1) * 32)
#define TRIGGER_EDGE        0x2u
#define SIGNAL_TARGET_SHIFT 16

#define GICC_CONTROL     0x00
#define GICC_MASK        0x04
#define GICC_ACKNOWLEDGE 0x0c
#define GICC_END         0x10
#define GICC_ID          0x3ff
#define MASK_OPEN        0xf0

#define GICR_WAKER          0x14
#define GICR_FRAME_SIZE     (64 * KIB)
#define TYPE_HAS_VIRTUAL    0x02 /* two more frames follow */
#define TYPE_LAST           0x10
#define WAKER_SLEEP         0x02
#define WAKER_ASLEEP        0x04
#define SYSTEM_REGISTERS_ON 0x1
#define NO_BYPASS           0x6
#define PFR0_GIC            24

#define V2M_TYPE        0x08
#define V2M_SET         0x40
#define V2M_FIRST(type) ((type) >> 16 & 0x3ff)
#define V2M_COUNT(type) ((type) & 0x3ff)

struct gic_core {
    uint64_t target; /* GICv2: its bit in a list of CPUs. GICv3: its affinity. */
    uint32_t v2m_id;
};

static const struct machine *described;
static bool is_v3;
static bool has_its;
static uint32_t line_count;
static uint32_t timer_id;
static volatile void *distributor;
static volatile void *cpu_interface;
static volatile uint8_t *redistributor_regions[RANGES_MAX];
static struct gic_core cores[MAX_CORES];
static uint8_t slots[ID_SPECIAL]; /* one more than the slot of each routed line */
static uint32_t v2m_next;
static uint32_t v2m_end;

static void *must_map(uint64_t address, size_t size)
{
    void *registers = address != 0 ? (void *)map_device(address, size) : NULL;

    if (!registers)
        panic("the firmware describes no interrupt controller that can be used");
    return registers;
}

static void write_bit(volatile void *base, size_t array, uint32_t id)
{
    mmio_write32(base, array + id / 32 * sizeof(uint32_t), 1u << id % 32);
}

/* Turns 32 interrupts off, and gives them the one priority and group that we use. */
static void reset_block(volatile void *base, uint32_t first_id)
{
    mmio_write32(base, GICD_DISABLE + first_id / 8, UINT32_MAX);
    mmio_write32(base, GICD_DEACTIVATE + first_id / 8, UINT32_MAX);
    mmio_write32(base, GICD_GROUP + first_id / 8, is_v3 ? UINT32_MAX : 0);
    for (uint32_t id = first_id; id < first_id + 32; id += sizeof(uint32_t))
        mmio_write32(base, GICD_PRIORITY + id, GIC_PRIORITY * 0x01010101u);
}

static void control_distributor(uint32_t value)
{
    mmio_write32(distributor, GICD_CONTROL, value);
    while (is_v3 && (mmio_read32(distributor, GICD_CONTROL) & CONTROL_BUSY))
        spin_pause();
}

void gic_init(const struct machine *machine)
{
    const struct machine_gic *gic = &machine->gic;

    described = machine;
    is_v3 = gic->version != 0 ? gic->version >= 3 : ID_FIELD(REGISTER_READ(id_aa64pfr0_el1), PFR0_GIC) != 0;
    timer_id = gic->timer_line > ID_STOP && gic->timer_line < ID_FIRST_SPI ? gic->timer_line : ID_USUAL_TIMER;
    distributor = must_map(gic->distributor, is_v3 ? GICD_SIZE : PAGE_SIZE);
    if (!is_v3)
        cpu_interface = must_map(gic->cpu_interface, PAGE_SIZE);
    for (unsigned index = 0; index < gic->redistributors.count; index++) {
        struct range region = gic->redistributors.at[index];

        redistributor_regions[index] = must_map(region.start, range_size(region));
    }

    line_count = MIN(TYPE_LINES(mmio_read32(distributor, GICD_TYPE)), (uint32_t)ID_SPECIAL);
    control_distributor(0);
    for (uint32_t id = ID_FIRST_SPI; id < line_count; id += 32)
        reset_block(distributor, id);
    control_distributor(is_v3 ? CONTROL_ENABLED_V3 : CONTROL_ENABLED_V2);

    has_its = is_v3 && gic->its != 0 && its_init(gic->its);
    if (gic->v2m != 0) {
        uint32_t type = mmio_read32(must_map(gic->v2m, PAGE_SIZE), V2M_TYPE);

        v2m_next = V2M_FIRST(type);
        v2m_end = v2m_next + V2M_COUNT(type);
    }
}

bool gic_prepare_core(unsigned core)
{
    return !has_its || its_prepare_core(core);
}

static volatile uint8_t *find_redistributor(uint64_t id, uint64_t *address)
{
    const struct ranges *regions = &described->gic.redistributors;
    uint32_t affinity = (uint32_t)(id >> 32 << 24 | (id & 0xffffff));

    for (unsigned index = 0; index < regions->count; index++) {
        uint64_t size = range_size(regions->at[index]);
        uint64_t type = 0;

        for (uint64_t offset = 0; offset + 2 * GICR_FRAME_SIZE <= size && !(type & TYPE_LAST);
             offset += (type & TYPE_HAS_VIRTUAL ? 4 : 2) * GICR_FRAME_SIZE) {
            type = mmio_read64(redistributor_regions[index], offset + GICR_TYPE);
            *address = regions->at[index].start + offset;
            if (type >> 32 == affinity)
                return redistributor_regions[index] + offset;
        }
    }

    *address = 0;
    for (unsigned cpu = 0; cpu < described->cpu_count; cpu++) {
        if (described->cpus[cpu].id == id)
            *address = described->cpus[cpu].redistributor;
    }
    return must_map(*address, 2 * GICR_FRAME_SIZE);
}

static void enable_private_interrupts(volatile void *base)
{
    reset_block(base, 0);
    mmio_write32(base, GICD_ENABLE, 1u << ID_WAKE | 1u << ID_STOP | 1u << timer_id);
}

static void init_core_v2(unsigned core)
{
    /* Each CPU reads its own bit here, unless it is the only one. */
    cores[core].target = MAX(mmio_read8(distributor, GICD_TARGETS), (uint8_t)1);
    enable_private_interrupts(distributor);
    mmio_write32(cpu_interface, GICC_MASK, MASK_OPEN);
    mmio_write32(cpu_interface, GICC_CONTROL, CONTROL_ENABLED_V2);
}

static void init_core_v3(unsigned core)
{
    uint64_t address;
    volatile uint8_t *redistributor = find_redistributor(arch_cpu_id(), &address);

    cores[core].target = arch_cpu_id();
    mmio_write32(redistributor, GICR_WAKER, mmio_read32(redistributor, GICR_WAKER) & ~WAKER_SLEEP);
    while (mmio_read32(redistributor, GICR_WAKER) & WAKER_ASLEEP)
        spin_pause();
    enable_private_interrupts(redistributor + GICR_FRAME_SIZE);
    if (has_its)
        its_init_core(core, redistributor, address);

    REGISTER_WRITE(icc_sre_el1, SYSTEM_REGISTERS_ON | NO_BYPASS);
    REGISTER_WRITE(icc_ctlr_el1, 0);
    REGISTER_WRITE(icc_pmr_el1, MASK_OPEN);
    REGISTER_WRITE(icc_igrpen1_el1, 1);
}

void gic_init_core(unsigned core)
{
    if (is_v3)
        init_core_v3(core);
    else
        init_core_v2(core);
}

void gic_silence(void)
{
    if (is_v3 && (REGISTER_READ(icc_sre_el1) & SYSTEM_REGISTERS_ON))
        REGISTER_WRITE(icc_pmr_el1, 0);
    else if (cpu_interface)
        mmio_write32(cpu_interface, GICC_MASK, 0);
}

void gic_handle_interrupt(void)
{
    uint32_t token = is_v3 ? (uint32_t)REGISTER_READ(icc_iar1_el1) : mmio_read32(cpu_interface, GICC_ACKNOWLEDGE);
    uint32_t id = is_v3 ? token : token & GICC_ID;

    if (id >= ID_SPECIAL && id < ID_SPECIAL_END)
        return;
    if (id == ID_STOP)
        arch_halt();

    core_on_interrupt();
    if (id == timer_id) {
        timer_stop();
        core_on_timer();
    } else if (id < ID_SPECIAL && slots[id] != 0) {
        interrupt_on_line(slots[id] - 1u);
    }

    __asm__ volatile("dsb sy" : : : "memory");
    if (is_v3)
        REGISTER_WRITE(icc_eoir1_el1, token);
    else
        mmio_write32(cpu_interface, GICC_END, token);
}

/* ICC_SGI1R_EL1 names a group of 16 CPUs by its affinity, and has a bit for each. */
static uint64_t signal_target_v3(uint64_t affinity)
{
    uint64_t level0 = affinity & 0xff;
    uint64_t level1 = affinity >> 8 & 0xff;
    uint64_t level2 = affinity >> 16 & 0xff;
    uint64_t level3 = affinity >> 32 & 0xff;

    return level3 << 48 | level0 / 16 << 44 | level2 << 32 | level1 << 16 | UINT64_C(1) << level0 % 16;
}

static void send(unsigned core, uint32_t id)
{
    __asm__ volatile("dsb ishst" : : : "memory");
    if (is_v3)
        REGISTER_WRITE(icc_sgi1r_el1, signal_target_v3(cores[core].target) | id << 24);
    else
        mmio_write32(distributor, GICD_SIGNAL, (uint32_t)cores[core].target << SIGNAL_TARGET_SHIFT | id);
}

void arch_signal(unsigned core)
{
    send(core, ID_WAKE);
}

void arch_stop(unsigned core)
{
    send(core, ID_STOP);
}

static bool is_shared(uint32_t id)
{
    return id >= ID_FIRST_SPI && id < line_count;
}

static void route_shared(uint32_t id, bool edge, unsigned core)
{
    size_t trigger = GICD_TRIGGER + id / 16 * sizeof(uint32_t);
    uint32_t edge_bit = TRIGGER_EDGE << id % 16 * 2;

    mmio_write32(distributor, trigger, (mmio_read32(distributor, trigger) & ~edge_bit) | (edge ? edge_bit : 0));
    if (is_v3)
        mmio_write64(distributor, GICD_ROUTE + id * sizeof(uint64_t), cores[core].target);
    else
        mmio_write8(distributor, GICD_TARGETS + id, (uint8_t)cores[core].target);
    write_bit(distributor, GICD_ENABLE, id);
}

bool arch_line_route(struct line line, unsigned slot, unsigned core)
{
    if (!is_shared(line.number))
        return false;
    slots[line.number] = (uint8_t)(slot + 1);
    route_shared(line.number, line.edge, core);
    return true;
}

void arch_line_mask(uint32_t number, bool masked)
{
    write_bit(distributor, masked ? GICD_DISABLE : GICD_ENABLE, number);
}

/* A v2m frame turns a message into a shared interrupt. One for each core serves all devices. */
bool arch_msi_route(uint16_t requester, unsigned core, struct msi *out)
{
    if (has_its)
        return its_route(requester, core, out);
    if (cores[core].v2m_id == 0) {
        if (v2m_next == v2m_end || !is_shared(v2m_next))
            return false;
        cores[core].v2m_id = v2m_next++;
        route_shared(cores[core].v2m_id, true, core);
    }
    *out = (struct msi){described->gic.v2m + V2M_SET, cores[core].v2m_id};
    return true;
}
