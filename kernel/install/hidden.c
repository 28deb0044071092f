#include "kernel/install/hidden.h"

#include "install/install.h"
#include "kernel/drivers/disk_survey.h"

bool hidden_disk_is_absent(const struct machine *machine, struct env *env, struct writer *refusal)
{
    struct disk_survey survey;
    struct bytes value;
    bool is_absent = true;

    if (!machine_option(machine, "alone", &value))
        return true;
    disk_survey_open_polling(&survey, env);
    LIST_FOR_EACH (link, &survey.disks) {
        struct virtio_disk *disk = CONTAINER_OF(link, struct surveyed_disk, link)->disk;

        if (is_absent && install_is_on(env, &disk->disk)) {
            is_absent = false;
            write_format(refusal,
                         "KeelMQ is installed on %s, but the firmware hid that disk, and Live would keep nothing. "
                         "Put the disk in the boot order, or detach the ISO.",
                         disk->name);
        }
    }
    disk_survey_close(&survey);
    return is_absent;
}
