/* The machine, in one description, whichever loader and firmware told us of it.
 *
 * It is filled in during boot and then never changes. Addresses are physical; 0 means "none".
 * What does not fit a table is left out.
 */
#pragma once

#include "base/bytes.h"
#include "kernel/firmware/framebuffer.h"
#include "kernel/firmware/ranges.h"

#define MACHINE_COMMAND_LINE_MAX 1024
#define MACHINE_SEED_MAX         64
#define MACHINE_SIGNER_SIZE      32
#define MACHINE_VIRTIO_MAX       32
#define MACHINE_IOAPICS_MAX      8
#define ISA_LINES                16
#define PCI_SLOTS                32
#define PCI_PINS                 4
#define MPIDR_AFFINITY           UINT64_C(0xff00ffffff)

/* A wired interrupt: a global system interrupt on x86_64, an INTID on aarch64. */
struct line {
    uint32_t number; /* 0 if there is none */
    bool edge;
    bool active_low;
};

struct machine_cpu {
    uint64_t id;            /* the APIC id, or the affinity fields of MPIDR */
    uint64_t redistributor; /* GICv3, where firmware gives one for each CPU */
};

struct pci_window {
    uint64_t cpu_address;
    uint64_t bus_address;
    uint64_t size;
};

/* Segment 0. Only a DTB gives windows and routes; with ACPI, firmware has already assigned the BARs. */
struct machine_pci {
    uint64_t ecam;  /* where bus 0 would be, even if first_bus is higher */
    bool has_ports; /* 0xcf8 and 0xcfc may be tried */
    uint8_t first_bus;
    uint8_t last_bus;
    struct pci_window io;
    struct pci_window memory32;
    struct pci_window memory64;
    struct line routes[PCI_SLOTS][PCI_PINS]; /* on the first bus; INTA is pin 0 */
};

/* A place where a virtio-mmio device may be. */
struct machine_virtio {
    uint64_t address;
    uint64_t size;
    struct line line;
};

struct machine_apic {
    struct {
        uint64_t address;
        uint32_t first_line;
    } ioapics[MACHINE_IOAPICS_MAX];
    unsigned ioapic_count;
    struct line isa_overrides[ISA_LINES];
    uint16_t pm_timer_port;
};

struct machine_gic {
    unsigned version; /* 0 if firmware does not say */
    uint64_t distributor;
    uint64_t cpu_interface;
    struct ranges redistributors;
    uint64_t its;
    uint64_t v2m;
    uint32_t timer_line; /* of the virtual timer */
};

enum uart_kind {
    UART_NONE,
    UART_16550,
    UART_PL011
};
enum psci_conduit {
    PSCI_NONE,
    PSCI_HVC,
    PSCI_SMC
};

struct machine_uart {
    enum uart_kind kind;
    uint64_t address;
    bool is_port;
    unsigned register_shift;
};

enum boot_task {
    BOOT_TASK_SERVE,
    BOOT_TASK_INSTALL,
    BOOT_TASK_DIAG,
    BOOT_TASK_DIAG_SERVE,
};

/* What the boot words say. docs/iso.md lists them. */
struct machine_boot {
    enum boot_task task;
    bool is_live;  /* the broker uses no disk */
    bool from_cd;  /* or from the ISO as a disk: either way, a reset would only bring the same again */
    bool on_trial; /* after a reset before READY, the disk's other slot boots */
    char slot;     /* 'a' or 'b' on an installed disk, and otherwise 0 */
    bool has_signer;
    uint8_t signer[MACHINE_SIGNER_SIZE]; /* the Ed25519 key that this disk's configurations must be signed with */
};

struct machine_register {
    uint64_t address;
    bool is_port;
};

enum button_kind {
    BUTTON_NONE,
    BUTTON_FIXED, /* ACPI's fixed event, on the SCI */
    BUTTON_GED,   /* a bit of ACPI's generic event device */
    BUTTON_PL061, /* a pin of a GPIO controller */
};

struct machine_button {
    enum button_kind kind;
    struct line line;
    uint64_t address;
    uint32_t mask;
    bool active_low;
};

struct machine_power {
    bool has_off_type;
    uint8_t off_type[2];     /* from \_S5, for each of pm1_control */
    uint16_t pm1_control[2]; /* ports; with none, ACPI is hardware-reduced and has sleep_control */
    struct machine_register sleep_control;
    struct machine_register reset;
    uint8_t reset_value;

    uint16_t smi_port;
    uint8_t acpi_enable;
    uint16_t pm1_event;
    uint8_t pm1_event_size;
    uint16_t gpe_port;
    uint8_t gpe_size;
    struct machine_button button;
};

struct machine {
    const char *loader; /* for the log */
    struct ranges ram;
    struct ranges reserved; /* in RAM, but not ours to allocate */
    struct range module;    /* the configuration, or the installer's kit; it may start at 0 */
    char command_line[MACHINE_COMMAND_LINE_MAX];
    struct machine_boot boot;
    uint8_t seed[MACHINE_SEED_MAX]; /* random bytes from the firmware */
    size_t seed_size;
    int64_t unix_time_s; /* the firmware's date, at boot */
    uint64_t acpi_root;
    uint64_t device_tree;

    struct machine_cpu cpus[MAX_CORES];
    unsigned cpu_count;
    struct machine_pci pci;
    struct machine_virtio virtio[MACHINE_VIRTIO_MAX];
    unsigned virtio_count;
    struct machine_uart uart;
    struct framebuffer framebuffer; /* not yet checked */
    struct machine_power power;

    struct machine_apic apic;
    struct machine_gic gic;
    enum psci_conduit psci;
    uint64_t pl031;
};

/* Where INTx of a device on the first bus arrives. `pin` and `firmware_line` are its configuration
 * registers Interrupt Pin (INTA is 1) and Interrupt Line. */
struct line machine_pci_line(const struct machine *machine, unsigned slot, unsigned pin, uint8_t firmware_line);

/* RAM, less what is reserved and the module. The kernel's own image is still in it. */
struct ranges machine_free_ram(const struct machine *machine);

/* Finds `name` or `name=value` among the words of the command line. */
bool machine_option(const struct machine *machine, const char *name, struct bytes *value);

/* For the parsers. These ignore what is already there, and what there is no room for. */
void machine_add_cpu(struct machine *machine, struct machine_cpu cpu);
void machine_add_virtio(struct machine *machine, struct machine_virtio device);
void machine_add_seed(struct machine *machine, struct bytes seed);

/* Never forgets a range: with no room left, it also reserves the narrowest gap between two others. */
void machine_reserve(struct machine *machine, struct range range);

/* Takes `text` up to its first NUL, its boot words, and the devices in virtio_mmio.device=SIZE@ADDRESS:LINE. */
void machine_set_command_line(struct machine *machine, struct bytes text);
