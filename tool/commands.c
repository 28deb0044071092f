#include "store/offline.h"
#include "tool/command.h"

#define WITH(name)      FLAG_BIT(FLAG_##name)
#define WITH_PASSPHRASE (WITH(PASSPHRASE_FILE) | WITH(PASSPHRASE_ENV))
#define WITH_SHAPE      (WITH(SIZE) | WITH(SECTOR_SIZE) | WITH(TELEMETRY_SHARES))

static const char *const architectures[] = {"x86_64", "aarch64", NULL};
static const char *const disk_devices[] = {"virtio-blk", "virtio-scsi", NULL};
static const char *const login_roles[] = {"device", "service", NULL};
static const char *const sector_sizes[] = {"512", "4096", NULL};
static const char *const export_formats[] = {"sqlite", "jsonl", "csv", NULL};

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
    [FLAG_INPUT] = {"--input", "FILE", .help = "the file to read", .short_name = "-i"},
    [FLAG_MARKDOWN] = {"--markdown", NULL, .help = "print the manual's tables of keys instead"},
    [FLAG_JSON] = {"--json", NULL, .help = "print one JSON object instead"},
    [FLAG_SIZE] = {"--size", "SIZE", .help = "the disk's size, such as 512M, 20G or 1T"},
    [FLAG_SECTOR_SIZE] = {"--sector-size", "BYTES", .help = "512 or 4096, as the server will present the disk",
                          .choices = sector_sizes},
    [FLAG_TELEMETRY_SHARES] = {"--telemetry-shares", "N", .help = "the telemetry log gets N times the database's space",
                               .min = 1, .max = STORE_TELEMETRY_SHARES_MAX},
    [FLAG_FORMAT] = {"--format", "FORMAT",
                     .help = "sqlite for the database; jsonl or csv for telemetry (default: by the file's name)",
                     .choices = export_formats},
    [FLAG_SINCE] = {"--since", "TIME", .help = "only telemetry from this time on, such as 2027-01-31T08:00:00Z"},
    [FLAG_UNTIL] = {"--until", "TIME", .help = "only telemetry from before this time"},
    [FLAG_FILTER] = {"--filter", "FILTER", .help = "only telemetry whose topic matches; repeat it", .repeats = true},
    [FLAG_REPLACE] = {"--replace", NULL, .help = "give up the database that the disk holds"},
    [FLAG_WRITE] = {"--write", NULL, .help = "keep the new disk; without it this is a dry run"},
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
    [FLAG_SIGN_KEY] = {"--sign-key", "FILE", .help = "sign the configuration with this Ed25519 private key"},
    [FLAG_KEY] = {"--key", "FILE", .help = "the Ed25519 public key that must have signed it"},
};

const struct command commands[] = {
    {"init", "DIR", "Make a folder with a configuration, a CA and certificates", init_run,
     .flags = WITH(HOST) | WITH(DAYS)},
    {"cert issue", "NAME", "Make another client certificate", cert_issue_run,
     .flags = WITH(DIR) | WITH(DAYS) | WITH_PASSPHRASE},
    {"key create", "NAME", "Make an Ed25519 key pair that signs configurations or commands", key_create_run,
     .flags = WITH(DIR)},
    {"user add", "NAME", "Add a login; the password comes from the terminal or standard input", user_add_run,
     .flags = WITH(DIR) | WITH(ROLE)},
    {"config check", "CONFIG", "Check a configuration and print its fingerprint, or ask what a client may do",
     config_check_run,
     .flags = WITH(AS) | WITH(PUBLISH) | WITH(SUBSCRIBE) | WITH(CLIENT) | WITH(PLAIN) | WITH_PASSPHRASE},
    {"config pack", "CONFIG", "Write a configuration and its keys as the one file that the kernel reads",
     config_pack_run, .flags = WITH(OUTPUT) | WITH(SIGN_KEY) | WITH_PASSPHRASE, .required_flags = WITH(OUTPUT)},
    {"config show", "CONFIG", "Print every key with its value, and secrets hidden", config_show_run,
     .flags = WITH_PASSPHRASE},
    {"config verify", "CONFIG", "Check that a packed configuration is whole, and who signed it", config_verify_run,
     .flags = WITH(KEY) | WITH_PASSPHRASE},
    {"config schema", NULL, "Print the JSON Schema of keelmq.toml", config_schema_run, .flags = WITH(MARKDOWN)},
    {"disk create", "DISK", "Make an empty disk in a new file", disk_create_run, .flags = WITH_SHAPE,
     .required_flags = WITH(SIZE)},
    {"disk info", "DISK", "Print a disk's layout, how full it is, and its backups", disk_info_run, .flags = WITH(JSON)},
    {"disk verify", "DISK", "Read all that a disk holds, and report damage by position", disk_verify_run, .flags = 0},
    {"disk grow", "DISK", "Enlarge a disk, or take in the space that it has gained", disk_grow_run,
     .flags = WITH(SIZE)},
    {"disk export", "DISK", "Write the database as a SQLite file, or telemetry as JSON Lines or CSV", disk_export_run,
     .flags = WITH(OUTPUT) | WITH(FORMAT) | WITH(SINCE) | WITH(UNTIL) | WITH(FILTER)},
    {"disk import", "DISK", "Read what `disk export` wrote into a disk", disk_import_run,
     .flags = WITH(INPUT) | WITH(REPLACE), .required_flags = WITH(INPUT)},
    {"disk migrate", "DISK", "Copy a disk into a new one of the current format and any size that fits",
     disk_migrate_run, .flags = WITH(OUTPUT) | WITH_SHAPE | WITH(WRITE), .required_flags = WITH(OUTPUT)},
    {"vm", "CONFIG", "Boot the kernel in QEMU, with its ports on 127.0.0.1", vm_run,
     .flags = WITH(ARCH) | WITH(CPUS) | WITH(MEM) | WITH(DISK) | WITH(DISK_DEVICE) | WITH(KERNEL) | WITH_PASSPHRASE,
     .passes_on = "QEMU-ARGUMENTS"},
    {"serve", "CONFIG", "Run the broker as a Linux process", serve_command_run,
     .flags = WITH(THREADS) | WITH(BIND) | WITH(TAP) | WITH(MEM) | WITH(DISK) | WITH_PASSPHRASE},
};

const size_t command_count = ARRAY_SIZE(commands);
