#include "broker/devices.h"

#include "broker/journal.h"
#include "broker/keys.h"
#include "broker/session.h"

#define HEAP_SHARE 16

/* A device that comes and goes is written at most this often. */
#define PRECISION_S 60

struct device {
    struct table_link link;
    uint32_t first_seen_s;
    uint32_t last_seen_s; /* as it was last written, or 0 */
    uint8_t realm;
    uint8_t name_size;
    uint8_t name[];
};

/* Until the year 2106. */
static uint32_t short_time(int64_t unix_time_s)
{
    return (uint32_t)MIN(MAX(unix_time_s, (int64_t)0), (int64_t)UINT32_MAX);
}

static uint32_t hash_device(const struct table *table, const struct table_link *link)
{
    const struct device *device = CONTAINER_OF(link, struct device, link);

    return key_hash(&CONTAINER_OF(table, struct journal, devices)->device_key, device->realm,
                    BYTES(device->name, device->name_size));
}

void devices_init(struct broker *broker)
{
    table_init(&broker->journal->devices, broker->heap, hash_device);
    broker->journal->devices.load = TABLE_SMALL;
    broker->journal->device_key = broker->key;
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
    uint32_t hash = key_hash(&broker->journal->device_key, realm, name);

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
    return broker->journal->devices.chain_count;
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
    struct table *devices = &broker->journal->devices;
    size_t size = MAX(offsetof(struct device, name) + name.size, sizeof(struct device));
    struct device *device = heap_alloc(broker->heap, size);

    if (!device)
        return NULL;
    *device = (struct device){
        .first_seen_s = short_time(first_seen_s),
        .realm = realm,
        .name_size = (uint8_t)name.size,
    };
    bytes_copy(device->name, name);
    table_insert(devices, &device->link, hash_device(devices, &device->link));
    broker->journal->device_bytes += size;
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
    device->last_seen_s = short_time(broker->env->unix_time_s);
}

void devices_note_seen(struct broker *broker, const struct session *session)
{
    struct identity identity = session_who(session).identity;
    struct device *device = find(broker, identity.realm, identity.name);
    int64_t now_s = broker->env->unix_time_s;

    if (identity.realm == REALM_BRIDGE)
        return;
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
        device->last_seen_s = short_time(last_seen_s);
    return device != NULL;
}
