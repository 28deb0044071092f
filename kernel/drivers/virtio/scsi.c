#include "kernel/drivers/virtio/scsi.h"

#define FEATURE_CHANGE VIRTIO_FEATURE(2)

/* 5.6.4 */
#define CONFIG_SEGMENTS_MAX 4
#define CONFIG_SECTORS_MAX  8
#define CONFIG_EVENT_SIZE   16
#define CONFIG_SENSE_SIZE   20
#define CONFIG_COMMAND_SIZE 24
#define CONFIG_LAST_TARGET  30

#define CONTROL_QUEUE 0
#define EVENT_QUEUE   1
#define REQUEST_QUEUE 2

#define SECTOR_SIZE  512
#define COMMAND_SIZE 32 /* these two are what a reset leaves */
#define SENSE_SIZE   96
#define EVENTS       4
#define EVENT_SIZE   64u

#define ATTEMPTS_MAX   64
#define BUSY_PAUSE_MS  100
#define SCAN_TIMEOUT_S 30

/* 5.6.6.1 */
#define RESPONSE_OK         0
#define RESPONSE_BAD_TARGET 3
#define RESPONSE_RESET      4
#define RESPONSE_BUSY       5

/* SAM-5, 4.7.7 and 5.3.1 */
#define LUN_METHOD             0xc000
#define LUN_FLAT               0x4000
#define LUN_SIZE               8
#define STATUS_GOOD            0x00
#define STATUS_CHECK_CONDITION 0x02
#define STATUS_BUSY            0x08
#define STATUS_TASK_SET_FULL   0x28

/* SPC-4, 4.5 and annex D */
#define SENSE_FORMAT           0x7e
#define SENSE_DEFERRED         0x01
#define SENSE_FIXED            0x70
#define SENSE_DESCRIPTORS      0x72
#define SENSE_KEY              0x0f
#define FIXED_KEY_TO_CODE      9
#define KEY_RECOVERED          0x1
#define KEY_NOT_READY          0x2
#define KEY_MEDIUM_ERROR       0x3
#define KEY_ILLEGAL_REQUEST    0x5
#define KEY_UNIT_ATTENTION     0x6
#define KEY_DATA_PROTECT       0x7
#define CODE_NOT_READY_YET     0x04
#define CODE_UNKNOWN_OPERATION 0x20
#define CODE_RESET             0x29

#define TEST_UNIT_READY     0x00
#define REPORT_LUNS         0xa0
#define REPORT_LUNS_SIZE_AT 6
#define REPORT_HEADER_SIZE  8

struct PACKED request {
    uint8_t lun[LUN_SIZE];
    uint64_t id;
    uint8_t task_attribute;
    uint8_t priority;
    uint8_t reference;
    uint8_t command[COMMAND_SIZE];
};

struct reply {
    uint32_t sense_size;
    uint32_t residual;
    uint16_t status_qualifier;
    uint8_t status;
    uint8_t response;
    uint8_t sense[SENSE_SIZE];
};

/* All zeros if it cannot be read. */
struct sense {
    bool is_deferred; /* it is about an earlier command, which had seemed to succeed */
    uint8_t key;
    uint8_t code;
};

enum next_step {
    FINISH,
    REPEAT,
    REPEAT_LATER,
};

static const char absent[] = "has no such target";
static const char too_many[] = "has too many units";

static struct sense parse_sense(const struct reply *reply)
{
    struct reader in = reader_of(bytes_first(BYTES(reply->sense, SENSE_SIZE), reply->sense_size));
    uint8_t first = read_u8(&in);
    uint8_t format = first & SENSE_FORMAT;
    struct sense sense = {.is_deferred = first & SENSE_DEFERRED};

    read_skip(&in, format == SENSE_FIXED ? 1 : 0);
    sense.key = read_u8(&in) & SENSE_KEY;
    read_skip(&in, format == SENSE_FIXED ? FIXED_KEY_TO_CODE : 0);
    sense.code = read_u8(&in);
    return !in.failed && (format == SENSE_FIXED || format == SENSE_DESCRIPTORS) ? sense : (struct sense){0};
}

static enum next_step judge_sense(struct virtio_scsi *scsi, struct sense sense, struct scsi_result *result)
{
    if (sense.is_deferred) { /* SPC-4, 4.5.7: and this command was not carried out */
        scsi->losses++;
        result->problem = "reports an error in an earlier command";
        return FINISH;
    }

    switch (sense.key) {
    case KEY_RECOVERED:
        return FINISH;
    case KEY_UNIT_ATTENTION:
        scsi->changes++;
        scsi->losses += sense.code == CODE_RESET;
        result->problem = "keeps asking for attention";
        return REPEAT;
    case KEY_NOT_READY:
        result->problem = "is not ready";
        return sense.code == CODE_NOT_READY_YET ? REPEAT_LATER : FINISH;
    case KEY_MEDIUM_ERROR:
        result->problem = "reports a medium error";
        return FINISH;
    case KEY_ILLEGAL_REQUEST:
        result->problem = "refuses the command";
        result->unknown = sense.code == CODE_UNKNOWN_OPERATION;
        return FINISH;
    case KEY_DATA_PROTECT:
        result->problem = "is write-protected, or out of space";
        return FINISH;
    default:
        result->problem = "reports an I/O error";
        return FINISH;
    }
}

static enum next_step judge(struct virtio_scsi *scsi, const struct reply *reply, struct scsi_result *result)
{
    bool delivered = reply->response == RESPONSE_OK;

    if (delivered && reply->status == STATUS_GOOD)
        return FINISH;
    if (delivered && reply->status == STATUS_CHECK_CONDITION)
        return judge_sense(scsi, parse_sense(reply), result);

    if (delivered ? reply->status == STATUS_BUSY || reply->status == STATUS_TASK_SET_FULL
                  : reply->response == RESPONSE_BUSY || reply->response == RESPONSE_RESET) {
        result->problem = "stays busy";
        return REPEAT_LATER;
    }
    result->problem = reply->response == RESPONSE_BAD_TARGET ? absent : "did not carry out the command";
    return FINISH;
}

static enum next_step attempt(struct virtio_scsi *scsi, struct scsi_address unit, const struct scsi_command *command,
                              struct scsi_result *result)
{
    size_t size = command->out.size + command->in_size;
    struct request request = {.lun = {1, unit.target}};
    struct reply reply;

    store_be16(request.lun + 2, LUN_FLAT | unit.lun);
    memcpy(request.command, command->block, sizeof command->block);
    *result = (struct scsi_result){0};
    result->problem = virtio_requests_run(&scsi->requests, &(struct virtio_request){
                                                               .command = BYTES(&request, sizeof request),
                                                               .out = command->out,
                                                               .in = command->in,
                                                               .in_size = command->in_size,
                                                               .reply = &reply,
                                                               .reply_size = sizeof reply,
                                                               .reply_precedes_data = true,
                                                           });
    if (result->problem) {
        scsi->losses++; /* a late answer is not read, and may be the one that tells of a reset */
        return FINISH;
    }

    result->moved = size - MIN(size, reply.residual);
    return judge(scsi, &reply, result);
}

static void rest(struct virtio_waiter *waiter)
{
    struct instant deadline = instant_plus_ms(waiter->now(waiter), BUSY_PAUSE_MS);

    while (!instant_reached(deadline, waiter->now(waiter)))
        waiter->pause(waiter, deadline);
}

struct scsi_result virtio_scsi_execute(struct virtio_scsi *scsi, struct scsi_address unit,
                                       const struct scsi_command *command)
{
    struct virtio_waiter *waiter = scsi->requests.waiter;
    struct instant deadline = instant_plus_s(waiter->now(waiter), VIRTIO_REQUEST_TIMEOUT_S);
    struct scsi_result result;

    for (unsigned attempts = 1;; attempts++) {
        enum next_step step = attempt(scsi, unit, command, &result);

        if (step == FINISH || attempts == ATTEMPTS_MAX || instant_reached(deadline, waiter->now(waiter)))
            return result;
        if (step == REPEAT_LATER)
            rest(waiter);
    }
}

struct reader virtio_scsi_ask(struct virtio_scsi *scsi, struct scsi_address unit, const struct scsi_command *command)
{
    struct scsi_result result = virtio_scsi_execute(scsi, unit, command);
    struct reader in = reader_of(BYTES(command->in, result.moved));

    if (result.problem)
        reader_fail(&in);
    return in;
}

struct scan {
    struct scsi_address *units;
    unsigned count;
    const char *problem;
};

/* A unit that was listed twice would look like two disks. */
static void add_unit(struct scan *scan, uint8_t target, uint16_t lun)
{
    for (unsigned index = 0; index < scan->count; index++) {
        if (scan->units[index].target == target && scan->units[index].lun == lun)
            return;
    }
    if (scan->count == SCSI_UNITS_MAX)
        scan->problem = too_many;
    else
        scan->units[scan->count++] = (struct scsi_address){target, lun};
}

/* SPC-4, 6.33. A target answers this at LUN 0, even if it has no unit there. */
static void scan_target(struct virtio_scsi *scsi, uint8_t target, struct scan *scan)
{
    uint8_t report[REPORT_HEADER_SIZE + SCSI_UNITS_MAX * LUN_SIZE];
    struct scsi_command command = {.block = {REPORT_LUNS}, .in = report, .in_size = sizeof report};
    struct scsi_result result;
    struct reader in;
    uint32_t list_size;

    store_be32(command.block + REPORT_LUNS_SIZE_AT, sizeof report);
    result = virtio_scsi_execute(scsi, (struct scsi_address){target, 0}, &command);
    if (result.unknown)
        add_unit(scan, target, 0);
    else if (result.problem && result.problem != absent)
        scan->problem = result.problem;
    if (result.problem)
        return;

    in = reader_of(BYTES(report, result.moved));
    list_size = read_be32(&in);
    read_skip(&in, REPORT_HEADER_SIZE - sizeof list_size);
    if (list_size > SCSI_UNITS_MAX * LUN_SIZE)
        scan->problem = too_many;
    for (in = reader_of(bytes_first(read_rest(&in), list_size)); in.left >= LUN_SIZE;) {
        uint16_t lun = read_be16(&in);

        read_skip(&in, LUN_SIZE - sizeof lun);
        if ((lun & LUN_METHOD) <= LUN_FLAT)
            add_unit(scan, target, lun & ~LUN_METHOD);
    }
}

unsigned virtio_scsi_scan(struct virtio_scsi *scsi, struct scsi_address units[SCSI_UNITS_MAX], bool *whole)
{
    struct virtio_device *device = scsi->requests.device;
    struct virtio_waiter *waiter = scsi->requests.waiter;
    struct instant deadline = instant_plus_s(waiter->now(waiter), SCAN_TIMEOUT_S);
    uint32_t last = MIN(virtio_requests_config(device, CONFIG_LAST_TARGET, sizeof(uint16_t)), (uint32_t)UINT8_MAX);
    struct scan scan = {.units = units};

    for (uint32_t target = 0; target <= last; target++) {
        if (instant_reached(deadline, waiter->now(waiter))) {
            scan.problem = "takes too long";
            break;
        }
        scan_target(scsi, (uint8_t)target, &scan);
    }
    if (scan.problem)
        log_warning(device->env->log, "disk: not all of virtio-scsi on %s was searched: the device %s", device->name,
                    scan.problem);
    *whole = !scan.problem;
    return scan.count;
}

static void offer_event_buffer(struct virtio_scsi *scsi, uint8_t *memory)
{
    uint64_t address = scsi->event_buffers.address + (uint64_t)(memory - scsi->event_buffers.memory);

    virtio_ring_add(&scsi->events.ring, &(struct virtio_buffer){address, EVENT_SIZE, .device_writes = true}, 1, memory);
}

/* What an event says is not read: asking the unit is as cheap, and is needed anyway when events were missed. */
void virtio_scsi_notice_changes(struct virtio_scsi *scsi, struct scsi_address unit)
{
    struct virtio_device *device = scsi->requests.device;
    struct virtio_completion done;

    while (virtio_ring_take(&scsi->events.ring, &done)) {
        scsi->changes++;
        offer_event_buffer(scsi, done.token);
    }
    virtio_queue_flush(device, &scsi->events);

    /* Without events, only a command brings the unit attention. */
    if (!virtio_has(device, FEATURE_CHANGE) || scsi->events.ring.fault)
        virtio_scsi_ask(scsi, unit, &(struct scsi_command){.block = {TEST_UNIT_READY}});
}

static uint32_t read_field(struct virtio_device *device, uint32_t offset)
{
    return virtio_requests_config(device, offset, sizeof(uint32_t));
}

/* The control queue is never used, but some hosts start only when all three are there. */
static bool set_up(struct virtio_scsi *scsi)
{
    struct virtio_device *device = scsi->requests.device;
    uint64_t data_max;

    if (!virtio_begin(device) || !virtio_agree(device, FEATURE_CHANGE))
        return false;
    if (read_field(device, CONFIG_COMMAND_SIZE) != COMMAND_SIZE ||
        read_field(device, CONFIG_SENSE_SIZE) != SENSE_SIZE || read_field(device, CONFIG_EVENT_SIZE) > EVENT_SIZE)
        return virtio_reject(device, "its messages do not have the standard sizes");

    if (!virtio_queue_open(device, &scsi->control, CONTROL_QUEUE, EVENTS, VIRTIO_NO_CORE) ||
        !virtio_queue_open(device, &scsi->events, EVENT_QUEUE, EVENTS, VIRTIO_NO_CORE) ||
        !virtio_requests_open(&scsi->requests, REQUEST_QUEUE, 0, read_field(device, CONFIG_SEGMENTS_MAX)))
        return false;

    data_max = (uint64_t)read_field(device, CONFIG_SECTORS_MAX) * SECTOR_SIZE;
    scsi->data_max = data_max == 0 ? scsi->requests.data_max : (uint32_t)MIN(data_max, scsi->requests.data_max);
    scsi->event_buffers = device->dma->alloc(device->dma, EVENTS * EVENT_SIZE);
    return scsi->event_buffers.memory || virtio_reject(device, "out of memory");
}

bool virtio_scsi_init(struct virtio_scsi *scsi, struct virtio_device *device, struct virtio_waiter *waiter)
{
    *scsi = (struct virtio_scsi){.requests = {.device = device, .waiter = waiter}};
    if (!set_up(scsi)) {
        virtio_scsi_clear(scsi);
        return false;
    }

    for (unsigned index = 0; index < EVENTS; index++)
        offer_event_buffer(scsi, scsi->event_buffers.memory + index * EVENT_SIZE);
    virtio_start(device);
    virtio_queue_flush(device, &scsi->events);
    return true;
}

void virtio_scsi_clear(struct virtio_scsi *scsi)
{
    struct virtio_device *device = scsi->requests.device;

    if (!virtio_abandon(device))
        return;
    virtio_ring_clear(&scsi->control.ring, device->env->heap, device->dma);
    virtio_ring_clear(&scsi->events.ring, device->env->heap, device->dma);
    dma_release(device->dma, &scsi->event_buffers);
    virtio_requests_clear(&scsi->requests);
}
