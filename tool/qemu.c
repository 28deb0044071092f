#include "tool/qemu.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "base/text.h"
#include "config/ports.h"
#include "tool/files.h"
#include "tool/qemu_disk.h"
#include "tool/qemu_firmware.h"

#define DEFAULT_MEMORY_MIB 256
#define OWN_WORDS_MAX      56
#define NARROWEST_MASK     0xfffffff8u /* leaves room for the guest, the host and QEMU's name server */

struct machine {
    const char *arch;
    const char *package;
    const char *emulated_board, *emulated_cpu;
    const char *kvm_board, *kvm_cpu;
    const char *cd_controller, *cd_drive;
};

/* Emulating the architected pointer authentication is many times slower than QEMU's own. */
static const struct machine machines[] = {
    {"x86_64", "qemu-system-x86", "q35", "max", "q35", "max", NULL, "ide-cd"},
    {"aarch64", "qemu-system-arm", "virt,gic-version=3", "max,pauth-impdef=on", "virt,gic-version=max", "max",
     "virtio-scsi-pci,id=cd-bus", "scsi-cd,bus=cd-bus.0"},
};

/* QEMU's user network. Forwarded connections come from `host`. */
struct user_network {
    uint32_t mask;
    uint32_t guest;
    uint32_t host;
};

static const struct user_network default_network = {0xffffff00, 0x0a00020f, 0x0a000202}; /* 10.0.2.15/24, 10.0.2.2 */

/* /dev/kvm can exist on an x86 CPU that cannot virtualise, and is then far slower than emulation. */
static bool kvm_is_usable(struct tool *tool, const char *arch)
{
    struct bytes cpus = NO_BYTES;

    if (access("/dev/kvm", R_OK | W_OK) != 0)
        return false;
    if (strcmp(arch, "x86_64") != 0)
        return true;
    return !files_read(tool, "/proc/cpuinfo", &cpus) &&
           (text_find(cpus, BYTES_OF(" vmx ")) < cpus.size || text_find(cpus, BYTES_OF(" svm ")) < cpus.size);
}

static const char *find_kernel(struct tool *tool, const char *arch)
{
    const char *named = tool_flag(tool, FLAG_KERNEL, NULL);
    const char *path = named ?: files_find_shipped(tool, tool_format(tool, "kernel-%s", arch));

    if (path && files_is_regular(path))
        return path;
    if (named)
        tool_refuse("Check the path after --kernel.", "cannot find the kernel %s.", named);
    else
        tool_refuse("Build it with `make`, or name it with --kernel.", "cannot find kernel-%s in %s.", arch,
                    files_own_folder(tool));
    return NULL;
}

/* The lowest host address that neither the guest nor the host has. */
static uint32_t free_address(const struct user_network *network)
{
    uint32_t address = (network->guest & network->mask) + 1;

    while (address == network->guest || address == network->host)
        address++;
    return address;
}

/* With a static address, the host stands where the gateway would, and DHCP offers that same address. */
static struct user_network network_for(const struct config_network *config)
{
    struct user_network network;
    unsigned host_bits = 128 - config->address.length;
    bool has_gateway = !address_is_none(&config->gateway);

    if (config->mode == NETWORK_DHCP || address_is_none(&config->address.address))
        return default_network;
    /* Under restrict=on a lease names no router, so it cannot stand in for a gateway on another network. */
    if (config->mode == NETWORK_AUTO && has_gateway && !prefix_contains(&config->address, &config->gateway))
        return default_network;

    network.mask = (uint32_t)((uint64_t)NARROWEST_MASK & UINT64_MAX << host_bits);
    network.guest = network.host = address_ipv4(&config->address.address);
    network.host = has_gateway ? address_ipv4(&config->gateway) : free_address(&network);
    while ((network.guest ^ network.host) & network.mask)
        network.mask <<= 1;
    return network;
}

static struct address_text dotted(uint32_t ipv4)
{
    struct address address = address_from_ipv4(ipv4);

    return address_text(&address);
}

static void warn_if_shut_out(const char *key, struct prefix_list networks, uint32_t host, const char *purpose)
{
    struct address address = address_from_ipv4(host);

    for (size_t i = 0; i < networks.count; i++) {
        if (prefix_contains(&networks.items[i], &address))
            return;
    }
    tool_complain("keelmq: warning: in QEMU your connections come from %s, which %s does not list.", dotted(host).text,
                  key);
    tool_complain("  Add that address to %s.", purpose);
}

static bool names_outbound_peer(const struct config *config)
{
    return config->bridge.count > 0 || config->backbone.servers.count > 0 || config->time.servers.count > 0 ||
           !address_is_none(&config->syslog.address) || !address_is_none(&config->statsd.address);
}

static const char *netdev_for(struct tool *tool, const struct config *config)
{
    struct user_network network = network_for(&config->network);
    struct config_listener listeners[CONFIG_PORTS_MAX];
    size_t count = config_ports(config, listeners);
    const char *netdev =
        tool_format(tool, "user,id=net0,restrict=%s,net=%s/%s,host=%s,dns=%s,dhcpstart=%s",
                    names_outbound_peer(config) ? "off" : "on", dotted(network.guest & network.mask).text,
                    dotted(network.mask).text, dotted(network.host).text, dotted(free_address(&network)).text,
                    dotted(network.guest).text);

    for (size_t i = 0; i < count; i++)
        netdev = tool_format(tool, "%s,hostfwd=tcp:127.0.0.1:%u-%s:%u", netdev, *listeners[i].port,
                             dotted(network.guest).text, *listeners[i].port);
    if (config->plain.enabled || config->websocket.enabled)
        warn_if_shut_out("plain.allow_from", config->plain.allow_from, network.host, "try the ports without TLS");
    if (config->metrics.enabled)
        warn_if_shut_out("metrics.allow_from", config->metrics.allow_from, network.host, "read the metrics");
    return netdev;
}

static void add_option(struct words *words, const char *name, const char *value)
{
    ASSERT(words->count + 2 <= OWN_WORDS_MAX);
    words->items[words->count++] = name;
    if (value)
        words->items[words->count++] = value;
}

static void add_machine(struct tool *tool, struct words *words, const struct machine *machine, bool with_kvm)
{
    add_option(words, tool_format(tool, "qemu-system-%s", machine->arch), NULL);
    add_option(words, "-nodefaults", NULL);
    add_option(words, "-no-user-config", NULL);
    add_option(words, "-accel", with_kvm ? "kvm" : "tcg");
    add_option(words, "-M", with_kvm ? machine->kvm_board : machine->emulated_board);
    add_option(words, "-cpu", with_kvm ? machine->kvm_cpu : machine->emulated_cpu);
    add_option(words, "-smp", tool_format(tool, "%u", tool_flag_number(tool, FLAG_CPUS, 1)));
    add_option(words, "-m", tool_format(tool, "%u", tool_flag_number(tool, FLAG_MEM, DEFAULT_MEMORY_MIB)));
    add_option(words, "-display", "none");
    add_option(words, "-serial", "stdio");
    add_option(words, "-device", "virtio-net-pci,netdev=net0,romfile=");
    add_option(words, "-device", "virtio-rng-pci");
}

static bool add_disk(struct tool *tool, struct words *words, bool by_firmware)
{
    struct qemu_disk disk;

    if (!tool_has_flag(tool, FLAG_DISK))
        return true;
    if (!qemu_disk_prepare(tool, tool_flag(tool, FLAG_DISK, NULL), !by_firmware, &disk))
        return false;
    add_option(words, "-drive", disk.drive);
    if (disk.controller)
        add_option(words, "-device", disk.controller);
    add_option(words, "-device", by_firmware ? tool_format(tool, "%s,bootindex=2", disk.device) : disk.device);
    return true;
}

static bool add_kernel(struct tool *tool, struct words *words, const struct machine *machine, const char *blob_path)
{
    const char *kernel = find_kernel(tool, machine->arch);

    add_option(words, "-no-reboot", NULL);
    add_option(words, "-kernel", kernel);
    add_option(words, "-initrd", blob_path);
    return kernel != NULL;
}

/* A reset is let through, since that is how a disk falls back to its other slot. */
static bool add_firmware(struct tool *tool, struct words *words, const struct machine *machine)
{
    struct qemu_firmware firmware;

    if (!qemu_firmware_find(tool, machine->arch, &firmware))
        return false;
    if (firmware.code) {
        add_option(words, "-drive", firmware.code);
        add_option(words, "-drive", firmware.variables);
        add_option(words, "-boot", "menu=on,splash-time=0"); /* or it waits for a key */
    }
    if (!tool_has_flag(tool, FLAG_ISO))
        return true;
    add_option(words, "-drive", qemu_disk_cd(tool, tool_flag(tool, FLAG_ISO, NULL)));
    if (machine->cd_controller)
        add_option(words, "-device", machine->cd_controller);
    add_option(words, "-device", tool_format(tool, "%s,drive=cd,bootindex=1", machine->cd_drive));
    return true;
}

bool qemu_command_for(struct tool *tool, const struct config *config, const char *blob_path,
                      struct qemu_command *command)
{
    struct words passed_on = tool->invocation.passed_on;
    struct words *words = &command->words;
    const struct machine *machine = NULL;
    struct utsname host = {0};

    uname(&host);
    for (size_t i = 0; i < ARRAY_SIZE(machines); i++) {
        if (strcmp(machines[i].arch, tool_flag(tool, FLAG_ARCH, host.machine)) == 0)
            machine = &machines[i];
    }
    if (!machine)
        return tool_refuse("Choose one to emulate with --arch.", "there is no kernel for %s.", host.machine);
    if (config && config->network.mode == NETWORK_STATIC && address_is_none(&config->network.address.address))
        return tool_refuse("Set network.address too, or try it with `keelmq serve`.",
                           "the configuration has no IPv4 address, and QEMU forwards ports only to one.");

    command->package = machine->package;
    *words = (struct words){tool_alloc(tool, OWN_WORDS_MAX + passed_on.count + 1, sizeof *words->items), 0};
    add_machine(tool, words, machine, strcmp(machine->arch, host.machine) == 0 && kvm_is_usable(tool, machine->arch));
    if (!(blob_path ? add_kernel(tool, words, machine, blob_path) : add_firmware(tool, words, machine)))
        return false;
    add_option(words, "-netdev", config ? netdev_for(tool, config) : "user,id=net0,restrict=on");
    if (!add_disk(tool, words, !blob_path))
        return false;
    for (size_t i = 0; i < passed_on.count; i++)
        words->items[words->count++] = passed_on.items[i];
    return true;
}
