#include "backbone/carrier.h"

#include "backbone/line.h"
#include "nats/reader.h"

#define RETRY_MS 10

#define SUBJECT_MAX (BACKBONE_NAME_MAX + sizeof ".state.revocation." + 2 * LINE_KEY_SIZE)
#define ID_MAX      40

struct parcel {
    struct link link; /* in one of the carrier's lists */
    struct carrier *carrier;
    struct nats_append append;
    struct line_note note; /* the append, and then its answer */
    uint64_t number;
    size_t size;
    uint8_t record[];
};

struct lane {
    struct carrier *carrier;
    enum line_stream id;
    struct nats_stream stream;
    struct nats_reader reader;
    char name[NATS_NAME_MAX];
    char subjects[SUBJECT_MAX];

    uint32_t generation;
    bool has_started;
    bool wants_end;
    struct nats_position passed_on;
    uint64_t untaken_bytes;
    uint64_t taken_bytes;
};

struct carrier {
    struct nats_handler handler;
    struct env *env;
    const struct config_backbone *config;
    struct channel *to_backbone;
    struct nats *nats;
    struct lane lanes[LINE_STREAMS];

    uint64_t boot; /* with a parcel's number, its Nats-Msg-Id */
    uint64_t last_number;
    struct list unsent;
    struct list open;
    struct list answered;

    bool owes_down;
    bool owes_up;
    size_t refused[WIRE_BEAT + 1]; /* appends that found no memory, and are yet to be answered */
    bool owes_notes;
};

static struct parcel *parcel_of(struct link *link)
{
    return CONTAINER_OF(link, struct parcel, link);
}

static void move_parcel(struct parcel *parcel, struct list *list)
{
    link_remove(&parcel->link);
    list_append(list, &parcel->link);
}

static void take_outcome(struct nats_append *append, enum nats_outcome outcome)
{
    struct parcel *parcel = CONTAINER_OF(append, struct parcel, append);

    if (outcome != NATS_DONE && outcome != NATS_TOO_LARGE) {
        move_parcel(parcel, &parcel->carrier->unsent);
        return;
    }
    parcel->note.type = outcome == NATS_DONE ? LINE_STORED : LINE_TOO_LARGE;
    parcel->note.position.sequence = outcome == NATS_DONE ? append->sequence : 0;
    move_parcel(parcel, &parcel->carrier->answered);
}

static void send_parcel(struct carrier *carrier, struct parcel *parcel)
{
    static const char *const middles[] = {
        [WIRE_BATCH] = "log",
        [WIRE_RETAINED] = "state.retained",
        [WIRE_REVOCATION] = "state.revocation",
        [WIRE_BEAT] = "state.node",
    };
    enum wire_kind kind = parcel->note.kind;
    struct nats_stream *stream = &carrier->lanes[line_stream_of(kind)].stream;
    uint8_t subject_memory[SUBJECT_MAX];
    uint8_t id_memory[ID_MAX];
    struct writer subject = writer_of(subject_memory, sizeof subject_memory);
    struct writer id = writer_of(id_memory, sizeof id_memory);
    enum nats_outcome outcome;

    if (!stream->is_ready || nats_is_congested(carrier->nats))
        return;
    write_format(&subject, "%.*s.%s.", BYTES_ARG(config_backbone_stream(carrier->config)), middles[kind]);
    write_hex(&subject, BYTES(parcel->note.key, kind == WIRE_BATCH || kind == WIRE_BEAT ? 8 : LINE_KEY_SIZE));
    write_format(&id, "%llx-%llx", (unsigned long long)carrier->boot, (unsigned long long)parcel->number);
    outcome = nats_append(stream, &parcel->append,
                          &(struct nats_publish){
                              .subject = writer_bytes(&subject),
                              .id = writer_bytes(&id),
                              .body = BYTES(parcel->record, parcel->size),
                          });
    if (outcome == NATS_DONE)
        move_parcel(parcel, &carrier->open);
    else if (outcome == NATS_TOO_LARGE)
        take_outcome(&parcel->append, outcome);
}

/* What there is no memory for is read again. */
static void pass_on(struct lane *lane, enum line_type type, uint64_t amount, struct bytes record)
{
    struct nats_position position = lane->reader.position;
    struct line_note note = {
        .type = type,
        .stream = lane->id,
        .generation = lane->generation,
        .position = {position.sequence, position.time_ns},
        .amount = amount,
    };

    if (!line_send(lane->carrier->to_backbone, &note, record)) {
        nats_reader_seek(&lane->reader, lane->passed_on);
        return;
    }
    lane->passed_on = position;
    lane->untaken_bytes += type == LINE_RECORD ? sizeof note + record.size : 0;
    nats_reader_set_paused(&lane->reader, lane->untaken_bytes >= LINE_WINDOW_BYTES);
}

static void take_opening(struct nats_reader *reader, bool is_replaced)
{
    struct lane *lane = CONTAINER_OF(reader, struct lane, reader);

    if (!lane->wants_end)
        pass_on(lane, is_replaced ? LINE_REPLACED : LINE_OPENED, lane->stream.state.last_sequence, NO_BYTES);
}

static void take_message(struct nats_reader *reader, const struct nats_message *message)
{
    struct lane *lane = CONTAINER_OF(reader, struct lane, reader);

    if (!lane->wants_end)
        pass_on(lane, LINE_RECORD, reader->pending, message->payload);
}

static void read_after(struct lane *lane, struct nats_position position)
{
    static const struct nats_reader_handler handler = {take_opening, take_message};

    lane->wants_end = false;
    lane->passed_on = position;
    if (lane->has_started)
        nats_reader_seek(&lane->reader, position);
    else
        nats_reader_start(&lane->reader, &lane->stream, position, &handler);
    lane->has_started = true;
    nats_reader_set_paused(&lane->reader, false);
}

static void take_up(struct nats_handler *handler)
{
    CONTAINER_OF(handler, struct carrier, handler)->owes_up = true;
}

static void take_down(struct nats_handler *handler)
{
    struct carrier *carrier = CONTAINER_OF(handler, struct carrier, handler);

    carrier->owes_down = true;
    carrier->owes_up = false;
}

static void start_lane(struct carrier *carrier, enum line_stream id)
{
    const struct config_backbone *config = carrier->config;
    const char *suffix = id == LINE_LOG ? "log" : "state";
    struct lane *lane = &carrier->lanes[id];
    struct writer name = writer_of(lane->name, sizeof lane->name);
    struct writer subjects = writer_of(lane->subjects, sizeof lane->subjects);

    lane->carrier = carrier;
    lane->id = id;
    write_format(&name, "%.*s-%s", BYTES_ARG(config_backbone_stream(config)), suffix);
    write_format(&subjects, "%.*s.%s.>", BYTES_ARG(config_backbone_stream(config)), suffix);
    nats_stream_start(&lane->stream, carrier->nats,
                      &(struct nats_stream_settings){
                          .name = writer_bytes(&name),
                          .subjects = writer_bytes(&subjects),
                          .replicas = config->replicas,
                          .max_age_s = id == LINE_LOG ? config->max_age_s : 0,
                          .max_bytes = id == LINE_LOG ? (uint64_t)config->max_size_mib * MIB : 0,
                          .max_messages_per_subject = id == LINE_STATE,
                          .duplicate_window_s = config->duplicate_window_s,
                      });
}

struct carrier *carrier_create(struct env *env, const struct config_backbone *config, struct uplinks *uplinks,
                               struct channel *to_backbone, struct writer *error)
{
    struct carrier *carrier = HEAP_NEW(env->heap, struct carrier);

    if (!carrier)
        return NULL;
    carrier->handler = (struct nats_handler){take_up, take_down};
    carrier->env = env;
    carrier->config = config;
    carrier->to_backbone = to_backbone;
    random_fill(env->random, &carrier->boot, sizeof carrier->boot);
    list_init(&carrier->unsent);
    list_init(&carrier->open);
    list_init(&carrier->answered);
    carrier->nats = nats_create(env, config, uplinks, &carrier->handler, error);
    if (!carrier->nats) {
        heap_free(env->heap, carrier);
        return NULL;
    }
    for (enum line_stream id = 0; id < LINE_STREAMS; id++)
        start_lane(carrier, id);
    return carrier;
}

void carrier_destroy(struct carrier *carrier)
{
    struct list *lists[] = {&carrier->unsent, &carrier->open, &carrier->answered};

    nats_destroy(carrier->nats);
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        LIST_FOR_EACH_SAFE (link, lists[i])
            heap_free(carrier->env->heap, parcel_of(link));
    }
    heap_free(carrier->env->heap, carrier);
}

void carrier_run(struct carrier *carrier)
{
    nats_run(carrier->nats);
}

static void take_append(struct carrier *carrier, const struct line_note *note, struct bytes record)
{
    struct parcel *parcel = heap_alloc(carrier->env->heap, sizeof *parcel + record.size);

    if (!parcel) {
        carrier->refused[note->kind]++;
        return;
    }
    *parcel = (struct parcel){
        .carrier = carrier,
        .append.answered = take_outcome,
        .note = *note,
        .number = ++carrier->last_number,
        .size = record.size,
    };
    bytes_copy(parcel->record, record);
    list_append(&carrier->unsent, &parcel->link);
}

void carrier_take_note(struct carrier *carrier, const struct note *note)
{
    struct line_note line;
    struct bytes record = line_parse(note_body(note), &line);
    struct lane *lane = &carrier->lanes[line.stream];

    if (line.type == LINE_APPEND) {
        take_append(carrier, &line, record);
        return;
    }
    if (line.type == LINE_TAKEN) {
        lane->untaken_bytes -= line.amount - lane->taken_bytes;
        lane->taken_bytes = line.amount;
        nats_reader_set_paused(&lane->reader, lane->untaken_bytes >= LINE_WINDOW_BYTES);
        return;
    }
    lane->generation = line.generation;
    lane->untaken_bytes = 0;
    lane->taken_bytes = 0;
    lane->wants_end = line.type == LINE_SEEK_END;
    if (!lane->wants_end)
        read_after(lane, (struct nats_position){line.position.sequence, line.position.time_ns});
}

/* False without memory. */
static bool send_owed(struct carrier *carrier)
{
    struct line_note up = {.type = LINE_UP, .amount = nats_status(carrier->nats).max_payload};

    if (carrier->owes_down)
        carrier->owes_down = !line_send(carrier->to_backbone, &(struct line_note){.type = LINE_DOWN}, NO_BYTES);
    if (carrier->owes_up && !carrier->owes_down)
        carrier->owes_up = !line_send(carrier->to_backbone, &up, NO_BYTES);
    for (struct line_note note = {.type = LINE_NO_MEMORY, .kind = WIRE_BATCH}; note.kind <= WIRE_BEAT; note.kind++) {
        for (; carrier->refused[note.kind] > 0; carrier->refused[note.kind]--) {
            if (!line_send(carrier->to_backbone, &note, NO_BYTES))
                return false;
        }
    }
    LIST_FOR_EACH_SAFE (link, &carrier->answered) {
        if (!line_send(carrier->to_backbone, &parcel_of(link)->note, NO_BYTES))
            return false;
        link_remove(link);
        heap_free(carrier->env->heap, parcel_of(link));
    }
    return !carrier->owes_down && !carrier->owes_up;
}

void carrier_flush(struct carrier *carrier)
{
    for (struct lane *lane = carrier->lanes; lane < carrier->lanes + LINE_STREAMS; lane++) {
        if (lane->wants_end && lane->stream.is_ready)
            read_after(lane, (struct nats_position){.sequence = lane->stream.state.last_sequence});
    }
    LIST_FOR_EACH_SAFE (link, &carrier->unsent)
        send_parcel(carrier, parcel_of(link));
    carrier->owes_notes = !send_owed(carrier);
}

struct instant carrier_deadline(const struct carrier *carrier)
{
    return instant_earlier(nats_deadline(carrier->nats),
                           carrier->owes_notes ? instant_plus_ms(carrier->env->now, RETRY_MS) : NEVER);
}

uint64_t carrier_failures(const struct carrier *carrier)
{
    return nats_status(carrier->nats).failures;
}
