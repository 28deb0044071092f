#include "bench/in_memory/stand.h"

#include <malloc.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>

#include "base/date.h"
#include "crypto/drbg.h"
#include "kernel/memory/pages.h"
#include "kernel/memory/slab.h"
#include "linux/system.h"

#define RAM_BYTES      (1024 * MIB)
#define QUEUE_BYTES    (64 * MIB)
#define TURN_US        20
#define REST_STEPS     20
#define REST_STEP_US   (100 * US_PER_MS)
#define KEEP_ALIVE_S   7200
#define ISSUED_AT_ONCE 1000 /* certificates, before their memory is freed */
#define NAME_SIZE      16
#define SERVER_NAME    "localhost"

/* What a process has only one of. */
static struct {
    struct system system;
    struct slab_heap slabs;
    struct drbg *drbg;
    struct log log;
    uint8_t *ram;
    bool is_brokers_turn;
    uint8_t inward[QUEUE_BYTES];
    uint8_t outward[QUEUE_BYTES];
} host;

struct device_sink {
    struct tls_sink sink;
    struct stand *stand;
    struct device *device;
};

uint64_t stand_cpu_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * US_PER_S * 1000 + (uint64_t)now.tv_nsec;
}

static void show_errors(struct log *log, enum log_level level, struct bytes line)
{
    (void)log;
    if (level == LOG_ERROR || bytes_start_with(line, BYTES_OF("refusing")))
        fprintf(stderr, "%.*s\n", BYTES_ARG(line));
}

/* In the broker's turns, OpenSSL has the kernel's allocator too. */
static void *library_malloc(size_t size, const char *file, int line)
{
    (void)file;
    (void)line;
    return host.is_brokers_turn ? heap_alloc(&host.slabs.heap, ALIGN_UP(MAX(size, (size_t)1), HEAP_ALIGNMENT))
                                : malloc(size);
}

static bool is_brokers(const void *block)
{
    return (uintptr_t)block - (uintptr_t)host.ram < RAM_BYTES;
}

static void library_free(void *block, const char *file, int line)
{
    (void)file;
    (void)line;
    if (is_brokers(block))
        heap_free(&host.slabs.heap, block);
    else
        free(block);
}

static void *library_realloc(void *block, size_t size, const char *file, int line)
{
    void *moved = library_malloc(size, file, line);

    ASSERT(moved);
    bytes_copy(moved, BYTES(block, MIN(size, is_brokers(block) ? slab_block_size(block) : malloc_usable_size(block))));
    library_free(block, file, line);
    return moved;
}

static void start_host(void)
{
    void *ram = mmap(NULL, RAM_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint8_t seed[DRBG_SEED_SIZE];

    ASSERT(ram != MAP_FAILED);
    ASSERT(CRYPTO_set_mem_functions(library_malloc, library_realloc, library_free));
    host.ram = ram;
    madvise(ram, RAM_BYTES, MADV_HUGEPAGE); /* as the kernel maps its memory */
    pages_add(ram, RAM_BYTES / PAGE_SIZE);
    slab_heap_init(&host.slabs, 1);
    system_init(&host.system, NULL);
    random_fill(&host.system.random, seed, sizeof seed);
    host.drbg = drbg_create(&host.system.heap, seed);
    host.log = (struct log){show_errors, LOG_ERROR};
    ASSERT(host.drbg);
}

size_t stand_used_bytes(struct stand *stand)
{
    for (int i = 0; i < REST_STEPS; i++) {
        stand->env.now.us += REST_STEP_US;
        stand_settle(stand);
    }
    slab_heap_trim(&host.slabs);
    return stand->env.heap->capacity - stand->env.heap->available(stand->env.heap);
}

static struct pki_credential issue(struct stand *stand, struct pki *pki, enum pki_purpose purpose, const char *name)
{
    struct pki_request request = {
        .purpose = purpose,
        .common_name = bytes_from_string(name),
        .hosts = &name,
        .host_count = purpose == PKI_FOR_SERVER,
        .not_before_s = stand->env.unix_time_s - SECONDS_PER_DAY,
        .not_after_s = stand->env.unix_time_s + SECONDS_PER_DAY,
        .issuer = purpose == PKI_FOR_AUTHORITY ? NULL : &stand->authority,
    };
    struct pki_credential made;

    ASSERT(pki_make_credential(pki, &request, &made));
    return made;
}

static void write_name(char name[NAME_SIZE + 1], uint32_t number)
{
    snprintf(name, NAME_SIZE + 1, "bench-%010u", number);
}

void stand_issue(struct stand *stand, uint32_t number)
{
    char name[NAME_SIZE + 1];
    struct pki_credential made;

    if (++stand->issued_count % ISSUED_AT_ONCE == 1) {
        pki_close(stand->issuing);
        arena_clear(&stand->issued);
        stand->issuing = pki_open(&stand->issued, stand->outside->random);
        ASSERT(stand->issuing);
    }
    write_name(name, number);
    made = issue(stand, stand->issuing, PKI_FOR_CLIENT, name);
    ASSERT(tls_client_present(stand->tls_client, &(struct tls_credential){&made.certificate->der, 1, made.key->der}));
}

static void configure(struct stand *stand)
{
    static const struct bytes everything = {(const uint8_t *)"#", 1};
    static const struct config_acl_rule rule = {.publish = {&everything, 1}, .subscribe = {&everything, 1}};
    static const struct prefix everywhere = {{.bytes = {[10] = 0xff, [11] = 0xff}}, ADDRESS_IPV4_OFFSET_BITS};
    struct config *config = &stand->config;

    stand->pki = pki_open(&stand->arena, stand->outside->random);
    ASSERT(stand->pki);
    stand->authority = issue(stand, stand->pki, PKI_FOR_AUTHORITY, "ca");
    stand->server = issue(stand, stand->pki, PKI_FOR_SERVER, SERVER_NAME);

    config_set_defaults(config);
    config->network.mode = NETWORK_STATIC;
    config->network.ipv6 = false;
    ASSERT(prefix_parse(BYTES_OF(WIRE_NETWORK), &config->network.address));
    ASSERT(address_parse(BYTES_OF(WIRE_GATEWAY), &config->network.gateway));
    config->tls.cert = (struct bytes_list){&stand->server.certificate->der, 1};
    config->tls.key = stand->server.key->der;
    config->tls.client_ca = (struct bytes_list){&stand->authority.certificate->der, 1};
    config->plain.enabled = true;
    config->plain.allow_from = (struct prefix_list){&everywhere, 1};
    config->plain.auth = PLAIN_AUTH_ANONYMOUS;
    config->acl = (struct config_acl_list){&rule, 1};
}

static void wake(struct node_platform *platform, unsigned core)
{
    (void)platform;
    (void)core;
}

static void start_node(struct stand *stand)
{
    struct tls_client_settings settings = {
        .server_name = BYTES_OF(SERVER_NAME),
        .cas = &stand->authority.certificate->der,
        .ca_count = 1,
        .groups = "X25519:P-256",
    };

    stand->tls = tls_core_create_for_clients(stand->outside);
    ASSERT(stand->tls);
    stand->tls_client = tls_client_create(stand->tls, &settings, &(struct writer){0});
    stand->inward = writer_of(host.inward, sizeof host.inward);
    stand->outward = writer_of(host.outward, sizeof host.outward);
    wire_open(stand);
    stand->platform.wake = wake;
    stand->node = node_create(&stand->env, &stand->config, 1, &stand->platform);
    ASSERT(stand->tls_client && stand->node);
    stand->core = node_core_create(stand->node, 0, &stand->env, (struct node_link){.nic = &stand->nic});
    ASSERT(stand->core);
}

static void start_broker(struct stand *stand)
{
    struct channel *to_edge = &stand->from_broker;

    channel_init_producer(&stand->to_broker, stand->env.heap);
    channel_init_consumer(&stand->to_broker, stand->env.heap);
    channel_init_producer(to_edge, stand->env.heap);
    channel_init_consumer(to_edge, stand->env.heap);
    stand->broker = broker_create(&stand->env, &stand->config, &to_edge, 1);
    ASSERT(stand->broker);
}

struct stand *stand_open(enum stage stage, uint32_t device_count)
{
    struct stand *stand;

    if (!host.drbg)
        start_host();
    stand = HEAP_NEW(&host.system.heap, struct stand);
    ASSERT(stand);
    stand->stage = stage;
    stand->outside = &host.system.env;
    stand->env = (struct env){.heap = &host.slabs.heap,
                              .log = &host.log,
                              .random = drbg_random(host.drbg),
                              .now = {US_PER_S},
                              .unix_time_s = stand->outside->unix_time_s};
    stand->arena.heap = stand->issued.heap = stand->outside->heap;
    stand->devices = arena_alloc(&stand->arena, device_count, sizeof *stand->devices);
    stand->device_count = device_count;
    ASSERT(stand->devices);
    list_init(&stand->busy_devices);
    configure(stand);
    if (stage == STAGE_CORE)
        start_broker(stand);
    else
        start_node(stand);
    stand_settle(stand);
    return stand;
}

static void forget(struct stand *stand, struct device *device)
{
    link_remove(&device->link);
    tls_handshake_free(device->handshake);
    tls_records_free(stand->tls, device->records);
    buffer_clear(&device->unsent, stand->outside->heap);
    buffer_clear(&device->partial_record, stand->outside->heap);
    *device = (struct device){0};
}

void stand_close(struct stand *stand)
{
    for (uint32_t i = 0; i < stand->device_count; i++)
        forget(stand, &stand->devices[i]);
    if (stand->node)
        node_destroy(stand->node);
    else
        broker_destroy(stand->broker);
    channel_clear(&stand->to_broker);
    channel_clear(&stand->from_broker);
    tls_ticket_free(stand->ticket);
    tls_client_destroy(stand->tls_client);
    tls_core_destroy(stand->tls);
    pki_close(stand->issuing);
    arena_clear(&stand->issued);
    pki_close(stand->pki);
    arena_clear(&stand->arena);
    heap_free(stand->outside->heap, stand);
}

void stand_wake_device(struct stand *stand, struct device *device)
{
    if (!link_is_listed(&device->link))
        list_append(&stand->busy_devices, &device->link);
}

static uint8_t *sink_extend(struct tls_sink *sink, size_t size)
{
    struct device_sink *self = CONTAINER_OF(sink, struct device_sink, sink);

    stand_wake_device(self->stand, self->device);
    return buffer_extend(&self->device->unsent, self->stand->outside->heap, size);
}

#define SINK_OF(stand, device) (&(struct device_sink){{sink_extend}, stand, device}.sink)

static void send_note(struct stand *stand, enum note_type type, uint32_t number, struct bytes body)
{
    ASSERT(channel_send(&stand->to_broker, type, (struct handle){number, 1}, body));
}

void stand_write(struct stand *stand, uint32_t number, struct bytes packets)
{
    struct device *device = &stand->devices[number];

    if (stand->stage == STAGE_CORE)
        send_note(stand, NOTE_DATA, number, packets);
    else if (device->records)
        ASSERT(tls_write(stand->tls, device->records, packets, SINK_OF(stand, device)));
    else
        bytes_copy(sink_extend(SINK_OF(stand, device), packets.size), packets);
}

static void take_handshake(struct stand *stand, struct device *device, struct bytes *input)
{
    enum tls_progress progress = tls_handshake_feed(device->handshake, input, SINK_OF(stand, device));

    if (progress == TLS_NEED_MORE)
        return;
    ASSERT(progress == TLS_DONE && tls_client_has_resumed(device->handshake) == (stand->ticket != NULL));
    if (stand->resumes)
        tls_client_await_ticket(device->handshake);
    device->records = tls_handshake_take_records(device->handshake);
    ASSERT(device->records);
}

void stand_take_stream(struct stand *stand, struct device *device, struct bytes bytes)
{
    struct buffer *held = &device->partial_record;
    struct tls_record record;
    enum tls_progress progress;

    if (stand->stage == STAGE_PLAIN && !device->records) {
        stand->received_bytes += bytes.size;
        return;
    }
    if (!device->records)
        take_handshake(stand, device, &bytes);
    if (bytes.size == 0)
        return;
    if (stand->resumes && device->handshake) {
        tls_ticket_free(stand->ticket);
        stand->ticket = tls_client_find_ticket(device->handshake, bytes);
        ASSERT(stand->ticket);
    }
    tls_handshake_free(device->handshake);
    device->handshake = NULL;

    ASSERT(buffer_append(held, stand->outside->heap, bytes));
    while ((progress = tls_read(stand->tls, device->records, buffer_data(held), buffer_size(held), &record)) ==
           TLS_DONE) {
        stand->received_bytes += record.plaintext_size;
        buffer_consume(held, stand->outside->heap, record.size);
    }
    ASSERT(progress == TLS_NEED_MORE);
}

static void open_by_note(struct stand *stand, uint32_t number, struct bytes name)
{
    struct note_open *open =
        channel_add(&stand->to_broker, NOTE_OPEN, (struct handle){number, 1}, sizeof *open + name.size);

    ASSERT(open);
    *open = (struct note_open){.realm = REALM_CERTIFICATE, .role = ROLE_DEVICE};
    bytes_copy(open->name, name);
}

void stand_dial(struct stand *stand, uint32_t number)
{
    struct device *device = &stand->devices[number];
    char name[NAME_SIZE + 1];

    write_name(name, number);
    if (stand->stage == STAGE_CORE)
        open_by_note(stand, number, BYTES(name, NAME_SIZE));
    else
        wire_dial(stand, device);
    if (stand->stage == STAGE_TLS)
        device->handshake = tls_client_connect(stand->tls_client, stand->ticket, SINK_OF(stand, device));
}

void stand_greet(struct stand *stand, uint32_t number)
{
    char name[2 * NAME_SIZE] = {0};
    struct mqtt_connect connect = {.version = MQTT_VERSION_5,
                                   .clean_start = true,
                                   .keep_alive_s = KEEP_ALIVE_S,
                                   .client_id = BYTES(name, NAME_SIZE)};
    uint8_t memory[4 * NAME_SIZE];
    struct writer packet = writer_of(memory, sizeof memory);

    ASSERT(stand->stage != STAGE_TLS || stand->devices[number].records);
    write_name(name, number);
    name[0] = 'B';       /* a client id that is the certificate's name would take no room */
    if (stand->grafts) { /* its name is shorter than a certificate's, and its client id makes up for that */
        connect.client_id.size += NAME_SIZE - strlen("anonymous");
        memset(name + NAME_SIZE, '-', NAME_SIZE);
    }
    mqtt_write_connect(&packet, &connect);
    stand_write(stand, number, writer_bytes(&packet));
}

void stand_connect(struct stand *stand, uint32_t number)
{
    stand_dial(stand, number);
    if (stand->stage == STAGE_TLS)
        stand_settle(stand);
    stand_greet(stand, number);
}

void stand_reset(struct stand *stand, uint32_t number)
{
    wire_reset(stand, &stand->devices[number]);
    forget(stand, &stand->devices[number]);
}

/* As an edge would, whose peers read at once. */
static bool exchange_notes(struct stand *stand)
{
    for (const struct note *note; (note = channel_receive(&stand->from_broker));) {
        ASSERT(note->type != NOTE_CLOSE);
        if (note->type != NOTE_DATA)
            continue;
        stand->received_bytes += note->size;
        stand->devices[note->slot].receive_next += note->size;
        if (stand->devices[note->slot].receive_next >= NOTE_WINDOW_MIN) {
            send_note(stand, NOTE_CREDIT, note->slot,
                      BYTES(&stand->devices[note->slot].receive_next, sizeof(uint32_t)));
            stand->devices[note->slot].receive_next = 0;
        }
    }
    return channel_flush(&stand->to_broker);
}

/* One note a turn would be timed mostly by the clock, and all at once would make the broker hold most of them. */
static bool turn_broker(struct stand *stand)
{
    const struct note *note;
    size_t taken_bytes = 0;

    while (taken_bytes < NOTE_WINDOW / 4 && (note = channel_receive(&stand->to_broker))) {
        broker_take_note(stand->broker, 0, note);
        taken_bytes += sizeof *note + note->size;
    }
    broker_run(stand->broker);
    return channel_flush(&stand->from_broker) || taken_bytes > 0 ||
           instant_reached(broker_deadline(stand->broker), stand->env.now);
}

static bool turn_node(struct stand *stand)
{
    return node_core_turn(stand->core) || instant_reached(node_core_prepare_sleep(stand->core), stand->env.now);
}

void stand_start_over(struct stand *stand)
{
    stand->cpu_ns = stand->received_bytes = 0;
}

/* bench/hardening.py counts the instructions under this name. True if there is more to do. */
static __attribute__((noinline)) bool stand_take_turns(struct stand *stand)
{
    bool has_more;

    host.is_brokers_turn = true;
    do {
        stand->env.now.us += TURN_US;
        has_more = stand->broker ? turn_broker(stand) : turn_node(stand);
    } while (has_more && stand->devices_wait);
    host.is_brokers_turn = false;
    return has_more;
}

void stand_settle(struct stand *stand)
{
    for (bool has_more = true; (stand->broker ? exchange_notes(stand) : wire_exchange(stand)) || has_more;) {
        uint64_t start_ns = stand_cpu_ns();

        has_more = stand_take_turns(stand);
        stand->cpu_ns += stand_cpu_ns() - start_ns;
        has_more |= stand->outward.size > 0;
    }
}
