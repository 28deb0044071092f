/* The store, against a disk that may hold anything and a worker that may say anything. No real worker runs. */
#include "base/crc32.h"
#include "store/access.h"
#include "store/audit.h"
#include "store/calls.h"
#include "store/history.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/store/bed.h"

#define SECTOR_SIZE 512
#define SITES_MAX   64
#define RECORDS     3
#define ACCESS      BYTES_OF("an access state")

/* The linker puts this in the place of superblock_checksum, so that pages, records, the audit log and the access state
 * pass whatever they hold. */
uint64_t __wrap_superblock_checksum(const struct superblock *super, enum region region, uint64_t place,
                                    struct bytes bytes);

uint64_t __wrap_superblock_checksum(const struct superblock *super, enum region region, uint64_t place,
                                    struct bytes bytes)
{
    (void)super;
    (void)region;
    (void)place;
    (void)bytes;
    return 0x4b4f;
}

static struct model_disk original;
static struct model_disk model;
static struct bed bed;

/* The sectors of the original that are not all zeros. */
static uint64_t sites[SITES_MAX];
static size_t site_count;

static struct window window;
static struct bytes script;
static uint64_t commits;

static bool start_worker(struct sandbox *sandbox, struct writer *error)
{
    (void)sandbox;
    (void)error;
    return true;
}

/* A part of the script is a job's type, a `struct call` and data. It is said when such a job comes, and all other jobs
 * succeed at once. */
static enum sandbox_event resume_worker(struct sandbox *sandbox, uint64_t *work_us, struct writer *fault)
{
    struct reader in;

    (void)sandbox;
    (void)fault;
    ++*work_us;
    commits += window.job.type == JOB_COMMIT;
    window.call = (struct call){.number = CALL_DONE, .report.commits = commits};
    if (script.size == 0 || script.data[0] % (JOB_COPY + 1) != window.job.type)
        return SANDBOX_TRAPPED;
    in = reader_of(bytes_after(fuzz_take_part(&script), 1));
    read_copy(&in, &window.call, MIN(sizeof window.call, in.left));
    bytes_copy(window.data, read_rest(&in));
    return SANDBOX_TRAPPED;
}

static void fill_original(void)
{
    struct audit_entry entry = {.operator_name = BYTES_OF("chief"), .command = BYTES_OF("kick a"), .is_change = true};
    struct telemetry record = {1, .identity = BYTES_OF("lamp"), .topic = BYTES_OF("a/b"), 2, .part = BYTES_OF("on")};
    struct writer error = fuzz_writer(KIB);

    require(bed_open(&bed, STORE_SERVE) && store_save_access(bed.store, ACCESS, &error));
    for (unsigned i = 0; i < RECORDS; i++)
        require(store_append_audit(bed.store, &entry, &error));
    for (unsigned i = 0; i < RECORDS; i++)
        require(store_append_telemetry(bed.store, &record, &error));
    require(store_flush_telemetry(bed.store, &error));
    bed_close(&bed);
}

static void find_sites(void)
{
    static const uint8_t zeros[SECTOR_SIZE];
    uint8_t sector[SECTOR_SIZE];

    for (uint64_t offset = 0; offset < original.size; offset += sizeof sector) {
        model_disk_peek(&original, offset, sector, sizeof sector);
        if (memcmp(sector, zeros, sizeof sector) != 0) {
            require(site_count < SITES_MAX);
            sites[site_count++] = offset;
        }
    }
}

/* UEFI 2.10, 5.3.2. */
static void mend_table(const struct model_disk *disk, uint8_t *header)
{
    static uint8_t entries[128 * 128];
    uint64_t first = load_le64(header + 72);
    size_t size = MIN((uint64_t)load_le32(header + 80) * 128, sizeof entries);

    if (first < (disk->size - sizeof entries) / SECTOR_SIZE) {
        model_disk_peek(disk, first * SECTOR_SIZE, entries, size);
        store_le32(header + 88, crc32_of(entries, size));
    }
    store_le32(header + 16, 0);
    store_le32(header + 16, crc32_of(header, MIN(load_le32(header + 12), (uint32_t)SECTOR_SIZE)));
}

static void mend_site(struct model_disk *disk, uint64_t offset)
{
    uint8_t block[SUPERBLOCK_SIZE];
    struct superblock super;

    model_disk_peek(disk, offset, block, SECTOR_SIZE);
    if (memcmp(block, "EFI PART", 8) == 0) {
        mend_table(disk, block);
        model_disk_poke(disk, offset, BYTES(block, SECTOR_SIZE));
    } else if (memcmp(block, "KEELMQSB", 8) == 0) {
        memcpy(&super, block, sizeof super);
        superblock_write(block, &super);
        model_disk_poke(disk, offset, BYTES(block, sizeof block));
    }
}

/* The CRC of 128 entries would take most of the time of a run. */
static void shorten_table(uint64_t header)
{
    model_disk_poke(&original, header + 80, BYTES_OF("\4\0\0\0"));
    mend_site(&original, header);
}

/* The original lasts as long as the program. */
static void open_bed(void)
{
    static struct sandbox sandbox = {start_worker, resume_worker, (uint8_t *)&window};

    if (site_count > 0)
        return;
    model_disk_init(&original, STORE_DISK_SIZE_MIN, SECTOR_SIZE, SECTOR_SIZE);
    original.disk.discard = NULL;
    bed_init(&bed, &original.disk, child_sandbox_program());
    bed.host.sandbox = &sandbox;
    fill_original();
    shorten_table(SECTOR_SIZE);
    shorten_table(original.size - SECTOR_SIZE);
    find_sites();
    bed.host.disk = &model.disk;
}

static void begin(struct bytes said)
{
    model_disk_imagine_cut(&original, &model, 1);
    fake_env_init(&bed.fake, 1);
    script = said;
    commits = 0;
}

static void end(void)
{
    bed_close(&bed);
    require(bed.fake.heap.blocks == 0);
    model_disk_clear(&model);
}

static bool count_record(void *context, const struct telemetry *record)
{
    fuzz_copy(record->identity);
    fuzz_copy(record->topic);
    fuzz_copy(record->part);
    return ++*(unsigned *)context < 100;
}

static bool print_entry(void *context, const struct audit_entry *entry)
{
    struct writer out = fuzz_writer(8 * AUDIT_ENTRY_MAX);

    audit_entry_json(&out, entry);
    return ++*(unsigned *)context < 100;
}

/* What the tool would find: so many records and entries, and one more for the access state. */
static unsigned count_readable(void)
{
    uint64_t writes = model.writes;
    struct writer error = fuzz_writer(KIB);
    struct store_description description;
    struct buffer state = {0};
    unsigned count = 0;

    if (!bed_open(&bed, STORE_READ_ONLY))
        return 0;
    store_describe(bed.store, &description);
    store_walk_telemetry(bed.store, count_record, &count);
    store_walk_audit(bed.store, print_entry, &count);
    count += store_load_access(bed.store, &state, &error) && bytes_equal(buffer_bytes(&state), ACCESS);
    buffer_clear(&state, bed.fake.env.heap);
    require(model.writes == writes);
    return count;
}

/* A part is a site, an offset in it, and the bytes to put there. The model checks that no access leaves the disk. */
static bool run_disk(struct bytes input)
{
    uint8_t history[sizeof(struct history_query) + 1] = {[sizeof(struct history_query)] = '#'};
    bool is_readable;

    begin(NO_BYTES);
    while (input.size > 0) {
        struct reader in = reader_of(fuzz_take_part(&input));
        uint64_t site = sites[read_u8(&in) % site_count];
        size_t offset = read_le16(&in) % SECTOR_SIZE;

        model_disk_poke(&model, site + offset, bytes_first(read_rest(&in), SECTOR_SIZE - offset));
    }
    for (size_t i = 0; i < site_count; i++)
        mend_site(&model, sites[i]);

    is_readable = count_readable() > 0;
    if (bed_boot(&bed)) {
        bed_publish(&bed, 1, 10);
        bed_commit(&bed);
        store_le64(history + offsetof(struct history_query, until_ms), INT64_MAX);
        bed_call(&bed, CALL_HISTORY, BYTES(history, sizeof history));
        bed_call(&bed, CALL_AUDIT_READ, BYTES(&(uint64_t){0}, sizeof(uint64_t)));
    }
    end();
    return is_readable;
}

static void sow_disk(void)
{
    for (size_t i = 0; i < site_count; i++) {
        uint8_t part[3 + SECTOR_SIZE] = {(uint8_t)i};
        size_t size = sizeof part;

        model_disk_peek(&original, sites[i], part + 3, SECTOR_SIZE);
        while (part[size - 1] == 0)
            size--;
        fuzz_seed(BYTES(part, size));
    }
}

FUZZ_TARGET(disk, sow_disk, run_disk, 150, open_bed)

/* Whatever the worker says, it reaches nothing but the database. */
static bool run_worker(struct bytes input)
{
    struct store_scan scan = {.max_bytes = 4 * KIB, .range.table = TABLE_QUEUE};
    bool has_said_all;

    begin(input);
    if (bed_boot(&bed)) {
        bed_enqueue(&bed, 1, 1, 10);
        bed_commit(&bed);
        require(store_send_scan(&bed.to_store, &scan));
        bed_run(&bed);
        for (struct reader rows = reader_of(buffer_bytes(&bed.rows)); rows.left > 0;)
            require(bed_next_row(&rows, &(struct row){0}));
        bed_run_for_s(&bed, 3);
    }
    has_said_all = script.size == 0;
    require(count_readable() == 2 * RECORDS + 1);
    end();
    return has_said_all;
}

static void add_call(struct writer *out, enum job_type job, struct call call, struct bytes data)
{
    write_u8(out, job);
    write_bytes(out, BYTES(&call, sizeof call));
    write_bytes(out, data);
    write_bytes(out, BYTES_OF(NEXT));
}

static void sow_worker(void)
{
    struct row row = {TABLE_QUEUE, {[QUEUE_SESSION] = NUMBER(1), [QUEUE_POSITION] = NUMBER(2)}};
    struct writer rows = fuzz_writer(KIB);
    struct writer out = fuzz_writer(KIB);

    write_item_header(&rows, NOTE_ROW, row_size(&row));
    row_write(&rows, &row);
    add_call(&out, JOB_CREATE, (struct call){CALL_WRITE, FILE_COPY, .size = 4 * KIB}, NO_BYTES);
    add_call(&out, JOB_OPEN, (struct call){CALL_SIZE, .file = FILE_WAL}, NO_BYTES);
    add_call(&out, JOB_CHECKPOINT, (struct call){CALL_WRITE, FILE_DATABASE, 4 * KIB, .size = 4 * KIB}, NO_BYTES);
    add_call(&out, JOB_APPLY, (struct call){CALL_READ, FILE_DATABASE, .size = 4 * KIB}, NO_BYTES);
    add_call(&out, JOB_COMMIT, (struct call){.number = CALL_FLUSH}, NO_BYTES);
    add_call(&out, JOB_SCAN, (struct call){CALL_DONE, .size = (uint32_t)rows.size, .report = {2, .pages = 2}},
             writer_bytes(&rows));
    fuzz_seed(writer_bytes(&out));
}

FUZZ_TARGET(worker, sow_worker, run_worker, 150, open_bed)
