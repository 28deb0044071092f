#include "store/requests.h"

#include "store/access.h"
#include "store/download.h"
#include "store/history.h"
#include "store/internal.h"

#define SMALL_REPLY_SIZE 512 /* holds any reason for a failure */

static enum call_result do_nothing(struct store *store, struct bytes request, struct writer *reply)
{
    (void)store;
    (void)request;
    (void)reply;
    return CALL_OK;
}

static enum call_result save_time_floor(struct store *store, struct bytes request, struct writer *reply)
{
    struct reader in = reader_of(request);

    return store_save_time_floor(store, (int64_t)read_le64(&in)) ? CALL_OK : requests_fail(store, reply);
}

static const struct handler {
    enum call_result (*run)(struct store *store, struct bytes request, struct writer *reply);
    size_t reply_size; /* 0 if SMALL_REPLY_SIZE is enough */
} handlers[CALL_KIND_COUNT] = {
    [CALL_SYNC] = {do_nothing, 0},
    [CALL_SAVE_ACCESS] = {access_answer_save, 0},
    [CALL_SAVE_TIME_FLOOR] = {save_time_floor, 0},
    [CALL_AUDIT_APPEND] = {audit_answer_append, 0},
    [CALL_AUDIT_READ] = {audit_answer_read, AUDIT_PAGE_SIZE + AUDIT_ENTRY_MAX},
    [CALL_HISTORY] = {history_answer, HISTORY_REPLY_SIZE},
    [CALL_DOWNLOAD_PREPARE] = {download_answer_prepare, 0},
    [CALL_DOWNLOAD_READ] = {download_answer_read, DOWNLOAD_PIECE_SIZE},
};

enum call_result requests_fail(struct store *store, struct writer *reply)
{
    *reply = writer_of(reply->data, reply->capacity);
    volume_explain(&store->volume, reply);
    return CALL_FAILED;
}

void requests_answer(struct store *store, const struct note *request, reply_sender *send)
{
    struct call_header header = call_header_of(request);
    const struct handler *handler = &handlers[header.word];
    uint8_t small[sizeof header + SMALL_REPLY_SIZE];
    uint8_t *large = handler->reply_size > 0 ? heap_alloc(store->env->heap, sizeof header + handler->reply_size) : NULL;
    uint8_t *note = large ?: small;
    struct writer reply = writer_of(note + sizeof header, large ? handler->reply_size : SMALL_REPLY_SIZE);

    if (handler->reply_size > 0 && !large) {
        write_format(&reply, "there is not enough memory");
        header.word = CALL_NOT_NOW;
    } else {
        header.word = handler->run(store, call_body_of(request), &reply);
    }
    memcpy(note, &header, sizeof header);
    send(store, NOTE_REPLY, BYTES(note, sizeof header + reply.size));
    heap_free(store->env->heap, large);
}
