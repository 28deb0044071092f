#include "tool/command.h"

#define WITH(name)      FLAG_BIT(FLAG_##name)
#define WITH_PASSPHRASE (WITH(PASSPHRASE_FILE) | WITH(PASSPHRASE_ENV))

static const char *const architectures[] = {"x86_64", "aarch64", NULL};
static const char *const disk_devices[] = {"virtio-blk", "virtio-scsi", NULL};
static const char *const login_roles[] = {"device", "service", NULL};

const struct flag flags[FLAG_COUNT] = {
    [FLAG_HOST] = {"--host", "NAME",
                   .help = "a DNS name or address of the server; repeat it (default: localhost, 127.0.0.1, ::1)",
                   .repeats = true},
    [FLAG_DIR] = {"--dir", "DIR", .help = "a folder made by `keelmq init` (default: .)"},
    [FLAG_DAYS] = {"--days", "N", .help = "how long a certificate is valid (default: 3650)", .min = 1, .max = 36500},
    [FLAG_ROLE] = {"--role", "ROLE", .help = "the login's role over TLS: device (default) or service",
                   .choices = login_roles},
    [FLAG_AS] = {"--as", "NAME",
                 .help = "ask what a client may do: a certificate's name, user:NAME, ip:ADDRESS or anonymous"},
    [FLAG_PUBLISH] = {"--publish", "TOPIC", .help = "with --as: may it publish to this topic?"},
    [FLAG_SUBSCRIBE] = {"--subscribe", "FILTER", .help = "with --as: may it subscribe to this filter?"},
    [FLAG_CLIENT] = {"--client", "ID", .help = "with --as: its client id, for rules with {client}"},
    [FLAG_PLAIN] = {"--plain", NULL, .help = "with --as user:NAME: it connects without TLS"},
    [FLAG_OUTPUT] = {"--output", "FILE", .help = "the file to write", .short_name = "-o"},
    [FLAG_MARKDOWN] = {"--markdown", NULL, .help = "print the manual's tables of keys instead"},
    [FLAG_THREADS] = {"--threads", "N", .help = "threads to serve on (default: 1)", .min = 1, .max = MAX_CORES},
    [FLAG_BIND] = {"--bind", "ADDR", .help = "the address to listen on (default: 127.0.0.1 and ::1)"},
    [FLAG_TAP] = {"--tap", "NAME", .help = "run KeelMQ's own TCP/IP on this existing TAP device, instead of sockets"},
    [FLAG_ARCH] = {"--arch", "ARCH", .help = "x86_64 or aarch64 (default: this computer's)", .choices = architectures},
    [FLAG_CPUS] = {"--cpus", "N", .help = "virtual CPUs (default: 1)", .min = 1, .max = MAX_CORES},
    [FLAG_MEM] = {"--mem", "MIB", .help = "memory in MiB (default: 256 for vm, half of this computer's for serve)",
                  .min = 8, .max = 1024 * 1024},
    [FLAG_DISK] = {"--disk", "FILE",
                   .help = "keep state on this disk; a missing file is made (default: in memory only)"},
    [FLAG_DISK_DEVICE] = {"--disk-device", "KIND", .help = "with --disk: virtio-blk (default) or virtio-scsi",
                          .choices = disk_devices},
    [FLAG_KERNEL] = {"--kernel", "FILE", .help = "the kernel to boot (default: the one that came with this tool)"},
    [FLAG_PASSPHRASE_FILE] = {"--passphrase-file", "FILE",
                              .help = "its first line is the passphrase of encrypted keys"},
    [FLAG_PASSPHRASE_ENV] = {"--passphrase-env", "VARIABLE", .help = "this environment variable holds that passphrase"},
};

const struct command commands[] = {
    {"init", "DIR", "Make a folder with a configuration, a CA and certificates", init_run,
     .flags = WITH(HOST) | WITH(DAYS)},
    {"cert issue", "NAME", "Make another client certificate", cert_issue_run,
     .flags = WITH(DIR) | WITH(DAYS) | WITH_PASSPHRASE},
    {"user add", "NAME", "Add a login; the password comes from the terminal or standard input", user_add_run,
     .flags = WITH(DIR) | WITH(ROLE)},
    {"config check", "CONFIG", "Check a configuration and print its fingerprint, or ask what a client may do",
     config_check_run,
     .flags = WITH(AS) | WITH(PUBLISH) | WITH(SUBSCRIBE) | WITH(CLIENT) | WITH(PLAIN) | WITH_PASSPHRASE},
    {"config pack", "CONFIG", "Write a configuration and its keys as the one file that the kernel reads",
     config_pack_run, .flags = WITH(OUTPUT) | WITH_PASSPHRASE, .required_flags = WITH(OUTPUT)},
    {"config show", "CONFIG", "Print every key with its value, and secrets hidden", config_show_run,
     .flags = WITH_PASSPHRASE},
    {"config schema", NULL, "Print the JSON Schema of keelmq.toml", config_schema_run, .flags = WITH(MARKDOWN)},
    {"vm", "CONFIG", "Boot the kernel in QEMU, with its ports on 127.0.0.1", vm_run,
     .flags = WITH(ARCH) | WITH(CPUS) | WITH(MEM) | WITH(DISK) | WITH(DISK_DEVICE) | WITH(KERNEL) | WITH_PASSPHRASE,
     .passes_on = "QEMU-ARGUMENTS"},
    {"serve", "CONFIG", "Run the broker as a Linux process", serve_command_run,
     .flags = WITH(THREADS) | WITH(BIND) | WITH(TAP) | WITH(MEM) | WITH(DISK) | WITH_PASSPHRASE},
};

const size_t command_count = ARRAY_SIZE(commands);
