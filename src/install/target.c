#include "install/target.h"

#define KIND(name) (1u << TARGET_##name)
#define USABLE     (KIND(BLANK) | KIND(FOREIGN) | KIND(KEELMQ) | KIND(IN_DOUBT))

struct matches {
    size_t count;
    size_t last;
};

/* An empty `serial` matches any. */
static struct matches find(const struct target *targets, size_t count, unsigned kinds, struct bytes serial)
{
    struct matches matches = {0};

    for (size_t i = 0; i < count; i++) {
        if ((kinds & 1u << targets[i].kind) &&
            (serial.size == 0 || bytes_equal(serial, bytes_from_string(targets[i].serial))))
            matches = (struct matches){matches.count + 1, i};
    }
    return matches;
}

bool target_has_rival(const struct target *targets, size_t count, size_t index)
{
    return find(targets, count, KIND(KEELMQ), NO_BYTES).count > (targets[index].kind == TARGET_KEELMQ);
}

static const char *doubt_named(const struct target *targets, size_t count, struct matches named)
{
    if (named.count != 1)
        return named.count == 0 ? "no usable disk has the serial number in install.target"
                                : "several disks have the serial number in install.target";
    if (targets[named.last].kind == TARGET_IN_DOUBT)
        return "the disk in install.target may hold KeelMQ's data";
    return target_has_rival(targets, count, named.last) ? "another disk than that in install.target is KeelMQ's" : NULL;
}

static const char *doubt_only(const struct target *targets, struct matches usable, bool are_all)
{
    if (usable.count != 1)
        return "there is more than one disk";
    if (!are_all)
        return "a disk did not answer";
    if (targets[usable.last].kind == TARGET_IN_DOUBT)
        return "the disk may hold KeelMQ's data, and cannot be opened";
    return targets[usable.last].kind == TARGET_FOREIGN ? "the disk holds other data" : NULL;
}

size_t target_choose(const struct target *targets, size_t count, bool are_all, struct bytes named, const char **why)
{
    struct matches found = find(targets, count, USABLE, named);

    *why = named.size > 0 ? doubt_named(targets, count, found) : doubt_only(targets, found, are_all);
    return *why ? count : found.last;
}
