/* `keelmq image build` and `keelmq disk update`. */
#include "tool/image.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "image/iso.h"
#include "install/install.h"
#include "kit/iso9660.h"
#include "tool/disk.h"
#include "tool/release.h"

#define TEMPLATE_NAME "template.iso"
#define RAW_DISK_SIZE (1024 * (uint64_t)MIB)

struct iso_file {
    const char *path;
    struct bytes contents; /* in the arena, and ours to change */
    struct kit kit;
};

static struct writer new_reason(struct tool *tool)
{
    return writer_of(tool_alloc(tool, LOG_LINE_MAX, 1), LOG_LINE_MAX);
}

/* The one that `flag` names, or else the template that came with this tool. */
static bool read_iso(struct tool *tool, enum flag_id flag, struct iso_file *iso)
{
    const char *remedy = "`make iso` builds the template, and `keelmq image build` puts a configuration into it.";
    struct writer cause = new_reason(tool);
    const char *failure;

    *iso = (struct iso_file){.path = tool_flag(tool, flag, NULL) ?: files_find_shipped(tool, TEMPLATE_NAME)};
    if (!iso->path)
        return tool_refuse(tool_format(tool, "Build it with `make iso`, or name it with %s.", flags[flag].name),
                           "cannot find " TEMPLATE_NAME " in %s.", files_own_folder(tool));
    failure = files_read(tool, iso->path, &iso->contents);
    if (failure)
        return tool_refuse(remedy, "cannot read %s: %s.", iso->path, failure);
    if (!release_vouches_for(tool, iso->path, iso->contents))
        return false;
    return iso_open(iso->contents, &iso->kit, &cause) ||
           tool_refuse(remedy, "cannot use %s: %s.", iso->path, writer_string(&cause));
}

/* No bytes if nothing is installed there, or that cannot be told. */
static struct bytes installed_config(struct tool *tool, const char *path)
{
    struct writer unheard = new_reason(tool);
    struct installation installation;
    struct store_files files = {0};
    struct bytes config = NO_BYTES;
    struct store *store;

    system_init(&files.system, NULL);
    files.system.log.level = LOG_ANNOUNCEMENT;
    if (!store_files_open(&files, path, false, &unheard))
        return NO_BYTES;
    store = store_open(&files.host, STORE_READ_ONLY, &unheard);
    if (store) {
        if (install_open(&installation, store_volume(store)) && install_next_slot(&installation)) {
            config = install_next_slot(&installation)->config;
            config.data = memcpy(tool_alloc(tool, config.size, 1), config.data, config.size);
        }
        install_close(&installation);
        store_close(store);
    }
    store_files_close(&files);
    return config;
}

bool image_load_booted(struct tool *tool, struct loaded *loaded)
{
    const char *disk_path = tool_flag(tool, FLAG_DISK, NULL);
    struct bytes installed = disk_path ? installed_config(tool, disk_path) : NO_BYTES;
    struct writer error = new_reason(tool);
    struct iso_file iso = {0};
    const char *source;

    if (tool_has_flag(tool, FLAG_ISO) && !read_iso(tool, FLAG_ISO, &iso))
        return false;
    source = installed.size > 0 ? disk_path : iso.path;
    if (!source)
        return tool_refuse("Give a CONFIG, or install from --iso. A qcow2 disk boots with --firmware and its CONFIG.",
                           "cannot find an installed KeelMQ on %s, or another program is using it.", disk_path);

    *loaded = (struct loaded){files_folder_of(tool, source), .blob = installed.size > 0 ? installed : iso.kit.config};
    if (loaded->blob.size == 0)
        return true;
    loaded->config = config_decode(&tool->system.heap, loaded->blob, &error);
    if (!loaded->config)
        tool_complain("%s: %s", source, writer_string(&error));
    return loaded->config != NULL;
}

/* `report` is printed once the disk is written. */
static bool deliver(struct offline_disk *disk, struct delivery *delivery, const char *remedy,
                    void (*report)(const struct installation *installation, const struct delivery *delivery))
{
    struct volume *volume = store_volume(disk->store);
    struct installation installation;
    bool is_fit = install_open(&installation, volume) && install_check(&installation, delivery);
    bool is_written = is_fit && install_write(&installation, delivery);

    if (is_written && report)
        report(&installation, delivery);
    if (!is_written)
        tool_refuse(is_fit ? "Remove the cause, and try again. A disk that booted before still does." : remedy,
                    "cannot install on %s: %s.", disk->path, volume->problem);
    if (delivery->config)
        config_free(volume->host->env->heap, delivery->config);
    install_close(&installation);
    return is_written;
}

static bool write_raw_disk(struct tool *tool, const struct iso_file *template, struct bytes blob, uint64_t size)
{
    struct delivery delivery = {&template->kit, .blob = blob};
    struct offline_disk disk;
    struct draft draft;
    bool made = false;

    if (!files_begin_draft(tool, tool_flag(tool, FLAG_OUTPUT, ""), &draft))
        return false;
    if (disk_format_draft(&draft, disk_shape_flags(tool, size ?: RAW_DISK_SIZE)) &&
        disk_open_draft(tool, &disk, &draft, STORE_READ_WRITE)) {
        made = deliver(&disk, &delivery, "Nothing was written.", NULL) && files_keep_draft(tool, &draft);
        disk_close(&disk);
    }
    files_end_draft(&draft);
    return made;
}

/* A slip of the hand must cost neither a disk nor the template. */
static bool may_replace(struct tool *tool, const char *path, const char *template_path)
{
    uint8_t *start = tool_alloc(tool, ISO_START_SIZE, 1);
    struct stat output;
    struct stat template;
    ssize_t size;
    int fd;

    if (stat(path, &output) != 0 || !S_ISREG(output.st_mode) || output.st_size == 0)
        return true;
    if (stat(template_path, &template) == 0 && template.st_dev == output.st_dev && template.st_ino == output.st_ino)
        return tool_refuse("Name another file after -o.", "%s is the template itself.", path);

    fd = open(path, O_RDONLY | O_CLOEXEC);
    size = fd >= 0 ? read(fd, start, ISO_START_SIZE) : 0;
    if (fd >= 0)
        close(fd);
    return (size > 0 && iso_is_ours(BYTES(start, (size_t)size))) ||
           tool_refuse("Remove it, or name another file after -o.", "%s exists, and is not an ISO of KeelMQ.", path);
}

static bool write_iso(struct tool *tool, const struct iso_file *template, const struct loaded *loaded)
{
    const char *path = tool_flag(tool, FLAG_OUTPUT, "");
    struct writer cause = new_reason(tool);

    if (!iso_configure((uint8_t *)template->contents.data, template->contents.size, loaded->blob, loaded->config,
                       &cause))
        return tool_refuse("Nothing was written.", "cannot put the configuration into %s: %s.", template->path,
                           writer_string(&cause));
    return may_replace(tool, path, template->path) &&
           files_replace(tool, (struct new_file){path, template->contents, MODE_PRIVATE});
}

enum exit_code image_build_run(struct tool *tool)
{
    bool is_raw = tool_has_flag(tool, FLAG_RAW);
    struct iso_file template;
    struct loaded loaded;
    uint64_t size;
    enum exit_code code = disk_size_flag(tool, &size);
    bool written;

    if (code != EXIT_DONE)
        return code;
    if (!is_raw && (size > 0 || tool_has_flag(tool, FLAG_SECTOR_SIZE) || tool_has_flag(tool, FLAG_TELEMETRY_SHARES)))
        return command_misused(tool, "--size, --sector-size and --telemetry-shares need --raw.");
    if (!read_iso(tool, FLAG_TEMPLATE, &template) || !load_configuration(tool, &loaded))
        return EXIT_FAILED;

    if (loaded.config->boot.development)
        tool_complain("keelmq: warning: boot.development is set, and a release kernel refuses to serve with it.");
    written = is_raw ? write_raw_disk(tool, &template, loaded.blob, size) : write_iso(tool, &template, &loaded);
    if (written)
        load_print_fingerprint(loaded.config);
    load_free(tool, &loaded);
    return written ? EXIT_DONE : EXIT_FAILED;
}

static void report_update(const struct installation *installation, const struct delivery *delivery)
{
    const char *name = installation->volume->disk->name;

    load_print_fingerprint(delivery->config);
    if (!installation->exists)
        printf("%s: KeelMQ is installed, and the data is kept.\n", name);
    else
        printf("%s: slot %c has the update, with %s configuration. If it does not become ready, slot %c boots again.\n",
               name, slot_letter(delivery->slot), delivery->keeps_config ? "the disk's own" : "the new",
               slot_letter(delivery->slot ^ 1));
}

static bool update(struct tool *tool, const struct kit *kit, struct bytes blob)
{
    struct delivery delivery = {kit, blob, .changes_signer = tool_has_flag(tool, FLAG_NEW_SIGNER)};
    struct offline_disk disk;
    bool done;

    if (!disk_open(tool, &disk, tool->invocation.operand, STORE_READ_WRITE))
        return false;
    done = deliver(&disk, &delivery, "The disk boots as it did before.", report_update);
    disk_close(&disk);
    return done;
}

enum exit_code disk_update_run(struct tool *tool)
{
    const char *config_path = tool_flag(tool, FLAG_CONFIG, NULL);
    struct loaded loaded;
    struct iso_file iso;
    bool done;

    if (!config_path && tool_has_flag(tool, FLAG_SIGN_KEY))
        return command_misused(tool, "--sign-key needs --config.");
    if (!read_iso(tool, FLAG_ISO, &iso))
        return EXIT_FAILED;
    if (!config_path)
        return update(tool, &iso.kit, iso.kit.config) ? EXIT_DONE : EXIT_FAILED;

    if (!load_configuration_at(tool, config_path, &loaded))
        return EXIT_FAILED;
    done = update(tool, &iso.kit, loaded.blob);
    load_free(tool, &loaded);
    return done ? EXIT_DONE : EXIT_FAILED;
}
