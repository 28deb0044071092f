#include "broker/devices.h"

#include "broker/journal.h"
#include "broker/keys.h"
#include "broker/session.h"

#define HEAP_SHARE 16

/* A device that comes and goes is written at most this often. */
#define PRECISION_S 60

struct device {
    struct table_link link;
    int64_t first_seen_s;
    int64_t last_seen_s; /* as it was last written, or 0 */
    uint32_t hash;
    uint8_t realm;
    uint8_t name_size;
    uint8_t name[];
};

static uint32_t hash_device(const struct table *table __attribute__((unused)), const struct table_link *link)
{
    return CONTAINER_OF(link, struct device, link)->hash;
}

void devices_init(struct broker *broker)
{
    table_init(&broker->journal->devices, broker->heap, hash_device);
}

void devices_clear(struct broker *broker)
{
    for (struct table_link *link = table_take_all(&broker->journal->devices), *next; link; link = next) {
        next = link->next;
        heap_free(broker->heap, CONTAINER_OF(link, struct device, link));
    }
}

static struct device *find(struct broker *broker, enum realm realm, struct bytes name)
{
    uint32_t hash = key_hash(&broker->key, realm, name);

    for (struct table_link *link = table_chain(&broker->journal->devices, hash); link; link = link->next) {
        struct device *device = CONTAINER_OF(link, struct device, link);

        if (device->realm == realm && bytes_equal(BYTES(device->name, device->name_size), name))
            return device;
    }
    return NULL;
}

bool devices_are_kept(const struct broker *broker)
{
    return broker->journal != NULL;
}

static struct sighting sighting_of(const struct device *device)
{
    return (struct sighting){device->realm, BYTES(device->name, device->name_size), device->first_seen_s,
                             device->last_seen_s};
}

bool devices_find(struct broker *broker, enum realm realm, struct bytes name, struct sighting *out)
{
    const struct device *device = broker->journal ? find(broker, realm, name) : NULL;

    if (device)
        *out = sighting_of(device);
    return device != NULL;
}

uint32_t devices_chain_count(const struct broker *broker)
{
    return broker->journal->devices.mask + 1;
}

size_t devices_visit_chain(const struct broker *broker, uint32_t chain,
                           void (*visit)(void *context, const struct sighting *sighting), void *context)
{
    size_t count = 0;

    for (struct table_link *link = table_chain(&broker->journal->devices, chain); link; link = link->next, count++) {
        struct sighting sighting = sighting_of(CONTAINER_OF(link, struct device, link));

        visit(context, &sighting);
    }
    return count;
}

static bool has_room(const struct broker *broker)
{
    return broker->journal->device_bytes < broker->heap->capacity / HEAP_SHARE;
}

static struct device *add(struct broker *broker, enum realm realm, struct bytes name, int64_t first_seen_s)
{
    struct device *device = heap_alloc(broker->heap, sizeof *device + name.size);

    if (!device)
        return NULL;
    *device = (struct device){
        .first_seen_s = first_seen_s,
        .hash = key_hash(&broker->key, realm, name),
        .realm = realm,
        .name_size = (uint8_t)name.size,
    };
    bytes_copy(device->name, name);
    table_insert(&broker->journal->devices, &device->link, device->hash);
    broker->journal->device_bytes += sizeof *device + name.size;
    return device;
}

static void write_sighting(struct broker *broker, struct device *device)
{
    struct row row = {
        .table = TABLE_DEVICES,
        .values[DEVICE_REALM] = NUMBER_VALUE(device->realm),
        .values[DEVICE_IDENTITY] = BYTES_VALUE(BYTES(device->name, device->name_size)),
        .values[DEVICE_FIRST_SEEN_AT] = NUMBER_VALUE(device->first_seen_s),
        .values[DEVICE_LAST_SEEN_AT] = NUMBER_VALUE(broker->env->unix_time_s),
    };
    struct change *change = change_put(broker, &row, NULL);

    if (!change)
        return;
    journal_add(broker, change);
    device->last_seen_s = broker->env->unix_time_s;
}

void devices_note_seen(struct broker *broker, const struct session *session)
{
    struct identity identity = session_who(session).identity;
    struct device *device = find(broker, identity.realm, identity.name);
    int64_t now_s = broker->env->unix_time_s;

    if (!device && has_room(broker) && heap_can_spare(broker->heap, identity.name.size))
        device = add(broker, identity.realm, identity.name, now_s);
    if (!device || journal_is_full(broker->journal) || journal_is_congested(broker))
        return;
    if (now_s < device->last_seen_s || now_s - device->last_seen_s >= PRECISION_S)
        write_sighting(broker, device);
}

bool devices_restore(struct broker *broker, enum realm realm, struct bytes name, int64_t first_seen_s,
                     int64_t last_seen_s)
{
    struct device *device;

    if (!has_room(broker) || find(broker, realm, name))
        return true;
    device = add(broker, realm, name, first_seen_s);
    if (device)
        device->last_seen_s = last_seen_s;
    return device != NULL;
}
