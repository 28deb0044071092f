/* The commands and their flags. These two tables drive the parser and --help. */
#pragma once

#include "base/arena.h"
#include "base/version.h"

enum exit_code {
    EXIT_DONE = 0,
    EXIT_FAILED = 1, /* or refused */
    EXIT_USAGE = 2,
};

enum flag_id {
    FLAG_HOST,
    FLAG_DIR,
    FLAG_DAYS,
    FLAG_CRL_DAYS,
    FLAG_CRL_ADD,
    FLAG_ROLE,
    FLAG_AS,
    FLAG_PUBLISH,
    FLAG_SUBSCRIBE,
    FLAG_CLIENT,
    FLAG_PLAIN,
    FLAG_OUTPUT,
    FLAG_OUTPUT_FOLDER,
    FLAG_ALLOW_FROM,
    FLAG_INPUT,
    FLAG_MARKDOWN,
    FLAG_JSON,
    FLAG_SIZE,
    FLAG_SECTOR_SIZE,
    FLAG_TELEMETRY_SHARES,
    FLAG_FORMAT,
    FLAG_SINCE,
    FLAG_UNTIL,
    FLAG_FILTER,
    FLAG_REPLACE,
    FLAG_WRITE,
    FLAG_RESOLUTION,
    FLAG_THREADS,
    FLAG_BIND,
    FLAG_TAP,
    FLAG_ARCH,
    FLAG_CPUS,
    FLAG_MEM,
    FLAG_DISK,
    FLAG_DISK_DEVICE,
    FLAG_KERNEL,
    FLAG_ISO,
    FLAG_FIRMWARE,
    FLAG_TEMPLATE,
    FLAG_RELEASE_KEY,
    FLAG_RAW,
    FLAG_CONFIG,
    FLAG_NEW_SIGNER,
    FLAG_PASSPHRASE_FILE,
    FLAG_PASSPHRASE_ENV,
    FLAG_SIGN_KEY,
    FLAG_KEY,
    FLAG_BENCH_HOST,
    FLAG_BENCH_PORT,
    FLAG_BENCH_SUBSCRIBER_PORT,
    FLAG_BENCH_PLAIN,
    FLAG_BENCH_CERT,
    FLAG_BENCH_USER,
    FLAG_BENCH_MQTT,
    FLAG_BENCH_CLIENTS,
    FLAG_BENCH_COUNT,
    FLAG_BENCH_SECONDS,
    FLAG_BENCH_QOS,
    FLAG_BENCH_PAYLOAD,
    FLAG_BENCH_WINDOW,
    FLAG_BENCH_UNBATCHED,
    FLAG_BENCH_RATE,
    FLAG_BENCH_RESUME,
    FLAG_BENCH_SUBSCRIPTION,
    FLAG_BENCH_TIMEOUT,
    FLAG_BENCH_PID,
    FLAG_ADMIN_HOST,
    FLAG_ADMIN_CERT,
    FLAG_ADMIN_SERVER_NAME,
    FLAG_ADMIN_ANY_DATE,
    FLAG_ADMIN_TIMEOUT,
    FLAG_ADMIN_CONTROL_KEY,
    FLAG_ADMIN_CLIENT_ID,
    FLAG_ADMIN_FOLLOW,
    FLAG_ADMIN_COUNT,
    FLAG_ADMIN_CHANGES,
    FLAG_ADMIN_NO_CONFIRM,
    FLAG_ADMIN_FROM,
    FLAG_COUNT,
};

typedef unsigned __int128 flag_set;

#define FLAG_BIT(id) ((flag_set)1 << (id))

struct flag {
    const char *name;
    const char *value; /* what its value is called; NULL if it takes none */
    const char *help;
    const char *short_name;
    const char *const *choices; /* ends with NULL */
    uint32_t min, max;          /* if `max` is set, the value is a number */
    bool repeats;
};

struct tool;

struct command {
    const char *name;    /* one word, or a group and one or two more */
    const char *operand; /* NULL if it takes none. It may be "[OPTIONAL]", and "REPEATED...". */
    const char *summary;
    enum exit_code (*run)(struct tool *tool);
    flag_set flags;
    flag_set required_flags;
    const char *passes_on; /* what the words after "--" are called, if it passes them to another program */
    flag_set operand_or;   /* any of these flags makes the operand optional */
};

extern const struct flag flags[FLAG_COUNT];
extern const struct command commands[];
extern const size_t command_count;

struct words {
    const char **items;
    size_t count;
};

/* A command line, taken apart. Every value has passed its flag's checks. */
struct invocation {
    const struct command *command;
    const char *operand; /* the first */
    struct words operands;
    struct words values[FLAG_COUNT];
    struct words passed_on;
};

/* Returns false if there is nothing to run: help was asked for, or the words are wrong. */
MUST_USE bool command_parse(struct tool *tool, struct words words, enum exit_code *code);

/* Lists the commands whose names start with the word `group`, or all if that is NULL. */
void command_print_list(const char *group);
void command_print_help(const struct command *command);
bool command_is_in_group(const struct command *command, const char *group);

/* For a fault in the command line. Returns EXIT_USAGE. */
PRINTF(2, 3) enum exit_code command_misused(struct tool *tool, const char *format, ...);

enum exit_code init_run(struct tool *tool);
enum exit_code cert_issue_run(struct tool *tool);
enum exit_code cert_renew_run(struct tool *tool);
enum exit_code cert_new_ca_run(struct tool *tool);
enum exit_code cert_retire_ca_run(struct tool *tool);
enum exit_code cert_crl_run(struct tool *tool);
enum exit_code key_create_run(struct tool *tool);
enum exit_code user_add_run(struct tool *tool);
enum exit_code config_check_run(struct tool *tool);
enum exit_code config_pack_run(struct tool *tool);
enum exit_code config_verify_run(struct tool *tool);
enum exit_code config_show_run(struct tool *tool);
enum exit_code config_schema_run(struct tool *tool);
enum exit_code config_import_mosquitto_run(struct tool *tool);
enum exit_code disk_create_run(struct tool *tool);
enum exit_code disk_info_run(struct tool *tool);
enum exit_code disk_verify_run(struct tool *tool);
enum exit_code disk_grow_run(struct tool *tool);
enum exit_code disk_reset_floor_run(struct tool *tool);
enum exit_code disk_export_run(struct tool *tool);
enum exit_code disk_import_run(struct tool *tool);
enum exit_code disk_migrate_run(struct tool *tool);
enum exit_code diag_png_run(struct tool *tool);
enum exit_code disk_update_run(struct tool *tool);
enum exit_code image_build_run(struct tool *tool);
enum exit_code manual_run(struct tool *tool);
enum exit_code completion_run(struct tool *tool);
enum exit_code serve_command_run(struct tool *tool);
enum exit_code vm_run(struct tool *tool);
enum exit_code bench_run(struct tool *tool);
